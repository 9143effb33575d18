"""Simulated collisions: the PV-mSME, its reconstruction, and the outlier benchmark."""
