"""Training `lite`."""
