"""The pages of a triage project, one module for each step."""
