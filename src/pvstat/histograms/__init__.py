"""Reading one-dimensional histograms, columns of per-event values, and CSV tables."""
