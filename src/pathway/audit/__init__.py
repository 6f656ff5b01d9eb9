"""Discover a project's pipelines, walk them, and judge what they need."""

from pathway.audit.run import Audit, audit

__all__ = ["Audit", "audit"]
