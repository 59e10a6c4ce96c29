"""Type inference and parsing of cell values as numbers, dates or text."""
