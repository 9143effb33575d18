"""Parity-odd functions of an event, and the ways to train and test them on the same data."""
