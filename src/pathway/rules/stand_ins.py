"""Made-up values of the shape that a program will accept."""

from __future__ import annotations

import re
from base64 import urlsafe_b64encode
from hashlib import sha256

from pathway import rules


def is_a(kind: str, text: str) -> bool:
    """Whether the text matches the pattern of that name in stand_ins.toml."""
    return bool(re.search(rules.load("stand_ins")[kind], text))


def first_matching(table: str, text: str) -> str:
    return next((shape for pattern, shape in rules.load("stand_ins")[table].items() if re.search(pattern, text)), "")


def shaped(name: str, marker: str, complaint: str = "") -> str:
    """By what the program said of an earlier value, else by the name."""
    shape = first_matching("by_complaint", complaint) or first_matching("by_name", name.upper()) or "{marker}"
    digest, length = sha256(marker.encode()), 64
    if said := re.search(r"(?i)\b(\d{1,3})[ -](?:hex\w* )?(char|byte)", complaint):
        two_digits_each = said[2].lower() == "byte" and "hex" in complaint.lower()
        length = int(said[1]) * (2 if two_digits_each else 1)
    key = urlsafe_b64encode(digest.digest()).decode()
    return shape.format(marker=marker, hex=digest.hexdigest() * 16, base64=key, length=length)
