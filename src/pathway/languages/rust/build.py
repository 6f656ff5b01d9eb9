"""Works out what one `cargo build` compiles, and where it leaves the programs."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call, Options
from pathway.engine.witness import Ran
from pathway.languages.interface import Linkage
from pathway.languages.manifest import Table, nearest_path, parse_toml, table, texts
from pathway.languages.rust import requirements, targets
from pathway.languages.rust.manifests import Crate, Dependency, Workspace
from pathway.languages.rust.program import RustProgram
from pathway.languages.rust.targets import Target
from pathway.model import paths
from pathway.model.file import FOLDER, File
from pathway.model.layers import Possible, Put
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import hole, is_known
from pathway.rules.images import Libc


class Build:
    def __init__(
        self, call: Call, options: Options, workspace: Workspace, *, is_install: bool, links_itself: bool
    ) -> None:
        self.call, self.options, self.workspace = call, options, workspace
        self.is_install, self.links_itself = is_install, links_itself
        self.config = self._config()
        self.triple = self._setting("--target", "CARGO_BUILD_TARGET", "target")
        self.libraries: dict[Crate, list[str]] = {}

    def run(self) -> dict[str, File] | None:
        """The programs by name. None where the files do not show what is built."""
        call, options, selected = self.call, self.options, self._selected()
        is_moved = options.has("--config", "--artifact-dir", "--out-dir") or len(options.texts("--target")) > 1
        if selected is None or is_moved:
            return None
        wanted = options.texts("--bin")
        crates = {manifest: targets.programs_of(call, manifest) for manifest in selected}
        self._need_named(wanted, [target.name for found in crates.values() for target in found])
        made: dict[str, File] = {}
        built: list[Crate] = []
        for manifest, found in crates.items():
            found = [each for each in found if each.name in wanted or not (wanted or options.has("--lib"))]
            if found or not wanted:
                closure = self._closure(manifest)
                built += closure
                made |= self._programs(manifest, found, closure)
        requirements.need_toolchain(call, self.workspace, built)
        self._write(made, selected)
        return made

    def _config(self) -> Table:
        found = (nearest_path(self.call, self.call.cwd, name) for name in (".cargo/config.toml", ".cargo/config"))
        file = next((self.call.tree.find(path) for path in found if path and self.call.tree.has(path)), None)
        if file is not None and file.origin is None:
            text = file.written.text if file.written else "target ="
            return {"env": {}, "build": {"target": hole("target")} if re.search(r"target(-dir)? *=", text) else {}}
        return self.call.site.project.parsed(file.origin, parse_toml) if file and file.origin else {}

    def _setting(self, flag: str, variable: str, key: str) -> str:
        value = self.call.env.get(variable)
        from_environment = value.text if value.present else ""
        return self.options.text(flag) or from_environment or str(table(self.config, "build").get(key, ""))

    def _selected(self) -> list[Crate] | None:
        workspace, named = self.workspace, self.options.texts("-p", "--package")
        if not all(map(is_known, (*named, *self.options.texts("--bin")))) or None in workspace.by_folder.values():
            return None
        members = [each for each in workspace.members if each.name not in self.options.texts("--exclude")]
        if named:
            chosen = [each for each in members if each.name in named]
            return chosen if len(chosen) == len(set(named)) else None
        defaults = texts(table(workspace.root.data, "workspace").get("default-members"))
        if self.options.has("--workspace", "--all"):
            return members
        if workspace.current is workspace.root and defaults and not self.is_install:
            folders = [
                each for name in defaults for each in self.call.tree.glob(paths.resolve(workspace.root.folder, name))
            ]
            return [each for each in members if each.folder in folders]
        return [workspace.current] if workspace.current.name else members

    def _need_named(self, wanted: list[str], known: list[str]) -> None:
        for name in (name for name in wanted if name not in known and "*" not in name):
            defect = f"there is no program named {name} to build (there is: {', '.join(known) or 'none'})"
            loss = Loss("file-missing", self.call.location, defect, "name one that the manifest has")
            site = self.call.site.unless("a command edits the manifest", self.workspace.current.edited)
            site.broken(name, Kind.RESOURCE, loss, fatal=True)

    def _closure(self, top: Crate) -> dict[Crate, list[Dependency]]:
        """The project's own packages that it is surely built from, each with its dependencies."""
        asked = re.split(r"[ ,]+", ",".join(self.options.texts("-F", "--features")))
        asked += list(table(top.data, "features")) if self.options.has("--all-features") else []
        if not self.options.has("--no-default-features"):
            asked.append("default")
        pending, found = [(top, asked)], {}
        for manifest, features in pending:
            if manifest not in found:
                found[manifest] = self.workspace.used_by(manifest, features)
                for each in found[manifest]:
                    defaults = ["default"] if each.spec.get("default-features", True) else []
                    if own := self.workspace.by_folder.get(each.folder):
                        pending.append((own, [*texts(each.spec.get("features")), *defaults]))
        return found

    def _library(self, manifest: Crate, *, is_needed: bool) -> list[str]:
        call = self.call
        if manifest not in self.libraries:
            script = requirements.build_script_of(call, manifest)
            requirements.need_protoc(call, self.workspace, manifest, script or "")
            library = targets.library_of(call, manifest)
            is_built = library and (is_needed or library.is_declared or call.tree.has(library.root))
            self.libraries[manifest] = self._compile(manifest, library) if library and is_built else []
        return self.libraries[manifest]

    def _compile(self, manifest: Crate, target: Target) -> list[str]:
        has_script, call = requirements.build_script_of(self.call, manifest) is not None, self.call.copy()
        if has_script:
            call.machine = replace(call.machine)
            call.machine.add(Ran(call.site.project, call.tree, "the build script", built_in=manifest.folder))
        origins = targets.compile_crate(call, manifest, target, sets_variables=has_script or "env" in self.config)
        requirements.need_query_data(self.call, self.workspace, manifest, origins)
        return origins

    def _programs(
        self, manifest: Crate, found: list[Target], closure: dict[Crate, list[Dependency]]
    ) -> dict[str, File]:
        call, made, named = self.call, {}, self.options.texts("--bin")
        arrived = [each for each in found if each.is_declared or each.name in named or call.tree.has(each.root)]
        sources = {each.name: self._compile(manifest, each) for each in arrived if not each.needs_features or named}
        library = targets.library_of(call, manifest)
        own = (call.site.project.text(origin) for origins in sources.values() for origin in origins)
        is_used = library is not None and any(f"use {library.name}::" in text for text in own)
        shared = [path for each in closure for path in self._library(each, is_needed=is_used or each is not manifest)]
        crate = requirements.links_openssl(call, self.workspace, [each for used in closure.values() for each in used])
        if crate and not self.triple:
            system.need_program(call, "pkg-config", f"needed to find OpenSSL for {crate}")
        hop = Hop(Stage.BUNDLER, call.location, "built by cargo")
        for target in found:
            root = call.tree.find(target.root)
            # A program whose source was left behind is not built, and is missed only where it is used.
            trail = root.trail if root and root.lost and target not in arrived else ()
            if root is not None or target in arrived:
                product = self._product(sources.get(target.name, []), shared, crate)
                product = replace(product, left_out=targets.hidden_by_stub(call, manifest, target))
                made[target.name] = File(executable=True, trail=(*trail, hop), product=product)
        return made

    def _product(self, own: list[str], shared: list[str], openssl: str) -> RustProgram:
        call, here = self.call, self.call.machine.system
        is_sure = is_known(self.triple) and not call.site.unsure
        architecture = rules.load("rust")["architectures"].get(self.triple.partition("-")[0], "")
        flags = [value.text for name, value in call.env.variables.items() if "RUSTFLAGS" in name]
        may_be_static = "crt-static" in str([*flags, self.config, call.words]) or not all(map(is_known, flags))
        is_gnu = self.triple.endswith("linux-gnu") or (not self.triple and here.libc is Libc.GLIBC)
        is_dynamic = is_sure and is_gnu and not may_be_static
        return RustProgram(
            built_at=call.location,
            architecture="" if not is_sure else architecture if self.triple else here.architecture,
            linkage=Linkage(Libc.GLIBC, here, "build it for a musl target", self.links_itself) if is_dynamic else None,
            sources=(*own, *shared) if own else (),
            openssl_through=openssl if is_dynamic and own else "",
        )

    def _write(self, made: dict[str, File], selected: list[Crate]) -> None:
        call, options = self.call, self.options
        named = self._setting("--target-dir", "CARGO_TARGET_DIR", "target-dir")
        top = call.path(named) if named else paths.child(self.workspace.root.folder, "target")
        is_release = options.has("--release", "-r") or (self.is_install and not options.has("--debug"))
        profile = options.text("--profile") or ("release" if is_release else "dev")
        triple = re.sub(r"\.\d+\.\d+$", "", self.triple)
        folder = paths.child(paths.child(top, triple), "debug" if profile in ("dev", "test") else profile)
        reason = f"cargo at {call.location} may build it"
        has_unknown_flags = any(not is_known(word[:1]) for word in call.words)
        if not is_known(folder) or (triple and "linux" not in triple) or has_unknown_flags:
            call.machine.add(Possible(next(up for up in paths.ancestors(top) if is_known(up)), reason))
            return
        call.machine.add(Put(folder, FOLDER))
        libraries = filter(None, (targets.library_of(call, manifest) for manifest in selected))
        others = [f"lib{each.name}.{ending}" for each in libraries for ending in ("so", "a", "rlib")]
        for name in ("deps", "build", "examples", "incremental", ".fingerprint", *others):
            call.machine.add(Possible(paths.child(folder, name), reason))
        for name, file in made.items():
            call.machine.add(Put(paths.child(folder, name), file))
