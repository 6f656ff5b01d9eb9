"""What a pipeline counts on outside the project: names that are kept elsewhere, and the places that it deploys to."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from pathway.engine.place import Place
from pathway.model.location import Location

DEFAULT_BRANCH = "HEAD"
OTHER_REFS = "*"  # branches or tags that the files do not name


class Keeper(StrEnum):
    GITHUB_SECRET = "GitHub secret"
    GITHUB_VARIABLE = "GitHub variable"
    GITLAB_VARIABLE = "GitLab variable"
    SECRET = "Secret"
    CONFIG_MAP = "ConfigMap"
    PARAMETER = "SSM parameter"
    MANAGED_SECRET = "Secrets Manager secret"


class Kept(NamedTuple):
    """A use of a name that only its keeper can vouch for."""

    keeper: Keeper
    name: str
    location: Location
    place: Place
    scope: str = ""  # the environment, the namespace or the region
    key: str = ""  # the part of it that is taken
    variables: tuple[str, ...] = ()  # what it is given as, where the files say
    is_optional: bool = False
    branches: tuple[str, ...] = ()  # those on which its job runs


class Pulled(NamedTuple):
    """A use of an image that only its registry can vouch for."""

    reference: str
    location: Location
    place: Place
    architectures: tuple[str, ...] = ()  # those that it is needed for, where the files say
    is_base: bool = False


class Pinned(NamedTuple):
    """A version of a system package that only the distribution's own list can vouch for."""

    name: str
    version: str
    base: str  # the image that it is installed into
    location: Location
    place: Place


class Destination(NamedTuple):
    """Settings with which `deploy` could roll out what the project describes."""

    place: Place
    settings: Mapping[str, str]
    implied: tuple[str, ...] = ()  # the settings that the tool works out by itself
