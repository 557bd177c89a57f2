"""Readable probabilistic rules, learned from sequences. Knows nothing of gaze."""
