"""Showing results. Nothing here decides anything, and all that came from a project's files stays text."""
