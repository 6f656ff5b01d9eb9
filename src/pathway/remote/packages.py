"""`--online`: whether a distribution still has the version of a package that a Dockerfile pins."""

from __future__ import annotations

import gzip
import io
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from fnmatch import filter as matching

import requests

from pathway.engine.outside import Pinned
from pathway.engine.walk import Walk
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.remote.errors import Rejected
from pathway.remote.registry import files_in_first_layer

_SIDE_BY_SIDE = 4
_MOST_BYTES = 2**28  # of an index, unpacked
_SOURCES = re.compile(r"etc/(?:apk/repositories|apt/sources\.list(?:\.d/.+\.(?:list|sources))?)")
_ENTRY = re.compile(r"(?m)^(?:P:|Package: )(\S+)\n(?:.+\n)*?(?:V:|Version: )(\S+)")


def _index_addresses(files: Mapping[str, str]) -> Iterator[str]:
    """The image itself says where its packages come from."""
    for path, text in files.items():
        if path.endswith("repositories"):
            yield from (f"{url}/x86_64/APKINDEX.tar.gz" for url in re.findall(r"(?m)^https?://\S+", text))
        for url, suite, components in _apt_sources(text):
            yield from (f"{url.rstrip('/')}/dists/{suite}/{each}/binary-amd64/Packages.xz" for each in components)


def _apt_sources(text: str) -> Iterator[tuple[str, str, list[str]]]:
    for url, suite, components in re.findall(r"(?m)^deb +(?:\[.*?\] +)?(http\S+) +(\S+) +([^#\n]+)", text):
        yield url, suite, components.split()
    for paragraph in text.split("\n\n"):
        fields = {name: words.split() for name, words in re.findall(r"(?m)^(URIs|Suites|Components):(.*)", paragraph)}
        for suite in fields.get("Suites", ()):
            yield from ((url, suite, fields.get("Components", [])) for url in fields.get("URIs", ()))


def _index(address: str) -> str:
    try:
        reply = requests.get(address, timeout=60)
        reply.raise_for_status()
        # apk's is two archives in a row, whose headers hide no entry.
        with (lzma.open if address.endswith(".xz") else gzip.open)(io.BytesIO(reply.content)) as stream:
            return stream.read(_MOST_BYTES).decode(errors="replace")
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise Rejected(f"its distribution's list of packages cannot be read ({type(error).__name__})") from error


def _versions(base: str) -> dict[str, list[str]]:
    try:
        addresses = list(dict.fromkeys(_index_addresses(files_in_first_layer(base, _SOURCES))))
    except (tarfile.TarError, zlib.error) as error:
        raise Rejected(f"the files of {base} cannot be read") from error
    found: dict[str, list[str]] = {}
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        for text in pool.map(_index, addresses):
            for name, version in _ENTRY.findall(text):
                found.setdefault(name, []).append(version)
    return found


def _fault(walk: Walk, pin: Pinned, listed: list[str]) -> Loss | None:
    if matching(listed, re.sub(r"^~(.*)", r"\1*", pin.version)):
        return None
    defect = f"the distribution of {pin.base} has {pin.name} only as {' and '.join(dict.fromkeys(listed))}"
    old = f"{pin.name}={pin.version}"
    is_spelt = len(set(listed)) == 1 and old in walk.project.text(pin.location.path)
    edits = (Substitute(pin.location, old, f"{pin.name}={listed[0]}"),) if is_spelt else ()
    guess = "the image may already have the pinned version"
    return Loss("not-published", pin.location, defect, "pin that, or no version", edits, safe=False, guess=guess)


def settle(walk: Walk) -> None:
    shipped = (pin for pin in walk.pinned if pin.place.artifact.shipped)
    pins = list({(pin.name, pin.version, pin.base, pin.location): pin for pin in shipped}.values())
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        answers = {base: pool.submit(_versions, base) for base in {pin.base for pin in pins}}
    for pin in pins:
        site, at = walk.at(pin.place), pin.location
        try:
            listed = answers[pin.base].result().get(pin.name)
        except Rejected as error:
            site.unverified("not-published", at, pin.name, str(error), "run `pathway audit --online` again")
            continue
        if listed:
            step = _fault(walk, pin, listed) or Hop(Stage.ORIGIN, at, "its distribution has that version")
            site.need(pin.name, Kind.RESOURCE, at, (step,), fatal=True)
        else:
            reason = "its distribution does not list it, though another package may provide it"
            site.unverified("not-published", at, pin.name, reason, "run `pathway verify`")
