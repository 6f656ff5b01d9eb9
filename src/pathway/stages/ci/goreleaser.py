"""GoReleaser, as the caller of image builds. Their context holds only the binaries and the extra files."""

from __future__ import annotations

import re

from pathway.engine.call import Options
from pathway.engine.products import BuildCall
from pathway.engine.walk import Site, Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.file import FOLDER, File
from pathway.model.layers import Copied, Possible, Put
from pathway.model.location import Location
from pathway.model.paths import in_checkout
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree
from pathway.model.value import Value, hole, is_known
from pathway.project.survey import Survey
from pathway.stages.ci import runner
from pathway.stages.docker import arguments
from pathway.stages.docker.build import build_image

NAMES = {f"{dot}goreleaser.{ending}" for dot in (".", "") for ending in ("yml", "yaml")}


def find(survey: Survey) -> list[str]:
    return [path for path in survey.named(*sorted(NAMES)) if b"dockers" in survey.head(path)]


def walk(walk: Walk, path: str) -> None:
    site = walk.begin(f"{path} (GoReleaser)", Location(path), in_ci=True)
    with site.surviving_bad_input():
        root, done = walk.project.parsed(path, document.parse), set()
        for entry in (*root["dockers"], *root["dockers_v2"]):
            key = (entry["dockerfile"].text, *entry["extra_files"].texts)
            if key not in done:
                done.add(key)
                _build(site, root, entry, paths.parent(path) if not paths.parent(path).startswith(".") else "")


def _plain(text: str) -> str:
    return re.sub(r"\{\{.*?\}\}", hole("template"), text)


def _context(site: Site, root: Node, entry: Node, home: str) -> Tree:
    clone, hop = runner.cloned(site), Hop(Stage.BUILD_CALL, entry.location, "put into the context by GoReleaser")
    if root["before"]["hooks"] or any(build["hooks"] for build in root["builds"]):
        clone = clone.add(Possible("/", "a hook may make it"))
    tree = Tree(Put("/context", FOLDER))
    binaries = [
        _plain(build["binary"].text or root["project_name"].text) for build in list(root["builds"]) or [root["build"]]
    ]
    is_known_in_full = all(name and is_known(name) for name in binaries) and entry in list(root["dockers"])
    if not is_known_in_full or root["nfpms"] or entry["templated_extra_files"]:
        tree = tree.add(_Binaries("/context", "GoReleaser puts its binaries and packages there"))
    for name in binaries if is_known_in_full else ():
        tree = tree.add(Put(paths.child("/context", paths.name(name)), File(executable=True, trail=(hop,))))

    def unlisted(source: str, _: str, __: File) -> Loss:
        defect = f"GoReleaser builds from a folder of its own, and {paths.shown(source)} is not among the extra_files"
        return Loss("context-excludes-file", entry.location, defect, "add it to extra_files")

    tree = tree.add(
        Copied(clone, in_checkout(paths.child(home, ".goreleaser")), "/context/.goreleaser", None, unlisted)
    )
    for name in map(_plain, entry["extra_files"].texts):
        place = paths.resolve("/context", name)
        tree = tree.add(
            Copied(clone, in_checkout(paths.child(home, name)), place, hop)
            if is_known(name)
            else Possible("/context", "it may be an extra file")
        )
    dockerfile = in_checkout(paths.child(home, _plain(entry["dockerfile"].text or "Dockerfile")))
    return tree.add(Copied(clone, dockerfile, "/context/Dockerfile", None))


class _Binaries(Possible):
    """Files of unknown names, none of which is one of the project's own."""

    def fills(self, path: str) -> bool:
        return not paths.suffix(path)


def _build(site: Site, root: Node, entry: Node, home: str) -> None:
    flags = Options(
        [Value(word) for text in entry["build_flag_templates"].texts for word in _plain(text).split(" ", 1)],
        "--build-arg --target",
    )
    items = [
        *flags.values("--build-arg"),
        *(Value(f"{name}={_plain(node.text)}") for name, node in entry["build_args"].mapping.items()),
    ]
    passed, unpassed = arguments.collect(
        items, Environment(), entry.location, lambda name, _: (f"pass {name} here", ())
    )
    tags = tuple(map(_plain, (*entry["image_templates"].texts, *entry["images"].texts)))
    tree = _context(site, root, entry, home)
    build_image(
        site,
        BuildCall(
            entry.location,
            tree,
            "/context",
            "/context/Dockerfile",
            unpassed,
            passed,
            flags.text("--target"),
            tags=tags,
            pushed=True,
        ),
    )
