"""Triage projects: the snapshot, and the actions on batches, reviews and models."""
