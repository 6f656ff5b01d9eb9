"""The programs that a package supplies."""

from __future__ import annotations

import gzip
import re
from functools import cache

from pathway import rules
from pathway.model import paths
from pathway.rules import derived

DEBIAN_BASE = "(base)"
"""Stands for the packages that every Debian system has."""

_SAME_PACKAGES = {
    "apt-get": "apt",
    "yum": "dnf",
    "microdnf": "dnf",
    "tdnf": "dnf",
    "pip3": "pip",
    "pipx": "pip",
    "pnpm": "npm",
    "yarn": "npm",
}
# A name, up to its version, extras, architecture or repository. Alpine's `so:` and npm's scope belong to it.
_NAME = re.compile(r"(so:|@[^/]+/)?[\w.+()-]*")


def debian_releases() -> list[str]:
    return list(rules.load("packages/apt")["releases"])


@cache
def programs_of(
    manager: str, package: str, *, recommends: bool = False, release: str | None = None
) -> frozenset[str] | None:
    """What installing `package` puts on PATH, with what it pulls in. None where the data lacks it.

    For apt, a `release` that the data lacks, or none, gives what the package supplies in any known release.
    """
    manager = _SAME_PACKAGES.get(manager, manager)
    name = named[0].lower() if (named := _NAME.match(package)) else ""
    if manager == "apt":
        releases = [release] if release in debian_releases() else debian_releases()
        found = [programs for each in releases if (programs := _of_debian(each, name, recommends)) is not None]
        return frozenset.union(*found) if found else None
    entry = _curated(manager).get(name)
    if entry is None:
        empty = rules.load(f"packages/{manager}")["without_programs"] if manager in ("apk", "dnf") else ""
        return frozenset() if any(paths.fits(name, pattern) for pattern in empty.split()) else None
    pulled = [programs_of(manager, word[1:]) or () for word in entry.split() if word.startswith("+")]
    return frozenset(word for word in entry.split() if not word.startswith("+")).union(*pulled)


@cache
def package_for(manager: str, program: str) -> str | None:
    """The package to advise for a missing program: its namesake, or else the one that brings least with it."""
    manager = _SAME_PACKAGES.get(manager, manager)
    names = list(_curated(manager))
    if manager == "apt":
        if advised := rules.load("packages/apt")["advised"].get(program):
            return str(advised)
        names = list(derived.table(f"packages/derived/{debian_releases()[-1]}")["installs"].keys() - {DEBIAN_BASE})
    suppliers = {name: found for name in names if program in (found := programs_of(manager, name) or ())}
    return min(suppliers, key=lambda name: (name != program, len(suppliers[name]), len(name), name), default=None)


def _curated(manager: str) -> dict[str, str]:
    if manager in ("apk", "dnf"):
        return dict(rules.load(f"packages/{manager}")["packages"])
    return dict(rules.load("packages/languages").get(manager, {}))


def _of_debian(release: str | None, package: str, recommends: bool) -> frozenset[str] | None:
    table = derived.table(f"packages/derived/{release}")
    if package not in table["installs"]:
        return None
    needed, recommended = table["installs"][package]
    suppliers = f"{needed} {recommended}" if recommends else needed
    return frozenset(program for name in suppliers.split() for program in table["programs"][name].split())


@cache
def _debian_names() -> bytes:
    return gzip.decompress((rules.folder() / "packages/derived/names.txt.gz").read_bytes())


def debian_lacks(package: str, release: str | None) -> bool:
    """Whether apt is known to find no such package. With no release, that goes for every release that is listed."""
    facts = rules.load("packages/apt")
    listed = facts["listed_releases"]
    if release not in (None, *listed) or package.startswith(tuple(facts["unlisted"])):
        return False
    if release in facts["releases"] and _of_debian(release, package, False) is not None:
        return False
    # apt takes a name with a dot or a plus for a pattern, which may match others.
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*[a-z0-9]", package):
        return False
    found = "".join(_listing(package)[:1])
    return not found if release is None else str(listed.index(release)) not in found


def _listing(package: str) -> list[str]:
    """The positions of the releases that have it, as one word, and then the watched packages that it may pull in."""
    text, key = _debian_names(), f"\n{package} ".encode()
    start = text.find(key)
    return text[start + len(key) : text.index(b"\n", start + 1)].decode().split() if start >= 0 else []


def not_brought_by(manager: str, package: str) -> frozenset[str]:
    """Programs that a package surely leaves out, though the data does not say what it has."""
    manager = _SAME_PACKAGES.get(manager, manager)
    if manager == "apt":
        found = _listing(package)
        return frozenset(rules.load("packages/apt")["watched"]).difference(found) if found else frozenset()
    tables = rules.load("packages/apk")["not_brought_by"].items() if manager == "apk" else ()
    fitting = (programs for patterns, programs in tables if any(paths.fits(package, each) for each in patterns.split()))
    return frozenset(name for programs in fitting for name in programs.split() if name not in package)
