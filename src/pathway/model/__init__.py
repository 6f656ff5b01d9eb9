"""The engine's vocabulary. Imports nothing else from the package."""
