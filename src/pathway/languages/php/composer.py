"""Follows Composer, and checks what an install needs of the project and the platform."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds, interface
from pathway.languages.interface import Runtime
from pathway.languages.manifest import Manifest, parse_json, table, tables, texts
from pathway.languages.php import extensions

_PLATFORM = re.compile(r"php(-\w+)?|(ext|lib)-.+|composer(-[\w-]+)?")


@dataclass(frozen=True, kw_only=True)
class Autoloader(interface.Binary):
    """It holds the PHP that loads it against what the packages need."""

    def run(self, call: Call) -> Status:
        return None


def composer(call: Call) -> Status:
    options = Options(call.argv[1:], "-d --working-dir --ignore-platform-req")
    if options.words[:1] in (["update"], ["require"], ["remove"]) or "platform" in " ".join(options.words):
        builds.edit(call, "composer.json", "composer.lock")
    if options.words[:1] not in (["install"], ["i"], ["dump-autoload"], ["dumpautoload"]):
        return programs.unknown_program(call)
    call.cwd = call.path(options.text("-d", "--working-dir") or ".")
    named = call.env.get("COMPOSER")
    manifest = Manifest.required(call, named.text if named.present else "composer.json")
    if manifest is None or manifest.edited:
        return programs.unknown_program(call)
    root = call.site.project.parsed(manifest.origin, parse_json)
    runtime = _check_requirements(call, options, manifest, root) if options.words[0][0] == "i" else None
    vendor = call.path(str(table(root, "config").get("vendor-dir", "vendor")))
    autoloader = builds.made(call, Autoloader(built_at=call.location, runtime=runtime))
    call.machine.add(builds.Made(vendor, {"autoload.php": autoloader}))
    if not options.has("--no-autoloader"):
        for path in texts(table(root, "autoload").get("classmap")):
            if "*" not in path:
                files.require(call, path.rstrip("/"), "scanned for classes")
    if not options.has("--no-scripts", "--no-autoloader"):
        hook = table(root, "scripts").get("post-autoload-dump")
        for script in [hook] if isinstance(hook, str) else texts(hook):
            if script.startswith(("@php artisan", "php artisan")):
                files.require(call, "artisan", "run by a script of Composer's")
    # Plugins and scripts put files anywhere.
    call.may_write("composer", hints=lambda: manifest.text)
    system.may_supply(call)
    return None


def _check_requirements(call: Call, options: Options, manifest: Manifest, root: dict[str, Any]) -> Runtime | None:
    """Returns the oldest PHP that the autoloader will accept."""
    with_dev = not options.has("--no-dev") and not call.env.get("COMPOSER_NO_DEV").present
    required = table(root, "require") | (table(root, "require-dev") if with_dev else {})
    lock = Manifest.optional(call, manifest.path.removesuffix(".json") + ".lock")
    asks, provided = [(manifest, required)], {*table(root, "replace"), *table(root, "provide")}
    if lock and not lock.edited:
        locked = call.site.project.parsed(lock.origin, parse_json)
        packages = [*tables(locked.get("packages")), *(tables(locked.get("packages-dev")) if with_dev else ())]
        asks += [(lock, table(package, "require")) for package in packages]
        provided |= {name for package in packages for key in ("replace", "provide") for name in table(package, key)}
        has = {name.lower() for name in (*provided, *(str(table(package).get("name")) for package in packages))}
        if lacking := next(
            (name for name in required if name.lower() not in has and not _PLATFORM.fullmatch(name)), ""
        ):
            builds.out_of_step(call, lock, lacking, f"{lock.origin} lacks {lacking}", f"composer update {lacking}")
    ignored = [text.rstrip("+*") for text in options.texts("--ignore-platform-req")]
    if options.has("--ignore-platform-reqs") or any(name.startswith("COMPOSER_IGNORE") for name in call.env.variables):
        return None
    excused = (*ignored, *table(root, "config", "platform"), *provided)
    wanted = {name: source for source, asked in reversed(asks) for name in asked if not name.startswith(excused)}
    for name, source in wanted.items():
        if name.startswith("ext-"):
            extensions.need(call, name[4:].lower(), source.at(f'"{name}"'))
    if "php" not in wanted:
        return None
    source, asked = max(asks, key=lambda ask: builds.oldest_allowed(str(ask[1].get("php", ""))))
    constraint = str(asked.get("php", ""))
    at = source.at(f'"php": "{constraint}"')
    runtime = Runtime("php", builds.oldest_allowed(constraint), at, "a requirement")
    system.need_toolchain(call, *runtime)
    return runtime if not with_dev and table(root, "config").get("platform-check") is not False else None
