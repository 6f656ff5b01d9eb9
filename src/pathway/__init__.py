"""Follow each value and file from its origin to production, and report every stage that loses it."""

__version__ = "0.1.0"
