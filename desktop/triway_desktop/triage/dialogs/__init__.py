"""The dialogs that the triage steps open."""
