"""Bump hunts: the background fit, the window scan and the look-elsewhere correction."""
