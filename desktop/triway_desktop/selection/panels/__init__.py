"""The widgets embedded in the selection steps."""
