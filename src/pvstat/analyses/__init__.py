"""Whole analyses: the only modules that chain the stages."""
