"""What a change adds in one place, and leaves without its other half."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway import rules
from pathway.audit import supply
from pathway.audit.change.sides import Change, Doubt
from pathway.audit.environments import NOT_DEPLOYED, family_of, is_variant, kind_of, named_in
from pathway.audit.texts import Texts
from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.project import git

_IMAGE = re.compile(r"""\b(?:image|repository|newName)["']?\s*[:=]\s*["']?([\w.${}:/-]+)/([\w.-]+)(?:[:@"'\s]|$)""")
_TAKEN_KEY = re.compile(
    r"""KeyRef:\s*\{?\s*(?:name:[^\n,]*[\n,]\s*)?key:\s*["']?([\w.-]+)(?![^\n]*\n\s*optional: true)"""
)


def _doubt(subject: str, at: Location, defect: str, remedy: str) -> Doubt:
    return Doubt(subject, Kind.RESOURCE, Loss("half-added", at, defect, remedy))


def _workers_only_at_home(change: Change) -> Iterator[Doubt]:
    """A new worker is in one Compose project, and not in another that runs the same services."""
    after, workers = change.after, rules.load("settings")["workers"]
    known = {name for _, _, root in supply.compose_files(change.before.walk) for name in root["services"].mapping}
    projects: dict[str, dict[str, Location]] = {}
    for pipeline, _, root in supply.compose_files(after.walk):
        projects.setdefault(pipeline, {}).update({key: node.heading for key, node in root["services"].mapping.items()})
    own = {container.name for image in after.walk.images for container in image.containers}
    for services in projects.values():
        for name in sorted(services.keys() & own - known):
            for pipeline, others in projects.items() if set(family_of(name)).intersection(workers) else ():
                theirs, usual = set(map(family_of, others)), set(map(family_of, services.keys() & own & known))
                is_deployed = after.environments.at(pipeline)[0] not in (*NOT_DEPLOYED, "test")
                if is_deployed and usual and usual <= theirs and family_of(name) not in theirs:
                    defect = f"the new service {name} is in {services[name].path}, but not here"
                    yield _doubt(name, Location(pipeline.rpartition(" + ")[2]), defect, f"add {name} here too")


def _images(texts: Texts) -> dict[tuple[str, str], Location]:
    files = (path for path in texts.wiring if not path.startswith(".github/") and "image" in texts.text(path))
    return {(m[1], m[2]): at for path in files for at, line in texts.lines(path, "/") if (m := _IMAGE.search(line))}


def _built(walk: Walk) -> set[str]:
    in_ci = (image for image in walk.images if image.site.pipeline.in_ci)
    return {paths.name(tag).partition(":")[0] for image in in_ci for tag in image.tags if "/" in tag}


def _images_never_built(change: Change) -> Iterator[Doubt]:
    """It is named like the images that CI builds, and CI does not speak of it."""
    if not any(_IMAGE.search(line) for _, line in change.added_lines):
        return
    walk, before = change.after.walk, _images(change.old)
    files = [path for path in change.new.wiring if path.startswith(".github/") or "ci" in path or "skaffold" in path]
    said = set(re.findall(r"[a-z0-9]+", " ".join(map(change.new.text, files)).lower()))
    built = _built(walk)
    for (owner, name), at in _images(change.new).items():
        siblings = [other for each, other in before if each == owner]
        is_ours = any(other in built for other in siblings) or (
            owner.count("/") and siblings and all(said.issuperset(family_of(other)) for other in siblings)
        )
        if is_ours and name not in siblings and name not in built and not said.issuperset(family_of(name)):
            yield _doubt(name, at, f"CI builds {siblings[0]}, but not the new image {name}", "build and push it in CI")


def _keys_never_stored(change: Change) -> Iterator[Doubt]:
    """A manifest takes a new key, and the file that stores its other keys does not have it."""
    for path in change.changed(change.new.wiring):
        before = set(_TAKEN_KEY.findall(change.old.text(change.former(path))))
        for key in sorted(set(_TAKEN_KEY.findall(change.new.text(path))) - before) if before else ():
            stores = {
                other: set(
                    re.findall(r"(?m)(?:^\s*(?:- )?|--from-literal[= ]\W?|secretKey:\s*)([\w.-]+)(?=\s*[:=]|$)", text)
                )
                for other in change.new.wiring
                if re.search(r"kind: \w*Secret|secretGenerator|--from-literal", text := change.new.text(other))
            }
            having = [other for other, keys in stores.items() if key in keys]
            for other, keys in stores.items():
                is_twin = any(family_of(each) == family_of(other) for each in having)
                if key not in keys and keys & before and (is_twin or not having):
                    defect = f"{path} now takes the key {key}, and this stores {min(keys & before)} but not {key}"
                    yield _doubt(key, change.new.first(other, min(keys & before)), defect, f"add {key} here")


def _resources_never_made(change: Change) -> Iterator[Doubt]:
    """A manifest takes a new ConfigMap or Secret from the cluster, where the project makes all its others."""
    outside = {kept.keeper for kept in change.before.walk.kept}
    for kept in change.after.walk.kept:
        if kept.keeper.value not in ("ConfigMap", "Secret") or kept.keeper in outside or not is_known(kept.name):
            continue
        is_usual = kept.keeper.value == "ConfigMap" or any(
            re.search("kind: Secret|secretGenerator", change.old.text(path)) for path in change.old.wiring
        )
        users = {each.location.path for each in change.after.walk.kept if each.name == kept.name}
        if is_usual and users.issuperset(git.files_naming(change.after.project.root, kept.name)):
            defect = f"this takes the {kept.keeper.value} {kept.name}, which no file makes or speaks of"
            yield _doubt(kept.name, kept.location, defect, "add it, or correct the name")


def _images_no_longer_built(change: Change) -> Iterator[Doubt]:
    """CI pushes an image under a new name, and a descriptor still pulls the old one."""
    before, after = _built(change.before.walk), _built(change.after.walk)
    gone = set(filter(is_known, before - after)) if after - before else set()
    for name in sorted(gone):
        for path in change.new.wiring:
            tagged = rf"\w/{re.escape(name)}:"
            whole = rf"""\b(?:image|repository|newName): *["']?(?:\S*/)?{re.escape(name)}["']?\s*$"""
            for at, line in change.new.lines(path, name):
                is_named = re.search(tagged, line) or (re.search(whole, line) and not path.startswith(".github/"))
                if is_named and "cache" not in line:
                    defect = f"after this change CI no longer builds {name}, and this line still names it"
                    yield Doubt(name, Kind.RESOURCE, Loss("still-mentioned", at, defect, "write its new name"))


def _files_never_listed(change: Change) -> Iterator[Doubt]:
    """Some file names each of a new manifest's or a new variant's siblings, and none names the new one."""
    new = change.new
    for path in filter(change.is_added, change.changed(new.wiring)):
        name, is_manifest = paths.name(path), "apiVersion:" in new.text(path)
        if not (is_manifest or name.startswith("values") or name.endswith(".tfvars")) or "kustomization" in name:
            continue
        beside = [each for each in change.old.wiring if paths.parent(each) == paths.parent(path) and each in new.wiring]
        if is_manifest:
            siblings = [each for each in beside if "containers:" in new.text(each)]
        else:
            siblings = [each for each in beside if is_variant(each) and kind_of(each) == kind_of(path)]
        others = [each for each in new.wiring if each != path]
        stem = name.rpartition(".")[0]
        if not siblings or any(name in new.text(each) for each in others) or "/templates/" in path:
            continue
        for each in others:
            is_computed = not is_manifest and re.search(r"(?:values[-.]|-var-file\S*)\$", new.text(each))
            is_about_it = is_manifest or (named_in(stem) and named_in(stem)[:4] in new.text(each).lower())
            is_near = "kustomization" not in each or paths.parent(each) == paths.parent(path)
            takes_all = re.search(rf"-f \S*{re.escape(paths.name(paths.parent(path)))}/?(?:\s|\*)", new.text(each))
            lists_all = all(paths.name(sibling) in new.text(each) for sibling in siblings)
            if is_about_it and is_near and lists_all and not (is_computed or takes_all):
                defect = f"this names {paths.name(siblings[0])}, and nothing names the new {path} beside it"
                yield _doubt(path, new.first(each, paths.name(siblings[0])), defect, f"name {name} here")
                break


def half_added(change: Change) -> Iterator[Doubt]:
    for find in (
        _workers_only_at_home,
        _images_never_built,
        _images_no_longer_built,
        _keys_never_stored,
        _resources_never_made,
        _files_never_listed,
    ):
        yield from find(change)
