"""Three-way decisions from scores, subject to places, a budget and reserves. Independent of how scores are computed."""
