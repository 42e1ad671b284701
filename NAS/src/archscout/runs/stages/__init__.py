"""The stages after the search: shortlist, grid, refit and test."""
