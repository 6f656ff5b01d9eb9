"""Repairing what an audit found, as one batch."""
