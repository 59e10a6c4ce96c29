"""The pages of a selection project, one module for each step."""
