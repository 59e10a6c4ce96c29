"""Configuring, training, activating, monitoring and exporting model versions."""
