"""Load a workspace; fit it; turn the fits into calibrated p-values."""
