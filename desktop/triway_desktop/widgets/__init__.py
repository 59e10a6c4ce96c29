"""Widgets shared by selection and triage."""
