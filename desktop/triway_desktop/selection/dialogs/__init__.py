"""The dialogs and commands that the selection steps open."""
