"""The tags that docker/metadata-action gives an image."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence

from pathway.formats.document import Node
from pathway.model import holes
from pathway.model.edit import Edit, InsertLine
from pathway.model.holes import REF_NAME
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, hole, is_known
from pathway.project.files import Project
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.triggers import Trigger

SEVERAL_LINES = "tags, a line each"  # among a step's outputs, it marks that there is more than one
_SKIPS = "that step may be skipped"
LABEL = "tag."  # and the step that works it out
_NEEDS = {"raw": "value", "ref": "event", "semver": "pattern", "pep440": "pattern", "match": "pattern"}
_NEEDS |= dict.fromkeys(("sha", "edge", "schedule"), "")
_USUAL = [{"type": "schedule"}, *({"type": "ref", "event": event} for event in ("branch", "tag", "pr"))]


def outputs(scope: Scope, step: Node, inputs: Mapping[str, Value], job: Node) -> dict[str, Value]:
    """One of the tags stands for all."""
    sure = [each for each in job["steps"] if not each["if"]]
    is_merged = any("imagetools create" in each["run"].text for each in sure)
    is_pushed = any(each["with"]["push"].true and ".outputs.tags" in each["with"]["tags"].text for each in sure)
    step_id, at = step["id"].text, step["with"]["tags"].location
    images, lines, context = (inputs.get(key, Value("")).text.strip() for key in ("images", "tags", "context"))
    entries = [
        {key.strip(' "').lower(): text.strip(' "') for key, _, text in (f.partition("=") for f in line.split(","))}
        for line in re.sub(r" #.*", "", lines).split("\n")
        if line.strip() and not line.strip().startswith("#")
    ]

    for subject, defect, remedy in (each for entry in entries if inputs["tags"].present for each in _refusals(entry)):
        scope.site.broken(subject, Kind.RESOURCE, Loss("image-not-pushed", at, defect, remedy), fatal=True)

    # A composite action's step has the same id at each use.
    asked = lines + inputs.get("flavor", Value("")).text
    any_tag = hole(f"{LABEL}{step_id}.{zlib.crc32(asked.encode(errors='replace'))}")
    if is_known(asked) and context != "git":
        scope.site.pipeline.tags_lacked[any_tag] = _lacked(entries or _USUAL, asked, scope.run.triggers)

    def surely_made(trigger: Trigger) -> list[dict[str, str]]:
        return [entry for entry in entries if entry.get("enable", "true") == "true" and _makes_a_tag(entry, trigger)]

    def tag(trigger: Trigger) -> str:
        kind = trigger.ref.split("/")[1]  # heads, tags, pull, or a hole
        if not entries or not is_known(kind) or context == "git" or trigger.event == "pull_request_target":
            return any_tag
        made = [entry for entry in entries if _makes_a_tag(entry, trigger)]
        if kind != "heads" and any(entry.get("prefix", "").startswith("{{branch}}-") for entry in surely_made(trigger)):
            return "-" + any_tag
        return any_tag if made else ""

    if not all(is_known(entry.get("enable", "")) for entry in entries):
        scope.per_trigger(lambda trigger: trigger.ref.split("/")[1])  # a rehearsal for each kind of ref will tell
    names, tags = re.split(r"[,\s]+", images), set(scope.per_trigger(tag).values())
    if is_merged and tags == {""}:
        defect, remedy = "no rule gives a tag, so the images cannot be merged under one", "add a rule for this trigger"
        scope.site.broken(
            "tag",
            Kind.RESOURCE,
            Loss("image-not-pushed", at, defect, remedy, one_more_rule(scope.site.project, at), False, guess=_SKIPS),
            fatal=True,
        )
    if not all(re.fullmatch(r"[^=#]+", name) for name in names):
        return {}
    by_hand = [each._replace(ref="refs/heads/main") for each in scope.triggers if each.event == "workflow_dispatch"]
    if by_hand and is_pushed and not tag(by_hand[0]) and not (scope.run.is_rehearsal or scope.is_called):
        defect, remedy = "on a manual start on a branch, no rule gives the image a tag", "add `type=sha`"
        edits = one_more_rule(scope.site.project, at)
        loss = Loss("image-not-pushed", at, defect, remedy, edits, False, guess="it may be started only on tags")
        scope.site.broken("tag", Kind.RESOURCE, loss, fatal=True)
    shared = tags.pop() if len(tags) == 1 else any_tag
    # Commas part an action's tags as well as lines do, and keep them one word in a script.
    listed = Value(",".join(f"{name.lower()}:{shared}" for name in names if shared))
    is_several = len(names) > 1 or any(len(surely_made(trigger)) > 1 for trigger in scope.triggers)
    return {"tags": listed} | ({SEVERAL_LINES: listed} if is_several and "sep-tags" not in inputs else {})


def one_more_rule(project: Project, before: Location) -> tuple[Edit, ...]:
    """The edit that gives the latest list of rules one that holds under every trigger."""
    places = (Location(before.path, line) for line in range(before.line + 3, 0, -1))
    at = next((at for at in places if re.match(r" +type=(raw|ref|semver|pep440|match)", project.line(at))), None)
    return (InsertLine(at, "type=sha"),) if at else ()


def _refusals(entry: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    made, enable = entry.get("type", "raw"), entry.get("enable", "true")
    if (
        is_known(enable)
        and enable not in ("true", "false")
        and not re.search(r"is_(not_)?default_branch|\{\{ *#", enable)
    ):
        yield "enable", "a tag's `enable` is neither true nor false", "give it a comparison in ${{ }}"
    if not all(map(is_known, (made, *entry))) or "type" not in entry:
        return
    if made not in _NEEDS:
        yield "type", f"the action has no rule of type {made}", f"write one of {', '.join(_NEEDS)}"
    elif (key := _NEEDS[made]) and key not in entry and not (made == "raw" and "" in entry.values()):
        yield key, f"the action refuses a rule of type {made} with no {key}", f"add {key}="
    elif made == "ref" and not any(holes.may_equal(entry[key], event) for event in ("branch", "tag", "pr")):
        yield key, "the action knows no such event", "write branch, tag or pr"


def _makes_a_tag(entry: Mapping[str, str], trigger: Trigger) -> bool:
    made, enable, event = entry.get("type", "raw"), entry.get("enable", ""), trigger.event
    _, kind, name = [*trigger.ref.split("/", 2), ""][:3]
    if enable == "false" or (kind in ("tags", "pull") and re.fullmatch(r"\{\{ *is_default_branch *\}\}", enable)):
        return False
    if made in ("semver", "pep440", "match"):
        is_no_version = made != "match" and re.match(r"[a-zA-Z][\w-]", name.removeprefix("v"))
        return (kind == "tags" and not is_no_version) or bool(entry.get("value"))
    if made == "ref":
        return {"branch": "heads", "tag": "tags", "pr": "pull"}.get(entry.get("event", ""), kind) == kind
    return {"schedule": event == "schedule", "edge": kind == "heads"}.get(made, True)


def _lacked(entries: Sequence[Mapping[str, str]], asked: str, triggers: Sequence[Trigger]) -> set[str]:
    """Of the tags that people count on, those that the rules give under no trigger. `asked` has the flavor too."""
    lacked = set()
    if not re.search(r"format=long|\{\{ *sha", asked):  # type=sha gives sha- and seven characters
        lacked.add(hole("github.sha"))
    if "latest" not in asked and all(each.ref.startswith(("refs/heads/", "refs/pull/")) for each in triggers):
        lacked.add("latest")
    keeps_the_v = re.search(r"=v|\{\{ *(raw|tag)|type=match", asked) or any(e.get("event") == "tag" for e in entries)
    if not keeps_the_v and all(each.ref.startswith("refs/tags/v") for each in triggers):
        lacked |= {REF_NAME, f"v{REF_NAME}"}
    return lacked
