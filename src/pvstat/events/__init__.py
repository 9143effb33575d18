"""Event files, read into one type; selection, parity and the inputs of the taggers."""
