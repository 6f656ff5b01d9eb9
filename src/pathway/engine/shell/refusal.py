"""Scripts that no shell takes. Where our grammar stumbles, bash is asked; with -n it reads and runs nothing."""

from __future__ import annotations

import re
import subprocess
from collections import Counter
from contextlib import suppress
from functools import lru_cache

from pathway.engine.walk import Site
from pathway.formats import shell as ast
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss

_OF_ANOTHER_KIND = re.compile(r"\A#!.*(zsh|ksh|fish)|(?<!\$)\{\{|\{%|<%|\0")
_KEYWORD = re.compile(r"(?m)(?:^|[;&|(]) *(if|then|elif|fi|do|done)(?![\w=-])")
_OPERATORS = re.compile(r"[;&|()<>{}]{1,3}|then|else|elif|fi|do|done|esac|in|newline")


@lru_cache(maxsize=256)
def complaint(text: str) -> tuple[int, str] | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["/bin/bash", "-n", "-O", "extglob"]
        done = subprocess.run(
            command, input=text.encode(errors="replace"), env={}, capture_output=True, timeout=5, check=False
        )
        # Its own words quote the script, which may hold a value. A faulty [[ ]] leaves its status at 0.
        message = done.stderr.decode(errors="replace")
        if found := re.search(r"line (\d+): unexpected EOF while looking for matching `(.)", message):
            return int(found[1]), f"a {found[2]} is missing"
        if found := re.search(r"line (\d+): syntax error near unexpected token `(.*)'", message):
            return int(found[1]), f"{found[2] if _OPERATORS.fullmatch(found[2]) else 'a word'} is not expected here"
        if found := re.search(r"line (\d+): .*conditional", message):
            return int(found[1]), "what stands in [[ ]] is no test"
        if "unexpected end of file" in message:
            return text.rstrip().count("\n") + 1, "it ends in the middle of a command or a block"
    return None


def _looks_uneven(text: str) -> bool:
    """The grammar takes a keyword that is out of place for a word, and `]]` without its space."""
    found = Counter(_KEYWORD.findall(text))
    is_even = (
        found["if"] == found["fi"] and found["if"] + found["elif"] == found["then"] and found["do"] == found["done"]
    )
    return not is_even or bool(re.search(r'\[\[ (.*[\w"]\]\](;| *$)|[a-z]+ )', text))


def is_readable(site: Site, text: str, start: Location | None, at: Location) -> bool:
    """`start` is where its first line stands, if its lines are the file's."""
    is_garbled, in_workflow = ast.is_garbled(text), start is not None and start.path.startswith(".github/workflows/")
    is_doubted = (
        (is_garbled or _looks_uneven(text)) if in_workflow else is_garbled and not _OF_ANOTHER_KIND.search(text)
    )
    if is_doubted and (found := complaint(text)):
        at = start.down(min(found[0] - 1, text.rstrip().count("\n"))) if start else at
        loss = Loss("file-refused", at, f"the shell refuses this script: {found[1]}", "mend it; `bash -n` checks it")
        site.broken(at.path, Kind.FILE, loss, fatal=True)
    return not is_garbled
