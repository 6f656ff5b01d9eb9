"""What a distribution's release no longer has or allows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pathway import rules
from pathway.engine import retired
from pathway.engine.call import Call
from pathway.engine.outside import Pinned
from pathway.engine.system.programs import added_files
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.rules import packages
from pathway.rules.image_names import version_of

_OTHER_SOURCES = re.compile(
    r"sources\.list|\.sources|add-apt-repository|apk/repositories|--repository|apk add.* -X|snapshot"
)
_MAY_ADD_SOURCES = re.compile(
    _OTHER_SOURCES.pattern + r"|\| *(sudo )?(ba)?sh|\.deb\b|extrepo|apt-key|keyring|add-architecture|\.sh\b|backports"
)


def recipe(call: Call) -> str:
    paths = dict.fromkeys((call.machine.system.origin.path, call.location.path))
    return "\n".join(call.site.project.text(path) for path in paths if path in call.site.project.modes)


@lru_cache(maxsize=16)
def _words_in(text: str) -> set[str]:
    return set(re.findall(r"[\w.+-]+", text))


def releases_behind(call: Call) -> Iterator[dict[str, Any]]:
    """The entries of `gone.toml` that the image's release is at or past."""
    image = call.machine.system.image
    if image is None or call.site.running:
        return
    newest = (99,) if image.release is None and "@" not in call.site.project.line(call.machine.system.origin) else ()
    release = image.release or ""
    own = image.oldest_libc_version or (version_of(release) if release[:1].isdecimal() else newest)
    for first, entry in rules.load("packages/gone").get(image.distribution or "", {}).items():
        if own >= version_of(first):
            yield entry


def need_lists(call: Call) -> None:
    system = call.machine.system
    if system.image and not call.site.running and not call.may_fail and not _OTHER_SOURCES.search(recipe(call)):
        release = f"{system.image.distribution} {system.image.release}"
        retired.check(call.site, "package_lists", release, system.origin, system.reference)


def need_package(call: Call, name: str) -> None:
    if not _need_to_be_kept(call, name) and not call.site.running:
        _need_to_be_listed(call, name)


def note_pin(call: Call, package: str) -> None:
    name, _, version = package.partition("=")
    image, base = call.machine.system.image, call.machine.system.reference
    is_plain = image is not None and image.service is None and is_known(package + base)
    is_exact = version and not name.endswith(("<", ">", "~"))
    if is_exact and is_plain and not call.site.running and not _may_have_other_sources(call, name):
        call.site.walk.pinned.append(Pinned(name, version, base, call.location, call.site_if_it_stops))


def _may_have_other_sources(call: Call, name: str) -> bool:
    origin = call.machine.system.origin
    earlier = "\n".join(call.site.project.text(origin.path).split("\n")[origin.line - 1 :])
    stage = earlier if call.location.path == origin.path else recipe(call)
    has_files = added_files(call).names("/etc/apt") or added_files(call).names("/etc/apk")
    return bool(has_files or _MAY_ADD_SOURCES.search(stage.rpartition(name)[0]))


def _need_to_be_listed(call: Call, name: str) -> None:
    system = call.machine.system
    image, right = system.image, ""
    if image is None or name not in _words_in(recipe(call)):
        return
    if call.program == "apk":
        right = rules.load("packages/apk")["in_place_of_debians"].get(name, "")
        is_lacking = bool(right)
    else:
        # A server's image has its maker's repository too. A moving tag was another release when an old commit was made.
        is_dated = image.release is not None or retired.has_changed(call.site.project, "debian_tags_are_bullseye")
        is_plain = image.distribution == "debian" and image.service is None and is_dated
        is_lacking = is_plain and call.program.startswith("apt") and packages.debian_lacks(name, image.release)
    if is_lacking and not _may_have_other_sources(call, name):
        defect = f"{system.reference} has no package named {name}"
        remedy = f"install {right}" if right else "correct the name, or add the repository that has it"
        call.refuse(name, Kind.PROGRAM, "program-missing", defect, remedy)


def _need_to_be_kept(call: Call, name: str) -> bool:
    """Whether it is reported as one that the distribution has dropped."""
    for entry in releases_behind(call):
        if name in entry["packages"] and not _OTHER_SOURCES.search(recipe(call)):
            other, at = entry["packages"][name], call.location
            defect = f"{call.machine.system.reference} has no package {name}: it is gone from {entry['title']} on"
            edits = (Substitute(at, f" {name}", f" {other}"),) if other and call.edit(f" {name} ", other) else ()
            loss = Loss("retired", at, defect, f"install {other}" if other else "do without it", edits, safe=False)
            retired.report(call.site, entry["since"], name, loss)
            return True
    return False
