"""The names of images that Docker or a registry refuses."""

from __future__ import annotations

import re

from pathway.engine.walk import Site
from pathway.model import holes
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import HOLE, is_known

_IN_LOWER_CASE = "write it in lower case, as with `${GITHUB_REPOSITORY,,}` in a script"


def check(site: Site, written: str, at: Location, *, pushed: bool = False, is_reuse: bool = False) -> None:
    """`is_reuse` is for a name that an earlier step has given, where its fault is already reported."""
    for reference in re.findall(r"[^,\s]+", written) if "$" not in written and "{" not in written else ():
        fault, remedy, guess = _fault(reference.partition("@")[0], pushed=pushed, in_ci=site.pipeline.in_ci)
        loss = Loss("image-not-pushed", at, f"the image's name {fault}", remedy, guess=guess)
        earlier = (
            each for need in site.walk.needs if need.pipeline == site.pipeline.name for each in losses(need.trail)
        )
        if fault and not (is_reuse and any(each.defect == loss.defect for each in earlier)):
            loss = loss._replace(edits=_mended(site, reference, at), safe=False)
            site.broken("tag", Kind.RESOURCE, loss, fatal=True)


def _mended(site: Site, reference: str, at: Location) -> tuple[Substitute, ...]:
    """A name that the file spells out can be put in lower case, or given its owner, wherever it stands."""
    name = reference.rpartition(":")[0] or reference
    if any(label.endswith((holes.HAS_CAPITAL, holes.MAY_HAVE_CAPITAL)) for label in HOLE.findall(name)):
        return _lowered_by_shell(site, at)
    if "/" not in name or not is_known(name) or at.path not in site.project.modes:
        return ()
    right = name.lower()
    if re.fullmatch(r"ghcr\.io/[^/]+", name) and at.path.startswith(".github/"):
        right = right.replace("/", "/${{ github.repository_owner }}/")
    lines = enumerate(site.project.text(at.path).split("\n"), 1)
    places = (number for number, line in lines if re.search(rf"^[^#]*{re.escape(name)}(?![\w/-])", line))
    return tuple(Substitute(Location(at.path, number), name, right) for number in places if right != name)


def _lowered_by_shell(site: Site, at: Location) -> tuple[Substitute, ...]:
    """An expression cannot change case, but a command that takes the name can."""
    line = site.project.line(at)
    found = re.search(r"\b(?:docker|helm) [^']*(\$\{\{ *github\.(repository(?:_owner)?) *\}\})[^']*$", line)
    return (Substitute(at, found[1], f"${{GITHUB_{found[2].upper()},,}}"),) if found else ()


def _fault(reference: str, *, pushed: bool, in_ci: bool) -> tuple[str, str, str]:
    """What is wrong, the remedy, and why that is only probable."""
    host = re.match(r"([^/:]*\.[^/:]*|localhost|[^/:]*(?=:[\d\ue000]))(:[^/]*)?/", HOLE.sub("\ue000", reference))
    name, colon, tag = (reference.partition("/")[2] if host else reference).partition(":")
    plain, labels = HOLE.sub("x", name), HOLE.findall(name)
    if colon and not tag:
        return "has an empty tag", "give it a tag", ""
    if plain != plain.lower():
        return "has a capital letter, which Docker refuses", "write it in lower case", ""
    if any(label.endswith((holes.HAS_CAPITAL, holes.MAY_HAVE_CAPITAL)) for label in labels):
        is_sure = any(label.endswith(holes.HAS_CAPITAL) for label in labels)
        guess = "" if is_sure else "only the project's own links show how its repository is spelt"
        return "takes a capital letter from the repository's name, which a registry refuses", _IN_LOWER_CASE, guess
    if not in_ci:
        return "", "", ""
    if tag.startswith(("-", ".")):
        return f"has a tag that starts with {tag[0]}", "leave out the part before it where that is empty", ""
    if "/" in tag:
        return "has a slash after its colon", "replace the slashes in the tag, and name the registry with no scheme", ""
    if sign := re.search(r"[+:=}]", HOLE.sub("", tag)):
        return f"has a {sign[0]} in its tag, which Docker refuses", "write - in its place", ""
    if "" in plain.split("/"):
        return "has an empty part", "set what belongs there", "a step that is not followed may set it"
    if pushed and host and host[1] == "ghcr.io" and "/" not in name and is_known(name):
        return "has no owner, which ghcr.io refuses", "write ghcr.io/OWNER/NAME", ""
    if pushed and is_known(name) and "/" not in name and (not host or host[1] == "docker.io"):
        return (
            "has no account, so it goes to Docker Hub's own library",
            "write ACCOUNT/NAME",
            "an engine may have a mirror",
        )
    return "", "", ""
