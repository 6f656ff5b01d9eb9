"""What a well-known image holds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

from pathway import rules
from pathway.model import paths
from pathway.rules.image_layers import Facts, facts_of
from pathway.rules.image_names import ImageName, Version, image_name, version_of

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Libc(Enum):
    GLIBC = "glibc"
    MUSL = "musl"
    NONE = "none"


class Listing(Enum):
    """How far a program's absence from the lists shows that the image lacks it."""

    PARTIAL = "partial"
    CONSPICUOUS = "conspicuous"
    COMPLETE = "complete"


@dataclass(frozen=True)
class Service:
    """What a server's image does when it is left to start its server."""

    commands: tuple[str, ...]
    """A command that begins with one of these, or with a flag, still starts the server."""
    requires: tuple[tuple[str, ...], ...]
    """Each group needs one of its variables, at least while the server's data folder is empty."""
    ports: tuple[int, ...]
    """The main one comes first. They hold unless one of the following is in use."""
    port_variables: tuple[str, ...]
    port_flags: tuple[str, ...]
    config_paths: tuple[str, ...]

    def variable_moves_ports(self, name: str) -> bool:
        return any(paths.fits(name, pattern) for pattern in self.port_variables)

    def argument_moves_ports(self, word: str) -> bool:
        return any(paths.fits(word.lower(), f"{pattern.lower()}*") for pattern in self.port_flags)

    def mount_moves_ports(self, target: str) -> bool:
        folder = f"{target.rstrip('/')}/"
        return any(folder.startswith(f"{path}/") or f"{path}/".startswith(folder) for path in self.config_paths)


@dataclass(frozen=True)
class BaseImage:
    """None always means that it cannot be told."""

    name: str
    tag: str
    distribution: str | None
    release: str | None
    """None for a tag that may yet move to another release."""
    libc: Libc | None
    libc_version: Version | None
    """Of glibc."""
    oldest_libc_version: Version | None
    """What even a moving tag has at least."""
    package_manager: str | None
    toolchains: Mapping[str, Version]
    users: Mapping[str, int | None]
    user: str | None
    """A name or a uid, as USER gives it."""
    env: Mapping[str, str | None]
    workdir: str | None
    entrypoint: tuple[str, ...] | None
    command: tuple[str, ...] | None
    ports: tuple[int, ...]
    paths: frozenset[str]
    """Files and folders that it adds to its distribution's."""
    writable: frozenset[str]
    """Folders in which every user may write."""
    owned: Mapping[str, tuple[str, ...]]
    """Further folders, by the user who may write there."""
    service: Service | None
    hooks: str
    """The folder whose scripts its entrypoint runs before its server."""
    scripts: tuple[str, ...]
    """The endings of the files that its entrypoint hands to its command."""
    listing: Listing
    programs: frozenset[str] = field(repr=False)
    possible_programs: frozenset[str] = field(repr=False)
    """Names and patterns."""
    absent_programs: frozenset[str] = field(repr=False)

    def has_program(self, name: str) -> bool | None:
        """Whether this bare name is on PATH. A shell's builtins are not programs."""
        if name in self.programs:
            return True
        if "/" in name or name in self.possible_programs:
            return None
        if any(paths.fits(name, pattern) for pattern in self.possible_programs if "*" in pattern):
            return None
        is_telling = self.listing is Listing.CONSPICUOUS and name in _conspicuous()
        return False if is_telling or self.listing is Listing.COMPLETE or name in self.absent_programs else None

    def has_user(self, name: str) -> bool | None:
        if name in self.users:
            return True
        is_system = any(paths.fits(name, each) for each in rules.load("images/index")["system_accounts"].split())
        return None if is_system or name.isdigit() or self.listing is Listing.PARTIAL else False


@cache
def base_image(reference: str) -> BaseImage | None:
    """The image of a FROM or an `image:`, or None where the data lacks it."""
    image = image_name(reference)
    facts = facts_of(image) if image else {}
    return _image(image, facts) if image and facts else None


def unlisted_image(reference: str) -> BaseImage:
    """One of which the data says nothing."""
    sets = dict.fromkeys(("paths", "writable", "programs", "maybe", "lacks"), frozenset[str]())
    return _image(ImageName(reference, "", False), {**sets, "toolchains": {}, "users": {}, "env": {}, "owned": {}})


def _image(image: ImageName, facts: Facts) -> BaseImage:
    listing = Listing(facts.get("listing", "partial"))
    # What no layer states is Docker's default in an image that is well known, and unknown in any other.
    defaults = {"user": "root", "workdir": "/", "entrypoint": (), "command": ()}
    stated = {**({} if listing is Listing.PARTIAL else defaults), **facts}
    entrypoint, command = stated.get("entrypoint"), stated.get("command")
    exact = _glibc(facts, facts.get("release"))
    possible = [_glibc(facts, release) for release in facts.get("releases", ())]
    return BaseImage(
        name=image.name,
        tag=image.tag,
        distribution=facts.get("distribution"),
        release=facts.get("release"),
        libc=Libc(facts["libc"]) if facts.get("libc") else None,
        libc_version=exact,
        oldest_libc_version=exact or min((each or () for each in possible), default=()) or None,
        package_manager=facts.get("manager"),
        toolchains=facts["toolchains"],
        users=facts["users"],
        user=stated.get("user"),
        env={"PATH": None if listing is Listing.PARTIAL else _DEFAULT_PATH, **facts["env"]},
        workdir=stated.get("workdir"),
        entrypoint=None if entrypoint is None else tuple(entrypoint),
        command=None if command is None else tuple(command),
        ports=tuple(facts.get("ports") or facts.get("serves", ())),
        paths=facts["paths"],
        writable=facts["writable"],
        owned={user: tuple(folders.split()) for user, folders in facts["owned"].items()},
        service=_service(facts),
        hooks=facts.get("hooks", ""),
        scripts=tuple(facts.get("scripts", "").split()),
        listing=listing,
        programs=facts["programs"],
        possible_programs=facts["maybe"],
        absent_programs=facts["lacks"],
    )


def _glibc(facts: Facts, release: str | None) -> Version | None:
    version = rules.load("images/index")["releases"].get(facts.get("distribution"), {}).get(release)
    return version_of(version) if version and facts.get("libc") == "glibc" else None


def _service(facts: Facts) -> Service | None:
    if "serves" not in facts:
        return None
    return Service(
        commands=tuple(facts.get("server", ())),
        requires=tuple(tuple(group) for group in facts.get("requires", ())),
        ports=tuple(facts["serves"]),
        port_variables=tuple(facts.get("port_variables", ())),
        port_flags=tuple(facts.get("port_flags", ())),
        config_paths=tuple(facts.get("config", ())),
    )


@cache
def _conspicuous() -> frozenset[str]:
    lists = [text for manager in rules.load("packages/languages").values() for text in manager.values()]
    return frozenset(" ".join([rules.load("images/index")["conspicuous"], *lists]).split())
