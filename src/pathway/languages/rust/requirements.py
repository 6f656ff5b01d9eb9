"""Checks a Rust build against the toolchain, the lock file and the system."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call
from pathway.languages.manifest import Table, is_in_project, nearest_path, need_input, table, tables, texts
from pathway.languages.rust.manifests import Crate, Dependency, Workspace
from pathway.model import paths
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.rules.image_names import Version, version_of

_TOOLCHAIN_FILES = ("rust-toolchain", "rust-toolchain.toml")


def with_chosen_toolchain(call: Call) -> Call:
    """rustup fetches the toolchain that the command, the environment or a file asks for, for this command alone."""
    found = (nearest_path(call, call.cwd, name) for name in _TOOLCHAIN_FILES)
    file = next((each for path in found if path and (each := call.tree.find(path)) and not each.lost), None)
    is_overridden = call.words[1][:1] == "+" or "RUSTUP_TOOLCHAIN" in call.env.variables
    if file is None and not is_overridden:
        return call
    text = call.site.project.text(file.origin) if file and file.origin and not is_overridden else ""
    channel = re.search(r"""(?m)^\s*(?:channel\s*=\s*["'])?(\d+\.\d+(?:\.\d+)?)["']?\s*(?:#.*)?$""", text)
    at = Location(file.origin or "", text.count("\n", 0, channel.start(1)) + 1) if file and channel else call.location
    is_used = system.has_program(call, "rustup") is not False
    chosen = system.Toolchain(version_of(channel[1]) if channel and is_used else (), at, at.path)
    here = replace(call.machine.system, toolchains={"rust": chosen})
    return replace(call, machine=replace(call.machine, system=here))


def lock_of(call: Call, workspace: Workspace) -> tuple[str, Table]:
    lock = Crate.optional(call, paths.child(workspace.root.folder, "Cargo.lock"))
    return (lock.origin, lock.data) if lock and not lock.edited else ("", {})


def need_toolchain(call: Call, workspace: Workspace, built: list[Crate]) -> None:
    facts, root, (lock_path, lock) = rules.load("rust"), workspace.root, lock_of(call, workspace)
    resolver = str((table(root.data, "workspace") or table(root.data, "package")).get("resolver"))
    asked = [
        (facts["lock_versions"].get(str(lock.get("version"))), Location(lock_path), "the format of Cargo.lock"),
        (facts["resolvers"].get(resolver), root.at("resolver"), f"resolver {resolver}"),
    ]
    for manifest in (each for each in workspace.members if not each.edited):
        edition, at = workspace.setting(manifest, "edition")
        asked.append((facts["editions"].get(edition), at, f"edition {edition}"))
    for manifest in built if "--ignore-rust-version" not in call.words else ():
        asked.append((*workspace.setting(manifest, "rust-version"), "rust-version"))
    if known := [(version_of(version), at, why) for version, at, why in asked if version]:
        system.need_toolchain(with_chosen_toolchain(call), "rust", *max(known))


def need_lock(call: Call, workspace: Workspace) -> None:
    """With --locked, cargo refuses to write the lock file."""
    root = workspace.root
    path = paths.child(root.folder, "Cargo.lock")
    need_input(call, path, root.in_project(path), call.location, "required by --locked")
    origin, lock = lock_of(call, workspace)
    locked = {str(each.get("name")): each for each in tables(lock.get("package")) if "source" not in each}
    for manifest in (each for each in workspace.members if lock and not each.edited and not root.edited):
        entry, (version, _) = locked.get(manifest.name, {}), workspace.setting(manifest, "version")
        listed = {name.split()[0] for name in texts(entry.get("dependencies")) if name.strip()}
        lacking = [each.name for each in workspace.dependencies(manifest) if each.name not in listed]
        if lacking or (version and entry.get("version") != version):
            subject = lacking[0] if lacking else f"{manifest.name} {version}"
            defect = f"{manifest.origin} has {subject}, and {origin} does not; --locked forbids updating it"
            loss = Loss("lock-file-behind", Location(origin), defect, "run `cargo check`, and commit Cargo.lock")
            call.site.broken(subject, Kind.RESOURCE, loss, fatal=True)


def _locked_version(lock: Table, name: str) -> Version | None:
    versions = (
        version_of(str(each.get("version"))) for each in tables(lock.get("package")) if each.get("name") == name
    )
    return min(versions, default=None)


def build_script_of(call: Call, manifest: Crate) -> str | None:
    """Its text; empty where there is one that is not the project's own."""
    named = table(manifest.data, "package").get("build", True)
    path = paths.resolve(manifest.folder, named if isinstance(named, str) else "build.rs")
    file = call.tree.find(path) if named else None
    if file is None:
        return None
    return call.site.project.text(file.origin) if file.origin and file.present else ""


def need_protoc(call: Call, workspace: Workspace, manifest: Crate, script: str) -> None:
    facts, code = rules.load("rust")["protoc"], re.sub(r"//.*", "", script)
    if not any(f"{crate}::" in code for crate in facts["run_by"]) or not re.search(r"\bcompile(_protos)?\(", code):
        return
    if re.search(r"\b(if|match|cfg)\b|PROTOC|protoc", code):
        return
    for written in re.findall(r'"([\w./-]+/[\w.-]+\.proto)"', code):
        path = paths.resolve(manifest.folder, written)
        if manifest.in_project(path) in call.site.project.modes:
            need_input(call, path, manifest.in_project(path), Location(manifest.origin), "compiled by build.rs")
    version = _locked_version(lock_of(call, workspace)[1], "prost-build")
    is_brought = any(each.name in facts["brought_by"] for each in workspace.dependencies(manifest))
    if version and version >= version_of(facts["bundled_before"]) and not is_brought and call.env.get("PROTOC").lost:
        system.need_program(call, "protoc", f"run by the build script of {manifest.name}")


def links_openssl(call: Call, workspace: Workspace, used: list[Dependency]) -> str:
    """The dependency that links the system's OpenSSL, if one surely does."""
    facts, (_, lock) = rules.load("rust")["openssl"], lock_of(call, workspace)
    if not _locked_version(lock, "openssl-sys") or _locked_version(lock, "openssl-src"):
        return ""
    if any("OPENSSL_" in name for name in call.env.variables):
        return ""
    for each in (each for each in used if each.kind == "dependencies"):
        before, version = facts["linked_by_default"].get(each.name), _locked_version(lock, each.name)
        has_defaults = each.spec.get("default-features", each.spec.get("default_features", True))
        if each.name in facts["linked_by"] or (before and has_defaults and version and version < version_of(before)):
            return each.name
    return ""


def need_query_data(call: Call, workspace: Workspace, manifest: Crate, origins: list[str]) -> None:
    """sqlx checks its queries as it compiles: against a database, or else against the data that the project keeps."""
    project, offline = call.site.project, call.env.get("SQLX_OFFLINE")
    texts = (text for text in map(project.text, origins) if "sqlx::query" in text)
    if not any(re.search(r"(?m)^[^/\n]*sqlx::query(_as|_scalar)?!", text) for text in texts):
        return
    has_database = not call.env.get("DATABASE_URL").lost or nearest_path(call, manifest.folder, ".env")
    if (has_database and offline.text not in ("true", "1")) or not call.env.get("SQLX_OFFLINE_DIR").lost:
        return
    places = [
        paths.child(home.folder, name) for home in (manifest, workspace.root) for name in (".sqlx", "sqlx-data.json")
    ]
    kept = [path for path in places if is_in_project(call, manifest.in_project(path))]
    if kept and not any(map(call.tree.has, kept)):
        need_input(call, kept[0], manifest.in_project(kept[0]), Location(manifest.origin), "read by sqlx")
