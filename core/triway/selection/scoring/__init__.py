"""Criteria, score validation and scorers. Imports nothing else from `triway.selection`."""
