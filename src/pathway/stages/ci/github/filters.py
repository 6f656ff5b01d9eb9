"""Filters under `on` that nothing matches, so that the workflow never starts that way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import filter as matching

from pathway import rules
from pathway.engine.walk import Site
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.project import git
from pathway.project.files import Project
from pathway.stages.ci.github.triggers import events

_NAMES_A_BRANCH = re.compile(
    r"""(?:--base |git (?:push|pull|fetch) origin (?:HEAD:)?| (?:ref|base): ['"]?|== 'refs/heads/)"""
    r"(main|master)\b(?![/-])"
)
_MAY_MEAN_ANOTHER = (
    r"repo(sitory)?[:-]|git (clone|init|remote)|ssh|submodule|\bcd |working-directory"
    r"|heads/{0}\b|branches:[^:]*\b(main\b[^:]*master|master\b[^:]*main)"
)
_USUAL = {"main": "master", "master": "main"}


def workflows(project: Project) -> Iterator[Node]:
    for name in project.folders.get(".github/workflows", ()):
        try:
            if name.endswith((".yml", ".yaml")):
                yield project.parsed(f".github/workflows/{name}", document.parse)
        except InputError:
            continue  # it is reported when its own turn comes


def check(site: Site, on: Node) -> None:
    project, push = site.project, on["push"]
    found = [*_malformed(push), *_tags(project, push["tags"]), *_paths(project, push["paths"])]
    found += (*_with_slashes(project, push["branches"]), *_tags_as_branches(project, push))
    for subject, loss in _branches(project, push):
        # With another way to start it, a branch that is gone is a leftover, unless it has only been renamed.
        if not loss.edits and (push["tags"] or len(on.mapping) > 1):
            site.note(loss.rule, loss.location, subject, loss.defect, loss.remedy)
        else:
            found.append((subject, loss))
    for event in ("pull_request", "pull_request_target", "workflow_run"):
        found += [(subject, loss) for subject, loss in _branches(project, on[event]) if loss.edits and not push]
    for subject, loss in (*found, *_awaited(project, on), *_drafts(project, on["release"]["types"])):
        site.broken(subject, Kind.RESOURCE, loss)


def check_named_branches(site: Site, path: str) -> None:
    """A workflow that works with main where the project has master, or the other way round."""
    text = re.sub(r"(?m)^ *#.*", "", site.project.text(path))
    for found in _NAMES_A_BRANCH.finditer(text):
        name, other, at = found[1], _USUAL[found[1]], Location(path, text.count("\n", 0, found.start()) + 1)
        existing = site.project.remote_branches
        if name not in existing and other in existing and not re.search(_MAY_MEAN_ANOTHER.format(other), text):
            defect, edits = f"there is no branch {name}", (Substitute(at, name, other),)
            loss = Loss("name-unknown", at, defect, f"write {other}", edits, False, guess="this clone may be behind")
            site.broken(name, Kind.RESOURCE, loss)


def _awaited(project: Project, on: Node) -> Iterator[tuple[str, Loss]]:
    for node in on["workflow_run"]["workflows"]:
        named = [root["name"].text.lower() or root.location.path for root in workflows(project)]
        if node.text and not matching(named, node.text.lower()) and node.text.lower() not in named:
            guess = "GitHub also runs workflows that have no file"
            near = closest(node.text, (root["name"].text for root in workflows(project))) or ""
            yield node.text, _never(node, f"no workflow is named {node.text}", "write its `name`", guess, near)
        awaited = [root["on"] for root in workflows(project) if root["name"].text == node.text]
        listed = on["workflow_run"]["branches"]
        is_for_proposals = awaited and all(set(events(each)) == {"pull_request"} for each in awaited)
        if is_for_proposals and {"main", "master"} & set(listed.texts):
            defect = f"{node.text} runs only for pull requests, and so on their own branches"
            yield node.text, _never(listed, defect, "run it on a push too", "one may come from such a branch")


def _drafts(project: Project, types: Node) -> Iterator[tuple[str, Loss]]:
    """GitHub sends `created` for no draft, and not when one is published."""
    texts = (str(root["jobs"].plain()) for root in workflows(project))
    if types.texts == ["created"] and any(re.search(r"release-drafter/|'draft': True| --draft\b", t) for t in texts):
        defect = "the project's releases start as drafts, and `created` is never sent for those"
        yield "created", _never(next(iter(types)), defect, "", "a person may make one directly", "published")


def _never(node: Node, defect: str, remedy: str, guess: str, meant: str = "") -> Loss:
    edits = (Substitute(node.location, node.text, meant, node.column),) if meant else ()
    return Loss(
        "never-started", node.location, defect, f"write {meant}" if meant else remedy, edits, False, guess=guess
    )


def _malformed(push: Node) -> Iterator[tuple[str, Loss]]:
    for node in (*push["branches"], *push["tags"]):
        for pattern, why in rules.load("actions/events")["matches_no_ref"].items():
            if re.search(pattern, node.text):
                meant = re.sub("^refs/(heads|tags)/", "", node.text)
                guess, remedy = "it may be started in another way", "write a name, or a pattern with *"
                defect = f"no push matches {node.text}: {why}"
                yield node.text, _never(node, defect, remedy, guess, meant if meant != node.text else "")
                break


def _tags_as_branches(project: Project, push: Node) -> Iterator[tuple[str, Loss]]:
    branches, first = push["branches"], next(iter(push["branches"]), None)
    if first and not push["tags"] and all(re.fullmatch(r"v(\*|\[0-9\]\+?)(\.\S+){2}", text) for text in branches.texts):
        existing = project.remote_branches
        if not any(re.match(r"v\d", name) for name in existing):
            defect = f"{first.text} is a pattern for tags, and stands under branches"
            yield first.text, _never(first, defect, "list it under tags", "a branch may be named so")


def _with_slashes(project: Project, node: Node) -> Iterator[tuple[str, Loss]]:
    """One star does not match a slash."""
    for each in (each for each in node if re.fullmatch(r"\w+\*", each.text)):
        start = each.text[:-1]
        named = [
            name for root in workflows(project) for on in root["on"].mapping.values() for name in on["branches"].texts
        ]
        named += project.remote_branches
        if any(name.startswith(f"{start}/") for name in named) and not any(
            t.startswith(f"{start}/") for t in node.texts
        ):
            defect, guess = f"{each.text} matches no branch under {start}/", "other branches may be meant"
            yield each.text, _never(each, defect, "", guess, f"{start}/**")


def _tags(project: Project, node: Node) -> Iterator[tuple[str, Loss]]:
    """Patterns that would fit the project's tags, but for a `v` at the start."""
    if not node.texts or not all(re.match(r"v[*\[\d]|[\[\d]", text) for text in node.texts):
        return
    tags = project.remember("", _tags, lambda: git.text(project.root, "tag").split())
    starts = {tag[0] == "v" for tag in tags if re.match(r"v?\d+\.\d", tag)}
    first = next(iter(node))
    if len(starts) == 1 and all((text[0] == "v") not in starts for text in node.texts):
        meant = first.text[1:] if first.text[0] == "v" else f"v{first.text}"
        defect, guess = f"none of the project's tags matches {first.text}", "the next tag may be spelt so"
        can_stand = first.style or meant[0] == "v"  # YAML takes a bare * or [ for something else
        yield first.text, _never(first, defect, f"write '{meant}'", guess, meant if can_stand else "")


def _branches(project: Project, push: Node) -> Iterator[tuple[str, Loss]]:
    listed = push["branches"].texts
    if not listed or not all(re.fullmatch(r"(?!refs/)[\w./-]+", name) for name in listed):
        return
    first, other = next(iter(push["branches"])), _USUAL.get(listed[0], "")
    existing = project.remote_branches
    guess = "it may be made later, or this clone may be behind"
    if not existing and other:
        others = (root["on"] for root in workflows(project) if root.location.path != push.location.path)
        existing = [name for on in others for event in on.mapping.values() for name in event["branches"].texts]
        existing = existing if other in existing else []
        guess = f"only the other workflows show that the branch is called {other}"
    if not existing and other and project.remember("", _last_merged, lambda: _last_merged(project)) == other:
        existing, guess = [other], f"only git's merges show that the branch is called {other}"
    if existing and set(existing).isdisjoint(listed) and not re.search("[A-Z]{4}", listed[0]):  # as in DISABLED
        defect, meant = f"there is no branch {' or '.join(listed)}, so nothing on one starts this workflow", ""
        if other in existing:
            meant = other
        yield first.text, _never(first, defect, "name a branch that exists", guess, meant)


def _last_merged(project: Project) -> str:
    """For a clone with no branches: git names them in the message of a merge."""
    subjects = git.text(project.root, "log", "--merges", "-50", "--format=%s", "--no-show-signature", project.commit)
    found = re.search(r"(?m)^Merge branch '(main|master)' into |^Merge .* into (main|master)$", subjects)
    return found[1] or found[2] if found else ""


def _paths(project: Project, node: Node) -> Iterator[tuple[str, Loss]]:
    """One stale pattern among others does no harm, unless it was evidently meant for files that are here."""

    def matches(pattern: str) -> bool:
        loose = re.sub(r"\*\*/?|[?+\[].*", "*", pattern)
        return pattern in project.modes or bool(matching(project.modes, loose))

    wanted = [each for each in node if each.text and not each.text.startswith("!")]
    dead = [each for each in wanted if not matches(each.text)]
    for each in dead:
        bare = each.text.removeprefix("./").strip("/")
        meant = next((text for text in (bare, f"{bare}/**") if matches(text)), "")
        if (meant and meant not in node.texts) or len(dead) == len(wanted):
            defect = f"no file matches {each.text}, so no change there starts this workflow"
            yield each.text, _never(each, defect, "name the files as they lie now", "one may be added later", meant)
