"""Conversion and lookup of a selection's scores."""
