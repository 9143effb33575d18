"""One module a file format. All but LHE present a file as a table of named columns."""
