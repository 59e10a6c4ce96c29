"""Assessors, their assignments, and the export and import of their score sheets."""
