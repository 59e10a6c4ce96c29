"""Tables and text derived from a selection snapshot."""
