"""Follows Bundler: checks an install, and runs a program from the bundle."""

from __future__ import annotations

import re

from pathway import rules
from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.manifest import Manifest
from pathway.languages.ruby import interpreter
from pathway.languages.ruby.interpreter import Directive
from pathway.model import paths
from pathway.model.file import File
from pathway.model.layers import Output, Put
from pathway.model.location import Location
from pathway.model.trail import Hop, Stage
from pathway.model.value import Value, is_known

_VALUED = "-j --jobs --retry --path --without --with --gemfile"
_CONFIG = "/root/.bundle/config"
_GEM_HOME = "/usr/local/bundle"


def bundle(call: Call) -> Status:
    options = Options(call.argv[1:], _VALUED, stop_at_operand=True)
    verb = next(iter(options.words), "install")
    if options.has("-v", "--version"):
        return programs.prints_only(call)
    if verb == "exec" and options.words[1:]:
        if gemfile := _gemfile(call, options):
            _need_ruby(call, gemfile)
        system.supply(call, options.words[1:2])
        return programs.run(call.running(options.operands[1:]))
    if verb == "config":
        return _configure(call, [word for word in options.words[1:] if word != "set" and not word.startswith("--")])
    if verb in ("lock", "update", "add", "remove"):
        builds.edit(call, "Gemfile.lock")
    if verb != "install":
        return programs.unknown_program(call)
    return _install(call, Options(call.argv[1:], _VALUED))


def _configure(call: Call, words: list[str]) -> Status:
    before = call.tree.find(_CONFIG)
    if len(words) > 1:
        name, text = (words[1], "") if words[0] == "unset" else words[:2]
        lines = f'{before.written.text if before and before.written else ""}BUNDLE_{name.upper()}: "{text}"\n'
        call.machine.add(Put(_CONFIG, File(written=Value(lines))))
    return None


def _setting(call: Call, name: str) -> str:
    written, own = call.tree.find(_CONFIG), Manifest.optional(call, ".bundle/config")
    text = (own.text if own else "") + (written.written.text if written and written.written else "")
    found = re.findall(rf"""(?m)^BUNDLE_{name}: ["']?([^"'\n]*)""", text)
    variable = call.env.get(f"BUNDLE_{name}")
    return found[-1] if found else variable.text if variable.present else ""


def _gemfile(call: Call, options: Options) -> Manifest | None:
    if named := options.text("--gemfile") or _setting(call, "GEMFILE"):
        return Manifest.required(call, named)
    found = Manifest.nearest(call, call.cwd, "Gemfile") or Manifest.nearest(call, call.cwd, "gems.rb")
    return found or Manifest.required(call, "Gemfile")


def _directives(call: Call, gemfile: Manifest) -> list[Directive]:
    return [] if gemfile.edited else builds.parsed(call, gemfile.origin, interpreter.directives)


def _need_ruby(call: Call, gemfile: Manifest) -> None:
    for item in _directives(call, gemfile):
        if item.method != "ruby" or not item.is_certain:
            continue
        wanted, at = item.first, Location(gemfile.origin, item.line)
        named = re.match(r"""(?:file:\s*|File\.read\()["']([\w./-]+)["']""", item.arguments)
        if named and (pin := Manifest.required(call, paths.child(gemfile.folder, named[1]))) and not pin.edited:
            found = re.search(r"(?m)^(?:ruby[ -])?(\d[\d.]*)\s*$", pin.text)
            wanted, at = found[1] if found else "", pin.at(0)
        if re.fullmatch(r"\d+\.\d+\.\d+", wanted) and "engine" not in item.arguments:
            builds.need_exactly(call, "ruby", builds.version_in(wanted), at, "the Gemfile")
        else:
            system.need_toolchain(call, "ruby", builds.oldest_allowed(wanted), at, "the Gemfile")


def _install(call: Call, options: Options) -> Status:
    gemfile = _gemfile(call, options)
    if gemfile is None:
        return programs.unknown_program(call)
    _need_ruby(call, gemfile)
    is_deployment = options.has("--deployment") or _setting(call, "DEPLOYMENT") in ("1", "true")
    is_frozen = is_deployment or options.has("--frozen") or _setting(call, "FROZEN") in ("1", "true")
    lock_path = gemfile.path.removesuffix(".rb") + (".locked" if gemfile.path.endswith(".rb") else ".lock")
    lock = (Manifest.required if is_deployment else Manifest.optional)(call, lock_path)
    gems = [item for item in _directives(call, gemfile) if item.method == "gem" and item.is_certain and item.first]
    for gem in gems:
        local = re.search(r"""path(?::|\s*=>)\s*["']([\w./-]+)["']""", gem.arguments)
        if local and "group" not in gem.arguments:
            files.require(call, paths.resolve(gemfile.folder, local[1]), "named by the Gemfile", local[1])
    folder = call.path(
        options.text("--path") or _setting(call, "PATH") or ("vendor/bundle" if is_deployment else _GEM_HOME)
    )
    if lock and not lock.edited:
        _need_locked_ruby(call, lock)
        if is_frozen:
            _check_lock(call, lock, gems)
        if call.tree.find(folder) is None:
            _need_compiler(call, lock, gems)
    for place in {folder, _GEM_HOME} if is_known(folder) else {_GEM_HOME}:
        call.machine.add(Output(place, Hop(Stage.BUNDLER, call.location, "installed by bundle")))
    if lock is None:
        call.machine.add(Put(lock_path, builds.made(call)))
    elif not is_frozen and any(gem.first not in _section(lock, "DEPENDENCIES") for gem in gems):
        builds.edit(call, lock_path)
    system.may_supply(call)
    return None


def _need_locked_ruby(call: Call, lock: Manifest) -> None:
    for gem, floors in rules.load("languages/ruby")["oldest_ruby"].items():
        if found := re.search(rf"(?m)^    {gem} \(([\d.]+)", lock.text):
            reached = (
                ruby for since, ruby in floors.items() if builds.version_in(since) <= builds.version_in(found[1])
            )
            oldest = max(map(builds.version_in, reached), default=())
            system.need_toolchain(call, "ruby", oldest, lock.at(found.start()), f"{gem} {found[1]}")


def _section(lock: Manifest, title: str) -> list[str]:
    found = re.search(rf"(?m)^{title}\r?\n((?:  .*\n?)*)", lock.text)
    return re.findall(r"(?m)^  ([\w.-]+)", found[1]) if found else []


def _check_lock(call: Call, lock: Manifest, gems: list[Directive]) -> None:
    locked, platforms = _section(lock, "DEPENDENCIES"), _section(lock, "PLATFORMS")
    if lacking := next((gem.first for gem in gems if gem.first not in locked and "platform" not in gem.arguments), ""):
        builds.out_of_step(
            call, lock, lacking, f"the bundle is frozen, and {lock.origin} lacks {lacking}", "bundle install"
        )
    if call.site.in_image and platforms and all(re.search("darwin|mingw|mswin", name) for name in platforms):
        defect = f"the bundle is frozen, and {lock.origin} is only for {', '.join(platforms)}"
        builds.out_of_step(call, lock, "PLATFORMS", defect, "bundle lock --add-platform x86_64-linux aarch64-linux")


def _need_compiler(call: Call, lock: Manifest, gems: list[Directive]) -> None:
    """For a gem that every group installs, and that the lock has only as source."""
    native = rules.load("languages/ruby")["native_gems"].split()
    for gem in gems:
        if gem.first in native and not re.search("group|platform|install_if", gem.arguments):
            if not re.search(rf"(?m)^    {gem.first} \([^)]*linux", lock.text):
                for name in ("make", "gcc"):
                    system.need_program(call, name, f"needed to compile the gem {gem.first}")
            return
