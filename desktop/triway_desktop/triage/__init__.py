"""The user interface for triage projects."""
