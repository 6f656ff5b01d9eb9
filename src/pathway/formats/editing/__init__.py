"""Turning the intent of an edit into bytes."""
