"""Three-way classification (3WC-SGB): decide the clear cases, and refer the rest to a person."""
