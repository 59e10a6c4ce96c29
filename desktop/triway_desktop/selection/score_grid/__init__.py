"""The editable score table: its data, Qt model, view and edit controller."""
