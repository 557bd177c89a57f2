"""The model contract and every model that meets it."""
