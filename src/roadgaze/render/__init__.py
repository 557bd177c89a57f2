"""Overlay video, plots and HTML reports."""
