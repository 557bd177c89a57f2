"""The types that every other package shares: a drive, its camera, its clock and attention."""
