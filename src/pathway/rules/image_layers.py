"""Gathers what is known of an image: its derived recipe, then each curated layer that fits its name and tag."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from typing import Any

from pathway import rules
from pathway.model import paths
from pathway.rules import derived, packages
from pathway.rules.image_names import ImageName, split_tag, version_of
from pathway.rules.image_tags import recipes

Facts = Mapping[str, Any]

_WORD_SETS = ("programs", "maybe", "lacks", "paths", "writable")
_TABLES = ("env", "users", "toolchains", "owned")
_TEMPLATES = ("like", "release")
LISTINGS = ("partial", "conspicuous", "complete")


@cache
def facts_of(image: ImageName) -> Facts:
    """Empty for an image that the data lacks."""
    layers = list(_layers(image))
    found = recipes(image) if _file_of(image.name) else None
    if found is None:
        curated: Facts = reduce(_add, layers, {})
        lacks_recipe = curated and derived.exists(f"images/derived/{image.name}")
        return {**curated, "listing": "partial"} if lacks_recipe else curated
    states = [_from_recipe(profile) for profile in found.profiles]
    base = _common(states) | {"releases": {state["release"] for state in states}}
    if not found.release_is_settled:
        base["release"] = None
    facts = dict(reduce(_add, layers, _add(base, {"listing": "conspicuous"})))
    ceiling = min((state["listing"] for state in states), key=LISTINGS.index)
    limits = [facts["listing"], ceiling, "complete" if found.is_listed else "conspicuous"]
    return facts | {"listing": min(limits, key=LISTINGS.index)}


def _file_of(name: str) -> str | None:
    if name.startswith("("):
        return "distributions"
    files = rules.load("images/index")["files"]
    return next((file for file in files if any(paths.fits(name, each) for each in files[file].split())), None)


def _layers(image: ImageName) -> Iterator[Facts]:
    file = _file_of(image.name)
    for layer in rules.load(f"images/curated/{file}")["layer"] if file else ():
        if (named := re.fullmatch(layer["image"], image.name)) and (
            tagged := re.search(layer.get("tag", ""), image.tag)
        ):
            version = ".".join(map(str, split_tag(image.tag)[0]))
            fills = {"version": version, **named.groupdict(""), **tagged.groupdict("")}
            toolchains = {name: version_of(text.format(**fills)) for name, text in layer.get("toolchains", {}).items()}
            filled = {key: layer[key].format(**fills) for key in _TEMPLATES if key in layer}
            yield {**layer, **filled, "toolchains": toolchains}


def _add(facts: Facts, layer: Facts) -> Facts:
    """Sets and tables grow, and any other fact is replaced."""
    if "like" in layer:
        name, _, tag = layer["like"].partition(":")
        facts = _add(facts, facts_of(ImageName(name, tag or "latest", False)))
    added = {**facts, **layer}
    for key in _WORD_SETS:
        words = layer.get(key, "")
        added[key] = facts.get(key, frozenset()).union(words.split() if isinstance(words, str) else words)
    for key in _TABLES:
        added[key] = {**facts.get(key, {}), **layer.get(key, {})}
    for package in layer.get("packages", "").split():
        surely, maybe = _supplied(added.get("manager") or "", package, added.get("release"))
        added["programs"] |= surely
        added["maybe"] |= maybe - surely
    # A layer may cast doubt on what a package list claims.
    if isinstance(layer.get("maybe"), str):
        added["programs"] -= set(layer["maybe"].split()) - set(layer.get("programs", "").split())
    added["lacks"] -= added["programs"]
    return {key: value for key, value in added.items() if key not in ("like", "packages")}


def _supplied(manager: str, package: str, release: str | None) -> tuple[frozenset[str], frozenset[str]]:
    """Surely, and maybe: of a release that the data lacks, only what every known release supplies is sure."""
    known = packages.debian_releases()
    releases = [release] if manager != "apt" or release in known else known
    found = [packages.programs_of(manager, package, release=each) for each in releases]
    lists = [programs for programs in found if programs is not None]
    if not lists:
        return frozenset(), frozenset({package})
    return frozenset.intersection(*lists), frozenset.union(*lists)


def _from_recipe(profile: Facts) -> Facts:
    distribution, release = profile["distribution"], profile["release"]
    system = _add({}, {"release": release})
    system = reduce(_add, _layers(ImageName(f"({distribution})", release or "", False)), system)
    facts = dict(_add(system, {key: value for key, value in profile.items() if key != "maybe"}))
    facts["programs"] |= {path.rpartition("/")[2] for path in facts["paths"] if re.search(r"/bin/[^/*]+$", path)}
    facts["maybe"] |= set(profile["maybe"].split())
    # Only Debian's own lists are whole, and only while they hold every package of the recipe.
    is_whole = release in packages.debian_releases() and all(
        packages.programs_of("apt", name, release=release) is not None for name in profile["packages"].split()
    )
    return facts | {"listing": "complete" if is_whole else "conspicuous" if distribution else "partial"}


def _common(states: list[Facts]) -> dict[str, Any]:
    """What holds whichever of these the image is."""
    common: dict[str, Any] = {
        key: value if all(state.get(key) == value for state in states) else None for key, value in states[0].items()
    }
    for key in _WORD_SETS:
        common[key] = frozenset().union(*(state[key] for state in states))
    for key in _TABLES:
        entries = {name: value for state in states for name, value in state[key].items()}
        common[key] = {
            name: value if all(state[key].get(name) == value for state in states) else None
            for name, value in entries.items()
        }
    surely = frozenset.intersection(*(state["programs"] for state in states))
    return common | {"programs": surely, "maybe": common["maybe"] | (common["programs"] - surely)}
