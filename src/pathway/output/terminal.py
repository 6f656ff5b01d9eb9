"""Lines of styled text: wrapped everywhere, and coloured on a terminal."""

from __future__ import annotations

import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from pathway.model.masking import printable, storable

Span = str | tuple[str, str]
Line = Sequence[Span]

GOOD, BAD, OPEN, FAINT, STRONG = "green", "bold red", "yellow", "dim", "bold"
COMMAND = "bold not dim"  # text to be copied, which is never broken across lines
_WIDTH = 120  # where there is no terminal to ask
TICK: Span = ("✓", GOOD)
CROSS: Span = ("✗", BAD)
QUERY: Span = ("?", OPEN)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def some(names: Iterable[str], most: int = 4) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _spans(line: Line) -> list[tuple[str, str]]:
    return [(printable(span), "") if isinstance(span, str) else (printable(span[0]), span[1]) for span in line]


def plain(line: Line) -> str:
    text = "".join(text for text, _ in _spans(line)).rstrip()
    # CI runners take a line that starts with :: or holds ##[ as a command, whoever printed it.
    return text.replace("::", ": :", text.lstrip().startswith("::")).replace("##[", "## [")


def _wrapped(line: Line, width: int) -> list[str]:
    spans = _spans(line)
    if sum(len(text) for text, _ in spans) <= width:
        return [plain(line)]
    # Commands stay whole: their spaces stand aside as NULs, which no printable text has.
    text = "".join(text.replace(" ", "\0") if style == COMMAND else text for text, style in spans)
    text = re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text)
    margin = " " * min(len(text) - len(text.lstrip()) + 4, width // 3)
    rows = textwrap.wrap(text, width, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False)
    return [plain([row.replace("\0", " ")]) for row in rows]


def show(lines: Iterable[Line]) -> None:
    if not sys.stdout.isatty():
        width = max(shutil.get_terminal_size((_WIDTH, 0)).columns, 40)
        sys.stdout.write("".join(row + "\n" for line in lines for row in _wrapped(line, width)))
        return
    from rich.console import Console

    render(Console(highlight=False), lines)


def render(console: Any, lines: Iterable[Line]) -> None:
    from rich.text import Text

    for line in lines:
        text = Text.assemble(*_spans(line))
        if any(style == COMMAND for _, style in _spans(line)):
            console.print(text, soft_wrap=True)
            continue
        margin = min(len(text) - len(text.plain.lstrip()) + 2, console.width // 3)
        first, *rest = text.wrap(console, console.width) or [text]
        console.print(first, soft_wrap=True)
        for row in Text(" ").join(rest).wrap(console, console.width - margin) if rest else ():
            console.print(Text(" " * margin) + row, soft_wrap=True)


def show_json(data: Any) -> None:
    sys.stdout.write(json.dumps(storable(data), indent=2) + "\n")


def show_document(lines: Iterable[str]) -> None:
    """Lines that have their own format, so they are neither styled nor wrapped."""
    sys.stdout.write("".join(printable(line) + "\n" for line in lines))


def say(text: str) -> None:
    for line in text.split("\n"):
        print(plain([line]), file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    with progress_of_each() as report:
        yield lambda text: report("", text)


@contextmanager
def progress_of_each() -> Iterator[Callable[[str, str], None]]:
    """One live line for each name on a terminal; elsewhere a plain line for each change."""
    started, last = time.monotonic(), dict[str, str]()

    def line(name: str, text: str) -> str:
        return printable(f"{name}: {text}" if name else text)[:200]

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=Console(stderr=True), transient=True) as live:
            task_of = cache(lambda _: live.add_task(""))
            yield lambda name, text: live.update(task_of(name), description=line(name, text))
        return

    def report(name: str, text: str) -> None:
        if text != last.get(name):
            say(f"[{time.monotonic() - started:4.0f} s] {line(name, text)}")
        last[name] = text

    yield report
