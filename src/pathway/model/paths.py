"""Paths inside a pipeline. They are POSIX paths on every host, because the pipeline's machines are."""

from __future__ import annotations

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache

# Where the dry run puts the project, on a CI runner and on a workstation alike.
CHECKOUT = "/checkout"


def resolve(folder: str, path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join(folder, path)).lstrip("/")


def below(folder: str, path: str) -> str | None:
    """`path` relative to `folder` ("" for the folder itself), or None when it lies elsewhere."""
    if not path.startswith(folder):
        return None
    if folder == "/":
        return path[1:]
    rest = path[len(folder) :]
    return rest[1:] if not rest or rest[0] == "/" else None


def child(folder: str, rest: str) -> str:
    return f"{folder.rstrip('/')}/{rest}" if rest and folder else rest or folder


def parent(path: str) -> str:
    return posixpath.dirname(path)


def name(path: str) -> str:
    return path.rpartition("/")[2]


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1]


def ancestors(path: str) -> list[str]:
    """The path itself, then each folder above it."""
    found, top = [path], "/" if path[:1] == "/" else ""
    while path != top:
        path = path.rpartition("/")[0] or top
        found.append(path)
    return found


def shown(path: str) -> str:
    inside = below(CHECKOUT, path)
    return path if inside is None else inside or "."


def in_checkout(path: str) -> str:
    return resolve(CHECKOUT, path)


def relative_to(folder: str, path: str) -> str:
    """`path` as seen from `folder`, both inside the project."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


@lru_cache(maxsize=4096)
def _plain_part(pattern: str) -> str:
    return max(re.split(r"[*?]|\[.*\]", pattern), key=len)


def fits(name: str, pattern: str) -> bool:
    """As `fnmatchcase`, which compiles each pattern. Most are ruled out without that."""
    plain = _plain_part(pattern)
    return plain in name and (plain == name == pattern or fnmatchcase(name, pattern))
