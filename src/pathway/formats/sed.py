"""What sed refuses in a script of one substitution."""

from __future__ import annotations

import re

from pathway.model.value import HOLE

_CLASS = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^]])*\]")


def fault(script: str) -> str:
    if not re.match(r"s[/|#@,:]", script) or "\n" in script or ";" in script:
        return ""
    plain = _CLASS.sub("x", re.sub(r"\\.", "x", HOLE.sub("x", script)))
    parts = plain[2:].split(plain[1])
    if len(parts) > 3 and not re.match(r"[gpiIme\d ]*(w |#)", plain[1].join(parts[2:])):
        return f"its text holds a {plain[1]}, which ends it early"
    return f"it lacks its closing {plain[1]}" if len(parts) < 3 and not HOLE.search(script) else ""
