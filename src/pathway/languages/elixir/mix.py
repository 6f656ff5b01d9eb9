"""Follows `mix`: fetching dependencies, compiling, and building a release."""

from __future__ import annotations

import re

from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.elixir import release
from pathway.languages.elixir.release import Keyword
from pathway.languages.interface import Linkage
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.layers import Copied, Possible
from pathway.model.location import Location
from pathway.model.value import is_known

_COMPILING = ("compile", "release", "phx.server", "assets.deploy", "phx.digest")
_FOLLOWED = (*_COMPILING, "deps.get", "deps.compile", "assets.setup")


def mix(call: Call) -> Status:
    options = Options(call.argv[1:], "--only --path --version")
    task = next(iter(options.words), "")
    if task == "do":
        for command in re.split(r",\s| \+ ", " ".join(call.words[2:])):
            mix(call.running(["mix", *command.split()]))
        return None
    if task not in _FOLLOWED or (manifest := Manifest.required(call, "mix.exs")) is None or manifest.edited:
        return programs.unknown_program(call)
    given = call.env.get("MIX_ENV")
    environment = "dev" if given.lost else given.text
    stated = builds.parsed(call, manifest.origin, release.keywords)
    _need_project(call, manifest, stated, compiles=task in _COMPILING)
    compiled = _configuration(call, environment)
    release.evaluate(call, compiled, environment)
    for folder in ("deps", "priv", "assets", *([] if is_known(environment) else ["_build"])):
        call.machine.add(Possible(call.path(folder), f"mix at {call.location} may put it there"))
    call.machine.add(builds.Made(call.path("_build"), {}))
    at_start = [
        found.origin for name in ("runtime", "releases") if (found := Manifest.optional(call, f"config/{name}.exs"))
    ]
    if task == "phx.server":
        release.evaluate(call, at_start, environment)
        release.listen(call, [*compiled, *at_start], environment)
    elif task == "release":
        Manifest.expected(call, "config/runtime.exs")
        _release(call, options, manifest, environment, (tuple(compiled), tuple(at_start)))
    return None


def _value(stated: list[Keyword], key: str) -> Keyword | None:
    return next((item for item in stated if item.path in ((key,), ("do", key))), None)


def _is_dependency(call: Call, manifest: Manifest, item: Keyword) -> bool:
    """One with no other option, so that every environment has it."""
    return bool(re.search(r'\{:\w+, path: "[\w./-]+"\}', call.site.project.line(Location(manifest.origin, item.line))))


def _need_project(call: Call, manifest: Manifest, stated: list[Keyword], *, compiles: bool) -> None:
    wanted = _value(stated, "elixir")
    if wanted and compiles and wanted.text.startswith('"'):
        at = Location(manifest.origin, wanted.line)
        system.need_toolchain(call, "elixir", builds.oldest_allowed(wanted.text), at, "the project")
    for item in stated if compiles else ():
        if item.path[-1] == "path" and _is_dependency(call, manifest, item):
            files.require(call, item.text.strip('"'), "named as a dependency")
    for name in re.findall(r'(?m)^  @\w+ File\.read!\("([\w./-]+)"\)', manifest.text):
        files.require(call, name, "read by mix.exs")


def _configuration(call: Call, environment: str) -> list[str]:
    main = Manifest.optional(call, "config/config.exs")
    if main is None or main.edited:
        return []
    written = re.findall(r'(?m)^import_config[ (]"([^"\n]+)"', main.text)
    names = (re.sub(r"#\{(config_env|Mix\.env)(\(\))?\}", lambda _: environment, name) for name in written)
    imported = (Manifest.required(call, f"config/{name}") for name in names if not set(name) & set("#*"))
    return [main.origin, *(found.origin for found in imported if found and not found.edited)]


def _release_name(options: Options, stated: list[Keyword], text: str) -> str | None:
    listed, app = _value(stated, "releases"), _value(stated, "app")
    if options.words[1:]:
        return options.words[1]
    if listed is None:
        return app.text[1:] if app and re.fullmatch(r":\w+", app.text) else None
    names = [item.path[-1] for item in stated if item.path[:-1] == listed.path]
    # `releases: releases()` leaves them to a function.
    if body := re.search(rf"defp? {re.escape(listed.text.removesuffix('()'))}\b.*\n((?:   .*\n|\n)*)", text):
        names = [item.path[0] for item in release.keywords(body[1].encode()) if len(item.path) == 1]
    return names[0] if len(names) == 1 else None


def _release(
    call: Call, options: Options, manifest: Manifest, environment: str, config: tuple[tuple[str, ...], ...]
) -> None:
    stated = builds.parsed(call, manifest.origin, release.keywords)
    name = _release_name(options, stated, manifest.text)
    custom = {item.path[-1] for item in stated if item.path[-1] != "path" or not _is_dependency(call, manifest, item)}
    is_moved = custom & {"path", "build_path"} or any(
        key.startswith(("MIX_BUILD", "MIX_TARGET")) for key in call.env.variables
    )
    usual = f"{environment}/rel/{name}"
    folder = call.path(options.text("--path") or f"_build/{usual}")
    if name is None or is_moved or not is_known(folder):
        call.machine.add(Possible(folder if options.has("--path") else call.path("_build"), "mix may put it there"))
        programs.unknown_program(call)
        return
    builder, script = call.machine.system, Manifest.optional(call, "rel/env.sh.eex")
    linkage = Linkage(builder.libc, builder, "build it on the same system") if builder.libc else None
    product = release.Release(
        built_at=call.location,
        linkage=None if "include_erts" in custom else linkage,
        environment=environment,
        compiled=config[0],
        at_start=() if custom & {"runtime_config_path", "config_providers"} else config[1],
        start_script=script.text if script else "",
    )
    launcher = builds.made(call, product, "lib")
    if not options.has("--path"):
        listed, is_release = {f"{usual}/bin/{name}": launcher}, re.compile(r"\w+/rel/\w+").fullmatch
        call.machine.add(builds.Made(call.path("_build"), listed, lambda rest: usual if is_release(rest) else ""))
    if call.find("rel/overlays"):
        call.machine.add(Copied(call.tree, call.path("rel/overlays"), folder, None))
    meant = "" if custom & {"overlays", "steps"} else f"bin/{name}"
    made = builds.Made(folder, {f"bin/{name}": launcher}, lambda rest: meant if paths.parent(rest) == "bin" else "")
    call.machine.add(made)
