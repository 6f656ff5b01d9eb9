"""The names of images that Docker or a registry refuses."""

from __future__ import annotations

import re

from pathway import rules
from pathway.engine.walk import Site
from pathway.model import holes
from pathway.model.edit import Edit, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import one_slip_from
from pathway.model.trail import Loss, losses
from pathway.model.value import HOLE, is_known

_OWNER = re.compile(r"github\.(repository_)?owner\b")
_ONE_WORD = r"(?i)(secrets|vars)\.\w*username|github\.job"  # the labels of holes that hold no slash
_REGISTRIES = ("ghcr.io", "docker.io", "quay.io", "gcr.io", "nvcr.io", "lscr.io", "icr.io", "ocir.io")
_IN_LOWER_CASE = "write it in lower case, as with `${GITHUB_REPOSITORY,,}` in a script"
# The start of a line, up to a part of an image's name.
_IN_A_NAME = r"(?:^ *(?i:\w*image\w*|tags): *\W?|^[^#]*(?:\.io|REGISTRY *\}\})/(?:\S*/|.*\}\}/)?)"


def check(
    site: Site,
    written: str,
    at: Location,
    *,
    pushed: bool = False,
    is_reuse: bool = False,
    edits: tuple[Edit, ...] = (),
) -> None:
    """`is_reuse` is for a name that an earlier step has given, where its fault is already reported."""
    for reference in re.findall(r"[^,\s]+", written) if "$" not in written and "{" not in written else ():
        fault, remedy, guess = _fault(reference.partition("@")[0], pushed=pushed, in_ci=site.pipeline.in_ci)
        loss = Loss("image-not-pushed", at, f"the image's name {fault}", remedy, guess=guess)
        earlier = (
            each for need in site.walk.needs if need.pipeline == site.pipeline.name for each in losses(need.trail)
        )
        if fault and not (is_reuse and any(each.defect == loss.defect for each in earlier)):
            loss = loss._replace(edits=edits or _mended(site, reference, at), safe=False)
            site.broken("tag", Kind.RESOURCE, loss, fatal=True)


def _mended(site: Site, reference: str, at: Location) -> tuple[Substitute, ...]:
    """A name that the file spells out can be put in lower case, or given its owner, wherever it stands."""
    name = reference.rpartition(":")[0] or reference
    if "/" not in name or at.path not in site.project.modes:
        return ()
    for sign, old, new in rules.load("wires")["image_slips"]:
        if re.search(sign, reference) and (edits := substitutions(site, at, old, new)):
            return edits
    if reference.endswith(('"', "'")):
        return substitutions(site, at, rf"^[^#\"']*({re.escape(reference[-12:])}) *$", reference[-12:-1])
    if twice := re.search(r"/[\w.-]+:[\w.-]+:", reference):
        return substitutions(site, at, f"({re.escape(twice[0])})", twice[0][:-1] + "-")
    if any(label.endswith((holes.HAS_CAPITAL, holes.MAY_HAVE_CAPITAL)) for label in HOLE.findall(name)):
        return _lowered_by_shell(site, at) or _spelt_out(site, name, at)
    right = name.lower()
    if re.fullmatch(r"ghcr\.io/[^/]+", name) and at.path.startswith(".github/"):
        owner = site.project.on_github.partition("/")[0]
        right = right.replace(
            "/", "/${{ github.repository_owner }}/" if owner == owner.lower() else f"/{owner.lower()}/"
        )
        if name not in site.project.text(at.path):
            return substitutions(site, at, rf"{_IN_A_NAME}({re.escape(name[8:])})(:|\W?$)", right[8:])
    edits = substitutions(site, at, rf"^[^#]*({re.escape(name)})(?![\w/-])", right) if right != name else ()
    for part in re.findall(r"[\w/.-]*[A-Z][\w/.-]*", HOLE.sub(" ", name)) if not edits else ():
        word = "(?:{})".format("|".join(map(re.escape, (part.strip("/"), part.rpartition("/")[2]))))
        edits += substitutions(site, at, rf"{_IN_A_NAME}({word})(?![\w-])") or substitutions(
            site, at, rf"^[^#]*(?:IMAGE|TAG)\w*=.*/({word})[:/]"
        )
    return edits


def substitutions(site: Site, at: Location, pattern: str, new: str | None = None) -> tuple[Substitute, ...]:
    """The pattern's group on each line of the file. With no new text, it is put in lower case."""
    lines = enumerate(site.project.text(at.path).split("\n"), 1)
    live = ((number, line) for number, line in lines if not line.lstrip().startswith("#"))
    found = ((number, match[1]) for number, line in live if (match := re.search(pattern, line)))
    return tuple(
        Substitute(Location(at.path, number), old, old.lower() if new is None else new) for number, old in found
    )


def _lowered_by_shell(site: Site, at: Location) -> tuple[Substitute, ...]:
    """An expression cannot change case, but a command that takes the name can."""
    line = site.project.line(at)
    found = re.search(r"\b(?:docker|helm) [^']*(\$\{\{ *github\.(repository(?:_owner)?) *\}\})[^']*$", line)
    if not found:
        return ()
    new = f"${{GITHUB_{found[2].upper()},,}}"
    later = substitutions(site, at, rf"^[ -]*(?:run: +)?docker (?:tag|push) [^']*({re.escape(found[1])})[^']*$", new)
    return tuple(dict.fromkeys((Substitute(at, found[1], new), *later)))


def _spelt_out(site: Site, name: str, at: Location) -> tuple[Substitute, ...]:
    spelt = dict(
        re.findall(r"github\.(owner|name)\.([a-z0-9_.-]+?)(?:\.[A-Z]\w+)? ", " ".join([*HOLE.findall(name), ""]))
    )
    fields = {"repository_owner": spelt.get("owner"), "event.repository.name": spelt.get("name")}
    if len(spelt) == 2:
        fields["repository"] = f"{spelt['owner']}/{spelt['name']}"
    return tuple(
        edit
        for field, text in fields.items()
        if text
        for edit in substitutions(site, at, rf"{_IN_A_NAME}(\$\{{\{{ *github\.{field} *\}}\}})", text)
    )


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
    if pushed and host and (registry := rules.load("wires")["websites"].get(host[1])):
        return f"starts with {host[1]}, which is a website and no registry", f"write {registry}", ""
    if pushed and host and (registry := one_slip_from(host[1], _REGISTRIES)) and host[1] not in _REGISTRIES:
        return f"starts with {host[1]}, which is no known registry", f"write {registry}", "it may be a private one"
    if not in_ci:
        return "", "", ""
    if sign := re.search(r"""[="'()]""", plain + (host[0] if host else "")):
        return f"has a {sign[0]}, which Docker refuses", "take it out", ""
    if pushed and (not host or host[1] == "docker.io") and is_known(name.partition("/")[0]) and name.count("/") > 1:
        return "has more parts than Docker Hub takes", "write ACCOUNT/NAME, or name the registry", "it may be a mirror"
    is_whole = all(re.search("(?i)(project(_?id)?|region|location)$", label) for label in labels)
    if pushed and host and host[1].endswith("-docker.pkg.dev") and name.count("/") < 2 and is_whole:
        return "lacks a part: Artifact Registry takes PROJECT/REPOSITORY/NAME", "add it", "a value may hold two parts"
    if tag.startswith(("-", ".")):
        return f"has a tag that starts with {tag[0]}", "leave out the part before it where that is empty", ""
    if "/" in tag:
        return "has a slash after its colon", "replace the slashes in the tag, and name the registry with no scheme", ""
    if sign := re.search(r"""[+:=}"'@]""", HOLE.sub("", tag)):
        return f"has a {sign[0]} in its tag, which Docker refuses", "write - in its place", ""
    if "" in plain.split("/"):
        return "has an empty part", "set what belongs there", "a step that is not followed may set it"
    if pushed and host and host[1] == "ghcr.io" and "/" not in name and is_known(name):
        return "has no owner, which ghcr.io refuses", "write ghcr.io/OWNER/NAME", ""
    if pushed and host and host[1] == "ghcr.io" and plain == "x" and _OWNER.match("".join(labels)):
        return "has only an owner, which ghcr.io refuses", "write ghcr.io/OWNER/NAME", ""
    is_one_word = is_known(name) or (plain == "x" and re.fullmatch(_ONE_WORD, labels[0]))
    if pushed and is_one_word and "/" not in name and (not host or host[1] == "docker.io"):
        return (
            "has no account, so it goes to Docker Hub's own library",
            "write ACCOUNT/NAME",
            "an engine may have a mirror",
        )
    return "", "", ""
