"""An audit as Markdown, with a Mermaid picture of each broken pathway."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from pathway.audit import Audit
from pathway.model.findings import Route, Verdict
from pathway.model.masking import printable
from pathway.model.trail import Hop
from pathway.output.audit_text import what_the_change_needs
from pathway.output.terminal import count


def code(text: object) -> str:
    """The one place in Markdown where nothing becomes markup, a mention or a link."""
    shown = printable(str(text))
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence} {shown} {fence}" if len(fence) > 1 else f"`{shown or ' '}`"


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    headings = list(headings)
    yield "| " + " | ".join(headings) + " |"
    yield "|" + "---|" * len(headings)
    for row in rows:
        yield "| " + " | ".join(re.sub(r"\\*\|", r"\\|", cell) for cell in row) + " |"
    yield ""


def mermaid(route: Route) -> Iterator[str]:
    def label(text: str) -> str:
        return re.sub(r"[^A-Za-z0-9 ._/-]", lambda match: f"#{ord(match[0])};", printable(text)[:120])

    yield from ("```mermaid", "flowchart TD")
    for index, step in enumerate(route.trail):
        text, kind = (step.note, "ok") if isinstance(step, Hop) else (step.defect, "lost")
        yield f'  s{index}["{label(str(step.location))}<br>{label(text)}"]:::{kind}'
        yield from [f"  s{index - 1} {'-->' if kind == 'ok' else '--x'} s{index}"] if index else []
    yield from ("  classDef ok stroke:#2da44e", "  classDef lost stroke:#cf222e,stroke-width:3px", "```", "")


def audit_markdown(audit: Audit) -> Iterator[str]:
    new = "new " if audit.base else ""
    yield from (
        f"## pathway: {count(len(audit.defects), f'{new}defect') if audit.defects else f'no {new}break found'}",
        "",
    )
    for sentence in what_the_change_needs(audit, code):
        yield from (sentence, "")
    if audit.defects:
        rows = (
            (code(d.loss.location), code(", ".join(d.subjects[:5])), code(d.summary), code(d.loss.remedy))
            for d in audit.defects
        )
        yield from table(("Where", "What is lost", "Why", "Edit"), rows)
    broken = [
        route
        for route in audit.routes
        if route.verdict is Verdict.BROKEN and any(route in d.routes for d in audit.defects)
    ]
    for route in broken[:5]:
        yield from (f"{code(route.subject)} in {code(route.service)}:", "", *mermaid(route))
    sections = {
        "Suspects": [
            (d.loss.location, f"{d.summary}; but {d.suspicion}. Edit: {d.loss.remedy}") for d in audit.suspects
        ],
        "Already broken in the base": [(d.loss.location, d.summary) for d in audit.old_defects],
        "Notes": [(e.location, f"{e.subject}: {e.text}") for e in audit.notes if e not in audit.old_entries],
        "Unverified": [
            (e.location, f"{e.subject}: {e.text}")
            for e in audit.unverified
            if e not in audit.old_entries or e in audit.unreadable
        ],
    }
    for title, items in sections.items():
        if items:
            yield from (f"### {title}", "", *(f"- {code(at)}: {code(text)}" for at, text in items[:50]), "")
