"""Works out the platform, tags and cgo setting of a go command."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call, Options
from pathway.languages.go import header
from pathway.model.value import Value, is_known, unknown


@dataclass(frozen=True)
class Settings:
    operating_system: str  # empty where it is not known, as is the next
    architecture: str
    cgo: bool | None
    tags: frozenset[str]
    has_unknown_tags: bool
    may_be_static: bool
    updates_modules: bool

    def is_set(self, tag: str) -> bool | None:
        facts = rules.load("go")
        if tag in facts["systems"].split() or tag == "unix":
            return tag in (self.operating_system, "unix") if self.operating_system in ("linux", "darwin") else None
        if tag in facts["architectures"].split():
            return tag == self.architecture if self.architecture not in ("", system.BUILDER) else None
        if tag == "cgo":
            return self.cgo
        if tag in self.tags or tag == "gc":
            return True
        return None if self.has_unknown_tags or tag.startswith("go") else False

    def includes(self, name: str, top: header.Header) -> bool | None:
        """Whether the file is part of its package, by the ending of its name and by its constraint."""
        facts, endings = rules.load("go"), name.removesuffix(".go").split("_")[1:]
        tags = [endings.pop()] if endings and endings[-1] in facts["architectures"].split() else []
        tags += [ending for ending in endings[-1:] if ending in facts["systems"].split()]
        if "C" in top.imports:
            tags.append("cgo")
        if top.constraint:
            tags.append(f"({top.constraint})")
        return header.holds(" && ".join(tags), self.is_set)


def given(call: Call, name: str) -> Value | None:
    value = call.env.get(name)
    if name == "GOARCH" and value.lost and "xx-go" in call.machine.system.supplied:
        return unknown("TARGETARCH")
    return None if value.lost or (value.known and not value.text) else value


def settings_of(call: Call, options: Options) -> Settings:
    here, (goos, goarch, goflags) = call.machine.system, (given(call, name) for name in ("GOOS", "GOARCH", "GOFLAGS"))
    more = Options([Value(word) for word in goflags.text.split()] if goflags else [])
    tags = ",".join((*options.texts("-tags", "--tags"), *more.texts("-tags")))
    linker = " ".join((*options.texts("-ldflags", "--ldflags"), *more.texts("-ldflags")))
    has_unknown_flags = goflags is not None and not goflags.known
    # What Docker's own arguments say is the image's system, and a workstation's is not known.
    is_linux = call.site.in_image or here.libc is not None
    named = goos.text if goos and goos.known else "linux" if is_linux and (not goos or "TARGETOS" in goos.text) else ""
    return Settings(
        named,
        here.architecture if goarch is None else goarch.text if goarch.known else "",
        _cgo(call, goarch, is_linux and named == "linux"),
        frozenset(re.split(r"[ ,]+", tags)),
        has_unknown_flags or not is_known(tags),
        has_unknown_flags or "static" in linker or any(not is_known(word[:1]) for word in linker.split()),
        has_unknown_flags or "mod" in (*options.texts("-mod"), *more.texts("-mod")),
    )


def _cgo(call: Call, goarch: Value | None, is_native_system: bool) -> bool | None:
    """Unless it is set, cgo is on for a build for this very machine, if that has a C compiler."""
    here, installed = call.machine.system, system.toolchain(call, "go")
    if setting := given(call, "CGO_ENABLED"):
        return setting.text == "1" if setting.known else None
    natives = (here.architecture,) if here.architecture else here.targets
    if not is_native_system or (goarch and goarch.text not in natives) or given(call, "CC"):
        return None
    has_compiler = system.has_program(call, "gcc")
    looks_for_compiler = installed is None or installed.version >= (1, 20)
    return has_compiler if has_compiler or looks_for_compiler else None
