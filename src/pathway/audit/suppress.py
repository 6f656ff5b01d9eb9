"""Suppressions, from `pathway.yaml` and from comments. Each has a reason."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from pathway.audit.config import Config
from pathway.model.location import Location
from pathway.project.files import Project

_COMMENT = re.compile(r"(?:#|//|/\*)\s*pathway:\s*ignore\s+([\w-]+)\s+(?:--\s*)?(\w.*)")


def reason_for(project: Project, config: Config, rule: str, at: Location, subject: str, service: str, text: str) -> str:
    for entry in config.root["ignore"]:
        fits = fnmatchcase(subject, entry["subject"].text or "*") and fnmatchcase(at.path, entry["path"].text or "*")
        fits = fits and entry["service"].text in ("", service) and fnmatchcase(text, entry["saying"].text or "*")
        if entry["rule"].text == rule and fits:
            return entry["reason"].text
    if b"pathway:" in project.loaded.get(at.path, b""):
        for line in (at, at.down(-1)) if at.line else (at.down(1), at.down(2)):
            if (comment := _COMMENT.search(project.line(line))) and comment[1] == rule:
                return comment[2].removesuffix("*/").strip()
    return ""
