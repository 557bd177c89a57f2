"""Glances, takeovers and attention gaps."""
