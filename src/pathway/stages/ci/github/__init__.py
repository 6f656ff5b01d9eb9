"""GitHub Actions."""

from pathway.stages.ci.github.workflow import find, walk

__all__ = ["find", "walk"]
