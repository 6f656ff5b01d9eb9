"""Follows `php`: a script, the built-in server, and Laravel's artisan."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.formats import syntax
from pathway.formats.source import Import, Module, Read
from pathway.languages import builds, interface, servers
from pathway.languages.manifest import Manifest
from pathway.languages.php import composer
from pathway.languages.reading.source import Source
from pathway.model import paths
from pathway.model.layers import Possible
from pathway.model.location import Location
from pathway.model.need import Demand

_REQUIRE = re.compile(r"""require(?:_once)?[\s(]*(?:__DIR__|(dirname\(__DIR__\)))\s*\.\s*["']/([\w./-]+)["'][\s)]*""")


def php(call: Call) -> Status:
    options = Options(call.argv[1:], "-d -r -c -S -t -f", stop_at_operand=True)
    script = options.text("-f") or next(iter(options.words), "")
    if options.has("-S"):
        if options.has("-t"):
            files.require(call, options.text("-t"), "served by php")
        return servers.serve(call)
    if options.has("-r") or not script:
        return programs.unknown_program(call)
    if paths.name(script) in ("composer", "composer.phar"):
        return composer.composer(call.running(["composer", *options.operands[1:]]))
    if not script.endswith((".php", "artisan", "bin/console")) or not (
        found := files.require(call, script, "run by php")
    ):
        return programs.unknown_program(call)
    loaded = _load(call, found.path)
    if paths.name(script) == "artisan":
        return _artisan(replace(call.running(["artisan", *options.operands[1:]]), cwd=paths.parent(found.path)), loaded)
    interface.judge(call, loaded)
    return programs.unknown_program(call)


def _load(call: Call, entry: str) -> list[interface.Loaded]:
    pending, loaded = [entry], {}
    while pending:
        path = pending.pop()
        if path in loaded or (source := Manifest.optional(call, path)) is None or source.edited:
            continue
        loaded[path] = interface.Loaded(source.origin, builds.module(call, source.origin, "php"), True)
        for item in builds.parsed(call, source.origin, _requires):
            inner = replace(call, location=Location(source.origin, item.line))
            found = files.require(inner, paths.resolve(source.folder, item.specifier), "required", item.specifier)
            if found and isinstance(found.file.product, composer.Autoloader):
                builds.start(call, found.file)
            pending += [found.path] if found else []
    return list(loaded.values())


def _artisan(call: Call, loaded: list[interface.Loaded]) -> Status:
    command = next(iter(Options(call.argv[1:]).words), "")
    if command == "key:generate":
        builds.edit(call, ".env")
    loaded += builds.modules(call, builds.sources(call.tree, call.path("config"), ".php"), "php")
    if command == "serve":
        loaded += _application_key(call)
    interface.judge(call, loaded, [".env", f".env.{call.env.get('APP_ENV').text}"])
    if command == "serve":
        return servers.serve(call)
    for folder in ("bootstrap/cache", "storage", "public"):
        call.machine.add(Possible(call.path(folder), f"artisan at {call.location} may put it there"))
    is_finite = re.fullmatch(r"(config|route|view|event|cache|key|storage|package):\w+|migrate|optimize", command)
    return None if is_finite else programs.unknown_program(call)


def _application_key(call: Call) -> list[interface.Loaded]:
    """Every web route encrypts its cookies with APP_KEY."""
    config, routes = Manifest.optional(call, "config/app.php"), Manifest.optional(call, "routes/web.php")
    found = re.search(r"""env\(["']APP_KEY["']\)""", config.text) if config else None
    if not (config and found and routes and "Route::" in routes.text):
        return []
    read = Read("APP_KEY", config.at(found.start()).line, Demand.REQUIRED, eager=True)
    return [interface.Loaded(config.origin, Module((read,)), True)]


def _requires(code: bytes) -> list[Import]:
    """The files that every run requires, with paths from the file's own folder."""
    source, found = Source(code, "php"), []
    for word in source.search("require(?:_once)?"):
        if (match := _REQUIRE.fullmatch(syntax.text(word.parent))) and source.runs(word):
            found.append(Import(f"../{match[2]}" if match[1] else match[2], syntax.line(word)))
    return found
