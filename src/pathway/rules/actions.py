"""What the well-known GitHub actions take, give and do."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cache

from pathway import rules
from pathway.rules import derived

_MAJOR = re.compile(r"(?:releases?/)?v?(\d{1,3})(?:\.\d+)*")


@dataclass(frozen=True)
class Action:
    """Names of inputs and outputs are in lower case, since GitHub ignores their case."""

    name: str
    major: int | None
    """None for a commit, a branch or a version newer than the data, which may have names that no known one has."""
    inputs: frozenset[str]
    required: frozenset[str]
    """Declared as required, with no default. The runner does not enforce this: only the action's own code does."""
    outputs: frozenset[str]
    open_inputs: bool
    open_outputs: bool
    path_inputs: frozenset[str]
    shell_inputs: frozenset[str]
    interpreted_inputs: frozenset[str]
    writes_workspace: bool
    exports: tuple[str, ...]
    """Patterns of the variables that it may set for later steps."""
    programs: frozenset[str]
    ships: bool
    ships_with: str | None
    """The input without which it ships nothing, such as `push`."""

    def takes(self, name: str) -> bool:
        return self.open_inputs or name.lower() in self.inputs

    def gives(self, name: str) -> bool:
        return self.open_outputs or name.lower() in self.outputs

    def takes_literally(self, name: str) -> bool:
        """Whether `$VAR` in this input stays as it is written."""
        return name.lower() in self.inputs - self.shell_inputs - self.interpreted_inputs

    def may_export(self, variable: str) -> bool:
        return any(fnmatchcase(variable, pattern) for pattern in self.exports)


@cache
def action(uses: str) -> Action | None:
    """The action of a step's `uses:`. A version that the data lacks gets what any takes and what all require."""
    name, _, ref = uses.strip().lower().partition("@")
    name = name.rstrip("/")
    facts = rules.load("actions/facts").get(name)
    if facts is None:
        return None
    known = derived.table(f"actions/derived/{name.partition('/')[0]}")[name]
    by_major = {int(major): version for major, version in known.items() if major.isdigit()}
    pinned = _MAJOR.fullmatch(ref)
    major = int(pinned[1]) if pinned and int(pinned[1]) in by_major else None
    versions = list(by_major.values()) if major is None else [by_major[major]]

    def names(kind: str) -> list[frozenset[str]]:
        return [frozenset(version[kind].split()) for version in versions]

    ships = facts.get("ships", False)
    return Action(
        name=name,
        major=major,
        inputs=frozenset.union(*names("inputs")),
        required=frozenset.intersection(*names("required")),
        outputs=frozenset.union(*names("outputs")),
        open_inputs=facts.get("open_inputs", False),
        open_outputs=facts.get("open_outputs", False),
        path_inputs=frozenset(facts.get("paths", ())),
        shell_inputs=frozenset(facts.get("shell", ())),
        interpreted_inputs=frozenset(facts.get("interpreted", ())),
        writes_workspace=facts.get("writes", False),
        exports=tuple(facts.get("exports", ())),
        programs=frozenset(facts.get("programs", ())),
        ships=bool(ships),
        ships_with=ships if isinstance(ships, str) else None,
    )


def may(kind: str, name: str) -> bool:
    """What an action may do, going by its name alone."""
    return bool(re.search(rules.load("actions/prerequisites")["by_name"][kind], name))


def latest_release(name: str) -> tuple[int, date]:
    """Its newest major version, and the day of that knowledge. 0 for an action that is not known."""
    name = name.lower()
    known = derived.table(f"actions/derived/{name.partition('/')[0]}")[name] if action(name) else {}
    latest = max((int(major) for major in known if major.isdigit()), default=0)
    return latest, date.fromisoformat(known["date"]) if known else date.min
