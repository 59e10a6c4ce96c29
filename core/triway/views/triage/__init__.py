"""Tables and text that present a triage project."""
