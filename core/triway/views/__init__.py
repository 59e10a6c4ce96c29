"""Tables and text derived from a project snapshot, shared by the window, the reports and the command line."""
