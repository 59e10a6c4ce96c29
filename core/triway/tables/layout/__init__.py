"""Layout detection: the header, data rows, excluded rows and hidden content of a `Grid`."""
