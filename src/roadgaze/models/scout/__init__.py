"""SCOUT, as it predicts without torch."""
