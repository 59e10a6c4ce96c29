"""The state of a project, and the named actions that change it."""
