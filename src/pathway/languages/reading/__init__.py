"""Finds the variables that source code reads, and decides which are required. `rules/languages/` has the spellings."""
