"""Where a Dockerfile is meant to be built from, when no call says so or the call is wrong."""

from __future__ import annotations

from collections.abc import Iterable

from pathway.engine import files, meant_path
from pathway.engine.products import BuildCall
from pathway.engine.walk import Site
from pathway.formats import dockerfile
from pathway.model import paths
from pathway.project.files import Project
from pathway.rules import names
from pathway.stages.checkout import workstation
from pathway.stages.docker.state import repository


def is_dockerfile(name: str) -> bool:
    parts = name.lower().replace("-", ".").replace("_", ".").split(".")
    return bool({"dockerfile", "containerfile"} & {parts[0], parts[-1]}) and not names.is_a("other_kinds", parts[-1])


def holds(project: Project, folder: str, source: str) -> bool:
    tree = workstation(project)
    return any(map(tree.has, tree.glob(paths.child(paths.in_checkout(folder), source))))


def likeliest_context(project: Project, path: str, preferred: str | None = None) -> str:
    """The folder that holds most of what the Dockerfile copies."""
    if path not in project.modes:
        return ""
    sources, folders = project.parsed(path, dockerfile.parse).sources, paths.ancestors(paths.parent(path))
    folders += [
        other[: -len(source) - 1]
        for source in sources[:8]
        for other in project.by_name.get(paths.name(source), ())[:20]
        if other.endswith(f"/{source}")
    ]

    def found(folder: str) -> tuple[int, bool]:
        count = sum(holds(project, folder, source) for source in sources)
        # With `COPY . .` alone to go by, a folder that holds only Dockerfiles is not the context.
        return count, folder == preferred or any(
            not is_dockerfile(name) and not name.endswith((".sh", ".conf", ".yml", ".yaml", ".md", "ignore"))
            for name in project.folders[folder]
            if not path.startswith(f"{paths.child(folder, name)}/")
        )

    return max([preferred, *folders] if preferred in project.folders else folders, key=found)


def meant_dockerfile(site: Site, call: BuildCall) -> str:
    """Of a call whose own is missing: the project's one that alone can be meant."""
    if (given := call.tree.find(call.context)) and given.origin and not given.folder:
        return given.origin if is_dockerfile(paths.name(given.origin)) else ""  # it stands where the context should
    project, wanted = site.project, paths.shown(call.dockerfile)
    found = files.look_for(project, call.tree, paths.CHECKOUT, call.dockerfile)
    if found and found.path != call.dockerfile and found.file.origin and not found.file.folder:
        others = [found.file.origin]
    elif len(others := project.by_name.get(paths.name(wanted), [])) > 1:
        others = [path for path in others if paths.name(paths.parent(path)) == paths.name(paths.parent(wanted))]
    if len(others) != 1 or others[0] == wanted or not meant_path.may_stand_for(project, others[0], wanted):
        return ""
    is_anothers = any(
        image.dockerfile == others[0]
        and image.site.pipeline is site.pipeline
        and not _share_a_name(image.tags, call.tags)
        for image in site.walk.images
    )
    return "" if is_anothers or _is_of_other_files(project, call, others[0]) else others[0]


def _is_of_other_files(project: Project, call: BuildCall, path: str) -> bool:
    """A context that is still there is left only for a project inside it, or if it is no project itself."""
    context = paths.below(paths.CHECKOUT, call.context)
    if context is None or context not in project.folders or (meant := meant_context(project, call, path)) == context:
        return False
    return context not in paths.ancestors(meant) or (
        _is_a_project(project, context) and not _is_a_project(project, meant)
    )


def _is_a_project(project: Project, folder: str) -> bool:
    return any(names.is_a("manifests", name) for name in project.folders[folder])


def _share_a_name(tags: Iterable[str], others: Iterable[str]) -> bool:
    return not others or not set(map(repository, tags)).isdisjoint(map(repository, others))


def meant_context(project: Project, call: BuildCall, path: str) -> str:
    """Unless the sources say otherwise, a context stays. It moves if it is gone, or to a Dockerfile's manifest."""
    home, context = paths.parent(path), paths.below(paths.CHECKOUT, call.context)
    moves = paths.parent(call.dockerfile) == call.context and _is_a_project(project, home)
    if context not in project.folders and not project.parsed(path, dockerfile.parse).sources:
        return home
    return likeliest_context(project, path, None if moves else context)
