"""Base classes and services for the steps of selection and triage."""
