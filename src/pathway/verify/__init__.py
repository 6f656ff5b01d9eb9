"""Building the cheapest faithful artifact for real, and observing it."""
