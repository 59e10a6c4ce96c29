"""The widgets embedded in the triage steps."""
