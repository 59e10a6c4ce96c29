"""The main window, which combines the start page, the import previews and each project type's steps."""
