"""The ways in which a workflow can start, and what the `github` context holds for each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pathway import rules
from pathway.formats.document import Node
from pathway.model import holes
from pathway.model.value import hole
from pathway.project.files import Mode, Project

_ANY_REF = "refs/" + hole("github.ref")
_MOST_REFS = 8


class Trigger(NamedTuple):
    name: str  # as a finding says it
    event: str = ""  # empty where a caller's event may be any
    ref: str = _ANY_REF
    defaults: tuple[tuple[str, str], ...] = ()  # the inputs that are left as the form offers them

    def field(self, path: tuple[str, ...]) -> str | None:
        """The text of `github.PATH`, or None where the trigger does not decide it."""
        kind, _, short = self.ref.removeprefix("refs/").partition("/")
        match path:
            case ("ref",):
                return self.ref
            case ("ref_name",):
                return short or holes.REF_NAME
            case ("ref_type",) if short:
                return "tag" if kind == "tags" else "branch"
            case ("event_name",) if self.event:
                return self.event
            case ("head_ref" | "base_ref",) if self.event and not self.event.startswith("pull_request"):
                return ""
            case ("event", part, *_) if self.event in (payloads := rules.load("actions/events")["payloads"]):
                return None if part.lower() in f"{payloads[self.event]} {payloads['*']}".split() else ""
        return None


ANY = Trigger("a call")


def events(on: Node) -> list[str]:
    return list(on.mapping) or on.texts


def inputs(on: Node) -> dict[str, Node]:
    owners = ("workflow_dispatch", "workflow_call")
    return {name.lower(): node for owner in owners for name, node in on[owner]["inputs"].mapping.items()}


def of_workflow(on: Node) -> tuple[Trigger, ...]:
    found: list[Trigger] = []
    for event in events(on):
        if event == "push":
            found += _pushes(on["push"])
        else:
            name, ref = rules.load("actions/events")["starts"].get(event, (f"the event {event}", ""))
            if "closed" in on[event]["types"].texts:
                ref = ""  # once a pull request is merged, the ref is its base branch
            ref = ref.replace("NAME", holes.REF_NAME).replace("NUMBER", hole("number"))
            found.append(ANY if event == "workflow_call" else Trigger(name, event, ref or _ANY_REF))
    asked = on["workflow_dispatch"]["inputs"].mapping.items()
    optional = (
        (name, node) for name, node in asked if node["default"] or not (node["required"].true or node["options"])
    )
    if defaults := tuple((name.lower(), node["default"].text) for name, node in optional):
        found.append(Trigger("a manual start with its defaults", "workflow_dispatch", _ANY_REF, defaults))
    return tuple(dict.fromkeys(found)) or (ANY,)


def _pushes(push: Node) -> Iterator[Trigger]:
    filtered = [kind for kind in ("branches", "tags") if kind in push or f"{kind}-ignore" in push]
    for kind in filtered or ("branches", "tags"):
        if {"*", "**"} & set(push[f"{kind}-ignore"].texts):
            continue
        patterns = [text for text in push[kind].texts if not text.startswith("!")]
        for pattern in patterns if 0 < len(patterns) <= _MOST_REFS else ["*"]:
            # What stands before `?` or `+` may be left out or repeated, so the known start ends before it.
            name = re.sub(r"(.?[?+]|[*\[\\]).*", holes.REF_NAME, pattern)
            if kind == "tags":
                yield Trigger("a push of a tag", "push", f"refs/tags/{name}")
            else:
                yield Trigger(f"a push to {name if name == pattern else 'a branch'}", "push", f"refs/heads/{name}")


def _linked(project: Project) -> str:
    """The repository that the project's own files take for theirs."""
    links: Counter[str] = Counter()
    for path, pattern in rules.load("actions/events")["own_links"].items():
        if project.modes.get(path) is Mode.FILE:
            links.update(re.findall(pattern, project.load(path, 2**16).decode(errors="replace")))
    return max(links, key=links.__getitem__, default="")


def repository(project: Project) -> tuple[str, str]:
    """Its owner and its name. A fork has others, so they stay holes, whose labels spell one with a capital."""

    def spelt() -> tuple[str, str]:
        written, mark = project.on_github, holes.HAS_CAPITAL
        if not written:
            written, mark = _linked(project), holes.MAY_HAVE_CAPITAL
        owner, _, name = written.partition("/")
        if written == written.lower():
            return hole("github.owner"), hole("github.name")
        return (
            hole(f"github.owner.{owner.lower()}" + ("" if owner == owner.lower() else mark)),
            hole(f"github.name.{name.lower()}" + ("" if name == name.lower() else mark)),
        )

    return project.remember("", repository, spelt)
