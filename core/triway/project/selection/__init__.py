"""Selection projects: the snapshot, and the actions on settings, scores, assessors and rounds."""
