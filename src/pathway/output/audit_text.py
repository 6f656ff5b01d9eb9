"""An audit, for a person at a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from pathway.audit import Audit, price
from pathway.audit.complaints import Complaint
from pathway.audit.coverage import Covered, shipped_services
from pathway.audit.discover import LOOKED_FOR
from pathway.ledger.history import History
from pathway.model.findings import Defect, Entry, Route, Verdict
from pathway.model.need import Kind
from pathway.model.trail import Hop, losses
from pathway.output.coverage_text import service_lines, what_was_not_followed
from pathway.output.terminal import BAD, CROSS, FAINT, GOOD, OPEN, QUERY, STRONG, TICK, Line, count, some
from pathway.rules.catalogue import catalogue
from pathway.rules.failures import Whose

_ENTRY_LINES = 3
_SUSPECTS = 4


def audit_lines(audit: Audit, history: History, *, verbose: bool = False) -> Iterator[Line]:
    if not audit.walk.pipelines and not audit.unverified:
        yield [f"No pipeline found in {audit.project.name or '/'}. pathway looked for {LOOKED_FOR}."]
        return
    cost = price.price(audit, history)
    pipelines = count(len({pipeline.name for pipeline in audit.walk.pipelines}), "pipeline")
    services = shipped_services(audit)
    yield from ([(sentence, OPEN)] for sentence in what_the_change_needs(audit))
    yield [(audit.symptom or audit.project.name, STRONG), f": {count(len(services), 'service')} built, {pipelines}"]
    yield [(f"One cycle ({cost.cycle}) takes {cost.duration}", FAINT)]
    yield from _broken(audit, audit.defects) if audit.complaints is None else _from_log(audit, audit.complaints)
    yield from _suspects(audit, verbose)
    yield from service_lines(services, verbose=verbose) if verbose or not audit.base else ()
    yield from _healthy(audit) if verbose else ()
    yield from _entries("Unverified", QUERY, _new(audit, audit.unverified, verbose), verbose)
    yield from _entries("Disproved by the real build", TICK, audit.disproved, verbose)
    yield from _entries("Notes", ("•", OPEN), _new(audit, audit.notes, verbose), verbose)
    yield from _entries("Suppressed", ("-", FAINT), audit.suppressed if verbose else [], verbose)
    if audit.old_suspects:
        yield from ([], [(f"{count(len(audit.old_suspects), 'suspect')} of {audit.base} left out.", FAINT)])
    if audit.old_defects:
        yield from ([], [(f"Already broken in {audit.base}", STRONG)])
        yield from (["  ", CROSS, f" {defect.loss.location}  {defect.summary}"] for defect in audit.old_defects)
    yield []
    yield from _plan(audit, cost, services)


def what_the_change_needs(audit: Audit, quoted: Callable[[str], str] = str) -> Iterator[str]:
    if not audit.base:
        return
    by_place: dict[tuple[str, ...], list[str]] = {}
    for name, environments in audit.lacking.items():
        by_place.setdefault(tuple(environments), []).append(name)
    for places, lacking in by_place.items():
        where = " and ".join(map(quoted, places))
        yield f"This change needs {some(map(quoted, lacking), 6)} in {where} before it is merged."
    if audit.to_set:
        yield f"It is the first to use {some(map(quoted, audit.to_set), 6)}, which the files cannot show to be set."


def _new(audit: Audit, entries: list[Entry], verbose: bool) -> list[Entry]:
    return [entry for entry in entries if verbose or entry not in audit.old_entries or entry in audit.unreadable]


def route_lines(audit: Audit, route: Route, defects: list[Defect] | None = None) -> Iterator[Line]:
    """Each hop on a line. A loss also gets its source line, its reason and its edit, unless that was drawn before."""
    width = max(len(str(step.location)) for step in route.trail) if route.trail else 0
    for step in route.trail:
        where = f" {step.location!s:{min(width, 40)}}  "
        if isinstance(step, Hop):
            yield ["  ", TICK, (where, FAINT), step.note]
            continue
        defect = next((defect for defect in defects or () if defect.loss.identity == step.identity), None)
        yield [
            "  ",
            CROSS,
            (where, STRONG),
            (defect.summary if defect else step.defect, BAD),
            (f"  [{step.rule}]", FAINT),
        ]
        if defects is not None and defect is None:
            continue
        if source := audit.evidence(step.location):
            yield ["      ", (f"{step.location.line} │ ", FAINT), source]
        yield ["      ", ("why  ", FAINT), catalogue()[step.rule].why]
        how = "" if step.edits and step.safe else "  (pathway fix --unsafe)" if step.edits else "  (yours to make)"
        yield ["      ", ("edit ", FAINT), (step.remedy, GOOD), (how, FAINT)]
        if defects is not None and defect is not None:
            defects.remove(defect)


def _from_log(audit: Audit, complaints: Sequence[Complaint]) -> Iterator[Line]:
    if known := audit.known_error:
        whose = ", and no line of the project is to blame" if known.whose is Whose.MACHINE else ""
        yield []
        yield [(f"Line {known.position + 1} of the log: ", STRONG), f"{known.cause}{whose}. To do: {known.edit}."]
    yield from ([], [("The log complains of" if complaints else "The log names nothing that is lacking.", STRONG)])
    for complaint in complaints:
        verdicts = {route.verdict for route in audit.routes if complaint.is_about(route)}
        if causes := audit.causes_of(complaint):
            sign, found = CROSS, f"the cause is at {some(str(defect.loss.location) for defect in causes)}"
        elif Verdict.UNVERIFIED in verdicts:
            sign, found = QUERY, "the files cannot tell; see Unverified"
        elif Verdict.OK in verdicts:
            sign, found = QUERY, "by the files it arrives, so the log may be of older ones"
        else:
            sign, found = QUERY, "the audit follows no use of it"
        yield ["  ", sign, f" the {complaint.kind} ", (complaint.subject, STRONG), f" (line {complaint.line}): {found}"]
        for route in {(r.service, r.verdict): r for r in audit.routes if complaint.is_about(r) and not causes}.values():
            why = route.need.doubt or _short(route)
            yield ["      ", (f"{route.verdict} in {route.service}: {why}", FAINT)]
        if places := audit.places_naming(complaint):
            yield ["      ", (f"named at {some(map(str, places))}", FAINT)]
    first = [defect for defect in audit.defects if any(defect in audit.causes_of(each) for each in complaints)]
    yield from _broken(audit, first)
    if waiting := [defect for defect in audit.defects if defect not in first]:
        yield from ([], [("Waiting behind it" if first else "Also broken", STRONG)])
        yield from _broken(audit, waiting)


def _broken(audit: Audit, defects: list[Defect]) -> Iterator[Line]:
    pending = list(defects)
    groups: dict[object, list[Route]] = {}
    for route in (route for route in audit.routes if route.verdict is Verdict.BROKEN):
        groups.setdefault((route.service, *(loss.identity for loss in losses(route.trail))), []).append(route)
    for routes in groups.values():
        first = routes[0]
        if any(defect.loss.identity == loss.identity for defect in defects for loss in losses(first.trail)):
            yield []
            yield [
                CROSS,
                " ",
                (some(map(_title, routes)), BAD),
                f" in {first.service}",
                (f", by {some(first.pipelines, 2)}", FAINT),
            ]
            yield from route_lines(audit, first, pending)


def _suspects(audit: Audit, verbose: bool) -> Iterator[Line]:
    if audit.suspects:
        yield from ([], [("Suspects", STRONG), (", which fail only with --fail-on suspect", FAINT)])
    most = len(audit.suspects) if verbose or audit.base else _SUSPECTS
    for suspect in audit.suspects[:most]:
        loss, routes = suspect.loss, suspect.routes
        yield [
            "  ",
            ("!", OPEN),
            " ",
            (some(map(_title, routes)), STRONG),
            f" in {routes[0].service}",
            (f"  {loss.location}  [{loss.rule}]", FAINT),
        ]
        yield ["      ", suspect.summary, (f"; but {suspect.suspicion}", FAINT)]
        if verbose:
            yield from route_lines(audit, routes[0], [])
        yield ["      ", ("edit ", FAINT), (loss.remedy, GOOD)]
    if hidden := audit.suspects[most:]:
        yield ["  ", (f"… and {len(hidden)} more; --verbose lists them", FAINT)]


def _title(of: Route | Entry) -> str:
    return f"port {of.subject}" if of.subject.isdecimal() else of.subject


def _short(route: Route) -> str:
    places = [path for path, _ in groupby(step.location.path for step in route.trail)]
    return " → ".join(places if len(places) <= 4 else [*places[:2], "…", places[-1]])


def _healthy(audit: Audit) -> Iterator[Line]:
    routes = {(route.service, route.subject): route for route in audit.routes if route.verdict is Verdict.OK}
    if routes:
        yield from ([], [("Healthy", STRONG)])
    for route in sorted(routes.values(), key=lambda route: (route.service, route.need.kind is Kind.FILE)):
        yield ["  ", TICK, f" {route.service}: ", (_title(route), STRONG), (f"  {_short(route)}", FAINT)]


def _entries(title: str, sign: tuple[str, str] | str, entries: list[Entry], verbose: bool) -> Iterator[Line]:
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        alike = entry.service if entry.rule == "no-way-in" else entry.text.replace(entry.subject, "")
        groups.setdefault(entry if verbose or entry.rule == "unreadable-file" else (entry.rule, alike), []).append(
            entry
        )
    if groups:
        yield from ([], [(title, STRONG)])
    always = sum(group[0].rule in ("unreadable-file", "no-way-in") for group in groups.values())
    ordered = sorted(groups.values(), key=lambda group: group[0].rule not in ("unreadable-file", "no-way-in"))
    shown = ordered if verbose else ordered[: max(_ENTRY_LINES, always)]
    for first, *others in shown:
        subjects = some(map(_title, (first, *others)))
        text = "read in the browser, with no way into the build" if first.rule == "no-way-in" else first.text
        text = text.removeprefix(f"{first.subject}: ")
        yield ["  ", sign, " ", (subjects, STRONG), f": {text}", (f"  {first.location}", FAINT)]
        if sign is QUERY:
            yield ["      ", (f"to settle it, {first.remedy}", FAINT)]
        elif verbose:
            yield ["      ", (first.remedy, FAINT)]
    if hidden := sum(map(len, ordered[len(shown) :])):
        yield ["  ", (f"… and {hidden} more; --verbose lists them", FAINT)]


def _plan(audit: Audit, cost: price.Price, services: list[Covered]) -> Iterator[Line]:
    defects, suppressed = len(audit.defects), f", {len(audit.suppressed)} suppressed" if audit.suppressed else ""
    if audit.unreadable:
        yield [
            (
                f"Incomplete: {count(len(audit.unreadable), 'file')} could not be read, "
                f"so what passes through is not audited.",
                BAD,
            )
        ]
    if not defects:
        healthy = count(len({(r.service, r.subject) for r in audit.routes if r.verdict is Verdict.OK}), "pathway")
        headline = f"No new break since {audit.base}" if audit.base else "No break found"
        headline = "No certain break found" if audit.suspects else headline
        caveat = what_was_not_followed(services) or ", but some files could not be read" * bool(audit.unreadable)
        yield [
            (f"{headline}{caveat}.", OPEN if caveat else GOOD),
            f" {healthy} ok, {len(audit.unverified)} unverified, {count(len(audit.notes), 'note')}{suppressed}.",
            (
                f" {count(len(audit.suspects), 'suspect')}, which `pathway verify` may settle."
                if audit.suspects
                else "",
                OPEN,
            ),
        ]
        return
    safe = sum(bool(defect.loss.edits) and defect.loss.safe for defect in audit.defects)
    unsafe = sum(bool(defect.loss.edits) and not defect.loss.safe for defect in audit.defects)
    ways = [f"`pathway fix` makes {safe}"] * bool(safe) + [f"`pathway fix --unsafe` makes {safe + unsafe}"] * bool(
        unsafe
    )
    ways += [f"{defects - safe - unsafe} {'is' if defects - safe - unsafe == 1 else 'are'} yours to make"] * (
        defects > safe + unsafe
    )
    yield [(f"Of the edits, {'; '.join(ways)}{suppressed}. Then: `pathway verify`, `pathway deploy --once`.", FAINT)]
    yield [
        (
            f"{count(defects, 'defect')}, 1 batch, 1 cycle ({cost.times()})"
            + (f" instead of {defects}" if defects > 1 else ""),
            STRONG,
        )
    ]


def trace_lines(audit: Audit, routes: list[Route]) -> Iterator[Line]:
    words = {
        Verdict.OK: (TICK, "arrives"),
        Verdict.BROKEN: (CROSS, "is lost"),
        Verdict.SUSPECT: (("!", OPEN), "is probably lost"),
        Verdict.UNVERIFIED: (QUERY, "may arrive"),
        Verdict.UNNEEDED: (("•", OPEN), "is optional, and is not known to arrive"),
    }
    for index, route in enumerate(routes):
        sign, text = words[route.verdict]
        yield from [[]] * bool(index)
        yield [
            sign,
            " ",
            (route.subject, STRONG),
            f" {text} in {route.service}",
            (f", by {some(route.pipelines, 3)}", FAINT),
        ]
        yield from route_lines(audit, route)
        if why := route.need.doubt or route.suspicion:
            yield ["  ", QUERY, f" {why}"]
