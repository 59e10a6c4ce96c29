"""The user interface for candidate selection."""
