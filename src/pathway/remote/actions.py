"""`--online`: whether each action and called workflow exists at its ref, and takes and gives what is asked of it."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from pathway.engine.walk import Site, Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.errors import InputError
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Hop, Loss, Stage
from pathway.remote.answers import INTERVAL
from pathway.remote.errors import GaveUp, Rejected, patiently
from pathway.remote.github import Api, Json

_USES = re.compile(r"(\w[\w.-]*/\w[\w.-]*)((?:/[\w.-]+)*)@([\w./+-]+)")
_SIDE_BY_SIDE = 4  # GitHub asks for few requests at a time


def _users(root: Node) -> Iterator[tuple[Node, Node]]:
    """Each step or job that uses something of another repository, with its job."""
    for job in root["jobs"].mapping.values():
        for user in (job, *job["steps"]):
            if _USES.fullmatch(user["uses"].text) and "/.." not in user["uses"].text:
                yield user, job


def _if_there(api: Api, path: str, **query: str) -> Json | None:
    try:
        return patiently(partial(api.get, path, **query), INTERVAL)
    except Rejected as error:
        if error.status in (404, 422):
            return None
        raise


def _definition(api: Api, uses: str) -> Node | str:
    """Its action.yml or its workflow, or else what is missing."""
    (repository, folder, ref), *_ = _USES.findall(uses)
    is_workflow = folder.endswith((".yml", ".yaml"))
    for path in [folder] if is_workflow else [f"{folder}/action.yml", f"{folder}/action.yaml"]:
        if found := _if_there(api, f"/repos/{repository}/contents{path}", ref=ref):
            try:
                return document.parse(base64.b64decode(found["content"]).decode("utf-8-sig", "replace"), uses)
            except (InputError, KeyError, ValueError, TypeError) as error:
                raise Rejected("its definition cannot be read") from error
    if not _if_there(api, f"/repos/{repository}"):
        raise Rejected(f"{repository} does not exist, or the token may not see it")
    if not _if_there(api, f"/repos/{repository}/commits/{quote(ref, safe='')}"):
        return f"{repository} has no tag, branch or commit {ref}"
    if not is_workflow and _if_there(api, f"/repos/{repository}/contents{folder}/Dockerfile", ref=ref):
        raise Rejected("it is a bare Dockerfile, which declares no inputs")
    return f"there is no {'workflow' if is_workflow else 'action'} at {repository}{folder} in {ref}"


def settle(walk: Walk) -> None:
    users: list[tuple[Site, Node, Node]] = []
    for pipeline in walk.pipelines:
        if pipeline.location.path.startswith(".github/workflows/"):
            site = walk.aside(pipeline.name, pipeline.location, in_ci=True)
            with suppress(InputError):  # its own walk has reported that
                users += [(site, *pair) for pair in _users(walk.project.parsed(pipeline.location.path, document.parse))]
    api, outages = Api(), list[Rejected]()

    def ask(uses: str) -> Node | str:
        """Once GitHub has stayed away through every retry, the other actions do not wait for it."""
        if outages:
            raise outages[0]
        try:
            return _definition(api, uses)
        except GaveUp as error:
            outages.append(error)
            raise

    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        asked = {uses: pool.submit(ask, uses) for uses in {user["uses"].text for _, user, _ in users}}
    for site, user, job in users:
        name, at = user["uses"].text, user["uses"].location
        try:
            found = asked[name].result()
        except Rejected as error:
            site.unverified("not-published", at, name, str(error), f"check the name, and {api.token_variables}")
            continue
        if isinstance(found, str):
            site.broken(name, Kind.RESOURCE, Loss("not-published", at, found, "name one that exists"), fatal=True)
        else:
            site.need(name, Kind.RESOURCE, at, (Hop(Stage.ORIGIN, at, "GitHub has it"),))
            _check_inputs(site, user, found)
            _check_outputs(site, user, job, found)


def _check_inputs(site: Site, user: Node, definition: Node) -> None:
    """GitHub refuses a call of a workflow that does not fit. An action only ignores what it does not know."""
    name, is_workflow = user["uses"].text, "jobs" in definition
    inputs = (definition["on"]["workflow_call"] if is_workflow else definition)["inputs"].mapping
    declared, given = {key.lower(): node for key, node in inputs.items()}, set(map(str.lower, user["with"].mapping))
    is_container = definition["runs"]["using"].text == "docker"
    for key, node in user["with"].mapping.items():
        if key.lower() in declared or (is_container and key in ("args", "entrypoint")):
            continue
        near, defect = closest(key.lower(), declared.keys() - given), f"{name} has no input named {key}"
        edits = (Substitute(node.heading, key, near, node.key.column if node.key else None),) if near else ()
        loss = Loss("input-unknown", node.heading, defect, f"write {near}" if near else "take it out", edits, False)
        if is_workflow or near:
            site.broken(key, Kind.RESOURCE, loss._replace(guess="" if is_workflow else "it may run all the same"))
        else:
            site.note(loss.rule, loss.location, key, defect, loss.remedy)
    for key, node in declared.items():
        if node["required"].true and "default" not in node and key not in given:
            guess = "" if is_workflow else "only the action's own code enforces that"
            defect = f"{name} requires the input {key}, and it is not given"
            site.broken(key, Kind.RESOURCE, Loss("input-unknown", user["uses"].location, defect, "add it", guess=guess))


def _check_outputs(site: Site, user: Node, job: Node, definition: Node) -> None:
    if not user["id"].text:
        return
    declared = set(map(str.lower, definition["outputs"].mapping))
    is_closed = definition["runs"]["using"].text == "composite"  # a program may set outputs that it does not declare
    reference = re.compile(rf"\bsteps\.{re.escape(user['id'].text)}\.outputs\.([\w-]+)")
    for number in range(job.location.line, job.end[0] + 1):
        at = job.location._replace(line=number)
        line = site.project.line(at).partition("#")[0]
        for name in (name for name in reference.findall(line) if name.lower() not in declared):
            if (near := closest(name.lower(), declared)) or is_closed:
                defect, guess = f"{user['uses'].text} gives no output {name}", "" if is_closed else "it may set others"
                edits = (Substitute(at, f"outputs.{name}", f"outputs.{near}"),) if near else ()
                remedy = f"write {near}" if near else "name one that it declares"
                site.broken(name, Kind.RESOURCE, Loss("output-missing", at, defect, remedy, edits, False, guess=guess))
