"""Compose projects."""

from __future__ import annotations

import re

from pathway.engine import programs
from pathway.engine.call import Call
from pathway.engine.trials import breaks, kindest, tried
from pathway.engine.walk import Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.paths import in_checkout
from pathway.project.files import Project
from pathway.project.survey import Survey
from pathway.stages.runtime.compose_choice import OVERRIDE_FILES
from pathway.stages.runtime.compose_file import DEFAULT_FILES
from pathway.stages.workstation import call_on_workstation

_TOP_KEYS = {"version", "name", "include", "services", "networks", "volumes", "secrets", "configs", "models"}


def _is_named_so(path: str) -> bool:
    stem = paths.name(path).rpartition(".")[0]
    return stem.startswith(("docker-compose", "compose.", "compose-")) or stem.endswith("compose")


def _is_compose(survey: Survey, path: str) -> bool:
    head = survey.head(path)
    if path.startswith(".github/") or re.search(rb"(?m)^(jobs|apiVersion):|\{%|[^$]\{\{ *[a-z]", head):
        return False
    if _is_named_so(path):
        return True
    root = _services(survey.project, path) if re.search(rb"(?m)^services:", head) else Node(None, Location(path))
    if not root:  # it may be one that cannot be read, which its walk then says
        keys = {key.decode() for key in re.findall(rb"(?m)^(?!x-)([\w.-]+):", head)}
        return "services" in keys and keys <= _TOP_KEYS and bool(re.search(rb"(?m)^[ \t]+(image|build):", head))
    runs = any(service["image"] or service["build"] for service in root["services"].mapping.values())
    return runs and all(key in _TOP_KEYS or key.startswith("x-") for key in root.mapping)


def _is_override(path: str) -> bool:
    return paths.name(path) in OVERRIDE_FILES


def _files(survey: Survey) -> list[str]:
    def own() -> list[str]:
        signs = (b"services", b"include")
        candidates = dict.fromkeys([*survey.named(*DEFAULT_FILES), *survey.holding((".yml", ".yaml"), *signs)])
        found = [path for path in candidates if _is_compose(survey, path)]
        parts = {part for path in found for part in _parts_of(survey.project, path) if part != path}
        return sorted(
            (path for path in found if path not in parts), key=lambda path: paths.name(path) not in DEFAULT_FILES
        )

    return survey.project.remember("", survey, own)


def _base_of(survey: Survey, path: str) -> str | None:
    return next(
        (base for name in DEFAULT_FILES if (base := paths.child(paths.parent(path), name)) in _files(survey)), None
    )


def _base_above(survey: Survey, path: str) -> str | None:
    """A default file in a folder further up, some of whose services this one speaks of."""
    own = _services(survey.project, path)["services"].mapping.keys()
    bases = (paths.child(up, name) for up in paths.ancestors(paths.parent(path))[1:] for name in DEFAULT_FILES)
    found = (base for base in bases if base in survey.files)
    return next((base for base in found if own & _services(survey.project, base)["services"].mapping.keys()), None)


def find(survey: Survey) -> list[str]:
    return [path for path in _files(survey) if not (_is_override(path) and _base_of(survey, path))]


def walk(walk: Walk, path: str) -> None:
    """Unless COMPOSE_FILE says whether a file stands alone or goes on the base, the kinder reading is taken."""
    from pathway.stages.runtime import compose

    for folder in paths.ancestors(paths.parent(path)):
        named = [paths.shown(file) for file in compose.named_files(_call(walk, path, folder))]
        if path in named:
            if path == next(file for file in named if file in find(walk.survey)):
                _up(walk, named, folder)
            return
    base = _base_of(walk.survey, path) or _base_above(walk.survey, path)
    if path != base:
        readings = [[path]] if not base or _stands_alone(walk.project, path) else []
        is_apart = bool(readings) and paths.parent(base or "") != paths.parent(path)
        walk.merge(kindest(walk, readings + ([[base, path]] if base and not is_apart else []), _up))
        return
    others = [other for other in _files(walk.survey) if paths.parent(other) == paths.parent(path) and other != path]
    beside = (paths.child(paths.parent(path), name) for name in OVERRIDE_FILES)
    override = [other for other in beside if walk.workstation.has(in_checkout(other))][:1]
    alone = tried(walk, [path, *override], _up)
    # A base that is broken alone, and whole under another file, is not meant to be run alone.
    under_others = [
        [path, other] for other in others if breaks(alone) and not override and not replaces(walk.project, other, path)
    ]
    if not under_others or breaks(alone) <= breaks(kindest(walk, under_others, _up)):
        walk.merge(alone)


def tried_alone(walk: Walk, path: str) -> Walk:
    return tried(walk, [path], _up)


def _call(walk: Walk, path: str, folder: str) -> Call:
    return call_on_workstation(walk.aside(path, Location(path)), folder)


def _up(walk: Walk, files: list[str], folder: str | None = None) -> None:
    """Files that Compose takes by itself are not named to it. `folder` is the one whose COMPOSE_FILE names them."""
    from pathway.stages.runtime import compose

    site = walk.begin(" + ".join(files), Location(next(file for file in files[::-1] if file in walk.survey.files)))
    site.pipeline.is_guessed = folder is None
    call, wanted = (
        call_on_workstation(site, paths.parent(files[0]) if folder is None else folder),
        list(map(in_checkout, files)),
    )
    flags = [] if wanted == compose.default_files(call) else [word for path in wanted for word in ("-f", path)]
    programs.run(call.running(["docker-compose", *flags, "up"]))


def _services(project: Project, path: str) -> Node:
    try:
        return project.parsed(path, document.parse)
    except InputError:
        return Node(None, Location(path))  # named when it is walked


def _stands_alone(project: Project, path: str) -> bool:
    services = _services(project, path)["services"].mapping.values()
    return all(
        service["image"] or service["extends"] or service["build"].text or service["build"]["context"]
        for service in services
    )


def replaces(project: Project, other: str, base: str) -> bool:
    """Whether it says anew what every one of the base's services runs, and so does not go on top of it."""
    own = _services(project, other)["services"]
    return all(own[name]["image"] or own[name]["build"] for name in _services(project, base)["services"].mapping)


def _parts_of(project: Project, path: str) -> list[str]:
    """The files that this one includes or extends, and that are not run by themselves."""
    root = _services(project, path)
    named = [text for entry in root["include"] for text in entry["path"].texts or [entry.text]]
    named += [service["extends"]["file"].text for service in root["services"].mapping.values()]
    found = (paths.relative_to(paths.parent(path), name) for name in named if name)
    return [part for part in found if root["include"] or paths.name(part) not in DEFAULT_FILES]
