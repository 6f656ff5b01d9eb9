"""Starts a Rust program: checks its libraries, and finds the functions that it calls."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call, Status
from pathway.formats.syntax import text
from pathway.languages import calls, interface
from pathway.languages.rust import syntax
from pathway.model.edit import InsertLine
from pathway.model.file import File
from pathway.model.need import Kind
from pathway.model.trail import Loss


@dataclass(frozen=True, kw_only=True)
class RustProgram(interface.Binary):
    sources: tuple[str, ...]  # the one with `main` first
    openssl_through: str = ""  # the dependency that links it against the system's OpenSSL
    left_out: File | None = None  # the source for which a stand-in was compiled

    def run(self, call: Call) -> Status:
        if self.left_out is not None:
            call.site.need_file(self.left_out.origin or "", self.left_out, self.built_at, "compiled")
        self._need_openssl(call)
        start = _Start(call, {origin: syntax.source_of(call.site.project.text(origin)) for origin in self.sources})
        return start.run(start.defined(self.sources[:1], "", "main"))

    def _need_openssl(self, call: Call) -> None:
        """Many packages pull the library in, so its lack is proven only where none was installed."""
        here, image = call.machine.system, call.machine.system.image
        package = image and image.name == "debian" and rules.load("rust")["openssl"]["lacking"].get(image.release)
        if not package or not self.openssl_through or here.supplied or here.may_have_anything:
            return
        if self.linkage and not system.may_have_libc(call, self.linkage.libc) and not call.tree.names("/usr/lib"):
            line = "RUN " + rules.load("packages/managers")["apt"]["install"].format(
                package=f"{package} ca-certificates"
            )
            defect = f"{call.program} loads libssl for {self.openssl_through}, and {here.reference} does not have it"
            edits = (InsertLine(here.installs_at, line),) if here.installs_at else ()
            call.site.broken("libssl", Kind.PROGRAM, Loss("libc-mismatch", here.origin, defect, f"add `{line}`", edits))


class _Start(calls.Start):
    def defined(self, origins: Iterable[str], owner: str, name: str) -> calls.Function | None:
        """Imports are not resolved, so a name counts only where the project defines it once."""
        found = []
        for origin in origins:
            source = self.sources[origin]
            if source.mentions(f"fn {name}(") and (not owner or source.mentions(f" {owner} {{")):
                for function in source.search(rf"fn {name}\("):
                    impl = source.around(function, "owners")
                    if re.match(rf"impl[^{{]* {owner} {{", text(impl)) if owner else impl is None:
                        found.append((origin, function))
        return found[0] if len(found) == 1 else None

    def function(self, origin: str, name: str) -> calls.Function | None:
        *path, last = name.split("::")
        if not re.fullmatch(r"[\w:]+", name):
            return None
        if path and path[-1][:1].isupper():
            return self.defined(self.sources, path[-1], last)
        found = self.defined(self.sources, "", last)
        if found and path and not found[0].endswith("lib.rs"):
            return found if path[-1] in (*found[0].removesuffix(".rs").split("/"), "crate") else None
        return found
