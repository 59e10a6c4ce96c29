"""Utilities shared by all layers: errors, progress reporting, file writing, and number and text formatting."""
