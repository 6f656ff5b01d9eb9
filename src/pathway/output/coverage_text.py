"""One line for each shipped service: what the audit proved of it."""

from __future__ import annotations

from collections.abc import Iterator

from pathway.audit.coverage import Covered, Part, Proof
from pathway.model.findings import Verdict
from pathway.model.need import Kind
from pathway.output.terminal import CROSS, FAINT, QUERY, STRONG, TICK, Line, count, some

_MOST_LINES = 8
_SIGNS = {Proof.PROVEN: TICK, Proof.BROKEN: CROSS, Proof.PARTLY: QUERY}


def _detail(name: str, part: Part) -> str:
    proven, open_ = part.subjects(Verdict.OK), part.subjects(Verdict.UNVERIFIED)
    if part.proof is Proof.BROKEN:
        return ""
    if part.gaps and name in ("build", "start"):
        return f"{some((step.name for step in part.gaps), 2)} not followed"
    if name == "ports":
        return some(open_ or proven, 3)
    if open_:
        return f"{len(open_)} unverified"
    if name == "start":
        return next((step.name for step in reversed(part.steps) if not step.is_probe), "")
    files = {route.subject for route in part.routes if route.need.kind is Kind.FILE}
    return str(len(proven)) if name == "variables" else count(len(files), "file") if files else ""


def _is_sound(covered: Covered) -> bool:
    return all(part.proof is not Proof.BROKEN for part in covered.parts.values())


def service_lines(services: list[Covered], *, verbose: bool) -> Iterator[Line]:
    shown = services if verbose or len(services) <= _MOST_LINES else sorted(services, key=_is_sound)[:_MOST_LINES]
    width = min(max((len(covered.service) for covered in shown), default=0), 24)
    if shown:
        yield from ([], [("Services", STRONG)])
    for covered in shown:
        line: Line = ["  ", (f"{covered.service:{width}}", STRONG)]
        for name, part in covered.parts.items():
            if part.proof is not Proof.NONE:
                detail = _detail(name, part)
                line = [*line, "  ", _SIGNS[part.proof], f" {name}", (f" ({detail})" if detail else "", FAINT)]
        yield line
    if hidden := len(services) - len(shown):
        yield ["  ", (f"… and {count(hidden, 'more service')}; --verbose lists them", FAINT)]


def what_was_not_followed(services: list[Covered]) -> str:
    """The rest of a sentence that starts with "No break found"; empty when every build and start was followed."""
    builds, starts = ([each.service for each in services if each.parts[name].gaps] for name in ("build", "start"))
    lists = [("build and the start", builds)] if builds == starts else [("build", builds), ("start", starts)]
    clauses = [f"the {name} of {some(found, 2)}" for name, found in lists if found]
    return f", but {' and '.join(clauses)} could not be followed in full" if clauses else ""
