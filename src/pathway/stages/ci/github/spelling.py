"""Names of actions and runners that are one slip away from a well-known one."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pathway import rules
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss


def _one_slip_from(name: str, known: Iterable[str]) -> str:
    """The name that has a letter more, less or other, or one in another place."""

    def shortened(text: str) -> set[str]:
        return {text, *(text[:index] + text[index + 1 :] for index in range(len(text)))}

    own = shortened(name)
    return next((other for other in known if abs(len(other) - len(name)) < 2 and own & shortened(other)), "")


def _report(site: Site, node: Node, name: str, meant: str, kind: str, guess: str) -> None:
    edits = (Substitute(node.location, name, meant),) if meant and name in node.text else ()
    remedy = f"write {meant}" if meant else "use a label from GitHub's list"
    loss = Loss("name-unknown", node.location, f"no {kind} {name} is known", remedy, edits, False, guess=guess)
    site.broken(name, Kind.RESOURCE, loss, fatal=True)


def check_action(site: Site, name: str, uses: Node) -> None:
    known = [*rules.load("actions/facts"), *rules.load("actions/token")["actions"]]
    if name not in known and (meant := _one_slip_from(name, known)):
        _report(site, uses, name, meant, "action", "only GitHub can tell that there is none")


def check_runner(site: Site, label: str, runs_on: Node) -> None:
    table = rules.load("actions/prerequisites")
    meant = _one_slip_from(label, table["runner_labels"])
    if label != meant and (meant or re.fullmatch(table["no_runner_labels"], label)):
        _report(site, runs_on, label, meant, "runner", "the owner may have given one this label")
