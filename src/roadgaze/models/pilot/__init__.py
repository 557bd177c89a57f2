"""PILOT: gaze shifts by readable rules."""
