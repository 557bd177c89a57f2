"""Rendered drives with known answers, for the demo and the tests."""
