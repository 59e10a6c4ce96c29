"""Excel and Word output: reports, feedback, letters, and sheets to fill in."""
