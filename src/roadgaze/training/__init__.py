"""Networks, datasets, losses and export. Needs the `train` extra."""
