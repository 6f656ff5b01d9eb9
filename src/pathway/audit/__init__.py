"""Discover a project's pipelines, walk them, and judge what they need."""

from pathway.audit.result import Audit
from pathway.audit.run import audit

__all__ = ["Audit", "audit"]
