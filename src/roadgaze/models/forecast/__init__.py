"""`forecast`: where this driver will look, and its baseline."""
