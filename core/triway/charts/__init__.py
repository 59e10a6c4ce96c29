"""Charts for the window and the reports. Only `render` imports matplotlib."""
