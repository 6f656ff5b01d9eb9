"""Follows supervisord, s6, runit and the runners of a Procfile to the programs that they start."""

from __future__ import annotations

import configparser
import re
import shlex
from dataclasses import replace

from pathway import rules
from pathway.engine import envfile, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.shell.interpreter import run_script
from pathway.formats.dotenv import Dialect
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.need import Demand
from pathway.model.trail import Hop, Stage
from pathway.model.value import Value, hole, unknown

_EXPANSION = re.compile(r"%\((\w+)\)\d*[sd]")
_S6_SERVICES = "/etc/s6-overlay/s6-rc.d"


def _not_followed(call: Call, at: Location, name: str, why: str) -> None:
    call.site.step(at, name, why)
    call.leave_gap(Affects.PORTS)


def _ini(call: Call, file: Manifest) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=(";", "#"))
    try:
        parser.read_string(file.text)
    except configparser.Error:
        _not_followed(call, file.at(0), call.program, "its configuration cannot be read as an INI file")
        parser.clear()
    return parser


def supervisord(call: Call) -> Status:
    named = Options(call.argv[1:], "-c --configuration").text("-c", "--configuration")
    usual = (Manifest.optional(call, path) for path in rules.load("supervisors")["supervisord"])
    main = Manifest.required(call, named) if named else next(filter(None, usual), None)
    if not call.site.running:
        return programs.unknown_program(call)
    if main is not None:
        included = _ini(call, main).get("include", "files", fallback="").replace("%(here)s", ".").split()
        patterns = [paths.resolve(main.folder, pattern) for pattern in included]
    else:
        patterns = rules.load("supervisors")["included_by_packages"]
        programs.unknown_program(call)
    for path in dict.fromkeys(
        [*([main.path] if main else []), *(p for each in patterns for p in call.tree.glob(each))]
    ):
        file = main if main and path == main.path else Manifest.optional(call, path)
        if file is None or file.edited:
            _not_followed(call, call.location, paths.name(path), "a step writes this part of the configuration")
        else:
            _start_programs(call, file, main)
    return None


def _start_programs(call: Call, file: Manifest, main: Manifest | None) -> None:
    parser = _ini(call, file)
    shared = _ini(call, main).get("supervisord", "environment", fallback="") if main else ""
    call.leave_gap(Affects.PORTS, parser.has_section("inet_http_server"))
    for title in parser.sections():
        section, start = parser[title], file.text.find(f"[{title}]")
        if not title.startswith(("program:", "fcgi-program:")) or "command" not in section:
            continue
        at = file.at(file.text.find("\ncommand", start) + 1)
        inner = replace(call, location=at)
        starts = section.get("autostart", "true").lower()
        if starts in ("false", "no", "off", "0"):
            _not_followed(call, at, title, "it is started only on request")
            continue
        inner.site = call.site.unless("a variable decides whether it is started", "%" in starts)
        try:
            words = [_expanded(inner, word, file) for word in shlex.split(section["command"])]
        except ValueError:
            _not_followed(call, at, title, "its command has an unclosed quote")
            continue
        given = re.findall(r"""(\w+)=("[^"]*"|'[^']*'|[^,\s]*)""", f"{shared},{section.get('environment', '')}")
        for name, text in given:
            value = Value(_expanded(inner, text.strip("\"'"), file), (Hop(Stage.ORIGIN, at, f"set as {name}"),))
            inner.env = inner.env.set({name: value})
        inner.cwd = call.path(_expanded(inner, section.get("directory", "."), file))
        programs.run(inner.running(words))


def _expanded(call: Call, text: str, file: Manifest) -> str:
    """supervisord does not start if a variable that its configuration names is not set."""

    def replacement(found: re.Match[str]) -> str:
        if not found[1].startswith("ENV_"):
            return file.folder if found[1] == "here" else hole(found[1])
        name = found[1].removeprefix("ENV_")
        value = call.env.get(name)
        call.site.need_variable(name, value, file.at(found[0]), Demand.REQUIRED, "read by supervisord")
        return value.text if value.present else hole(name)

    return _EXPANSION.sub(replacement, text)


def s6_overlay(call: Call) -> Status:
    if call.words[0] != "/init" or not call.site.running:
        return programs.unknown_program(call)
    _not_followed(call, call.location, "s6-overlay", "the base image or a download may bring services of its own")
    enabled = [paths.name(path) for path in call.tree.glob(f"{_S6_SERVICES}/user/contents.d/*") if call.tree.has(path)]
    for name in enabled:
        needed = map(paths.name, call.tree.glob(f"{_S6_SERVICES}/{name}/dependencies.d/*"))
        enabled += [other for other in needed if other not in enabled]
    scripts = [*call.tree.glob("/etc/cont-init.d/*"), *call.tree.glob("/etc/services.d/*/run")]
    for folder in (f"{_S6_SERVICES}/{name}" for name in enabled):
        scripts += [path for path in (f"{folder}/run", f"{folder}/up") if call.tree.has(path)][:1]
    files = (Manifest.optional(call, path) for path in scripts)
    if any("container_environment" in file.text for file in files if file):
        call = replace(call, env=call.env.doubted("one of s6's scripts sets variables for the others"))
    _run_scripts(call, scripts)
    return programs.run(call.running(call.argv[1:]))


def service_folders(call: Call) -> Status:
    """s6-svscan and runsvdir start the `run` script of each folder in theirs."""
    folder = call.path(next(iter(Options(call.argv[1:], "-t -c -d").words), "."))
    scripts = call.tree.glob(f"{folder}/*/run")
    if not scripts or not call.site.running:
        return programs.unknown_program(call)
    for path in scripts:
        _run_scripts(replace(call, cwd=paths.parent(path)), [path])
    return None


def _run_scripts(call: Call, scripts: list[str]) -> None:
    for path in filter(call.tree.has, scripts):
        file = Manifest.optional(call, path)
        if file and re.match(r"#!.*\b(ba|a|da)?sh\b", file.text):
            programs.run(call.running(["sh", path]))
        else:
            at = file.at(0) if file else call.location
            _not_followed(
                call, at, paths.name(paths.parent(path)), "its script is not one of the project's shell scripts"
            )


def procfile_runner(call: Call) -> Status:
    options = Options(call.argv[1:], "-f --procfile -e --env -d --app-root --root -p --port -c -m --formation")
    if (
        options.words[:1] not in (["start"], ["s"])
        or options.has("-d", "--app-root", "--root")
        or not call.site.running
    ):
        return programs.unknown_program(call)
    file = Manifest.required(call, options.text("-f", "--procfile") or "Procfile")
    if file is None or file.edited:
        return programs.unknown_program(call)
    named = map(call.path, (options.text("-e", "--env") or ".env").split(","))
    env = envfile.beneath(call.env, envfile.load(call.site.project, call.tree, named, Dialect.DOTENV, call.env.get))
    site = call.site.unless("its formation may leave this process out", options.has("-c", "-m", "--formation"))
    inner = replace(call.running([]), site=site, env=env.set({"PORT": unknown("PORT")}))
    for process in re.finditer(r"(?m)^([\w-]+):[ \t]*(\S.*?)\s*$", file.text):
        if not options.words[1:] or process[1] in options.words[1:]:
            run_script(replace(inner, location=file.at(process.start())), process[2])
    return None
