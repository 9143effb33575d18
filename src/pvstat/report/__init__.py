"""Tables, plots, pages and exports of results. Nothing here decides a significance."""
