"""Reading batches of new cases, linking them to earlier cases, and deciding them."""
