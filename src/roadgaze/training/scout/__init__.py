"""SCOUT's network, its training and its export."""
