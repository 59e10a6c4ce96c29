"""Scoring, proposing, confirming and verifying rounds, and the decisions, offers and letters that follow them."""
