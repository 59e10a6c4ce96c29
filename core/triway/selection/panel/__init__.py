"""Assignment of reviews to assessors, and pooling of their scores. No other selection module imports this package."""
