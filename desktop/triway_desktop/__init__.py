"""The desktop UI. It displays the core's views and calls its operations, and contains no business rules."""
