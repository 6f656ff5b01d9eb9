"""Follows a bundler's command: picks its profile, checks the reads, and adds its output to the tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pathway.engine import programs
from pathway.engine.call import Call, Status
from pathway.engine.products import Bundle, Invocation, Listener
from pathway.formats.source import REFUSES_EMPTY
from pathway.languages import servers
from pathway.languages.javascript import runtime
from pathway.languages.javascript.bundler.inlining import Inlining
from pathway.languages.javascript.bundler.settings import Settings
from pathway.languages.javascript.bundler.sources import Sources
from pathway.languages.javascript.bundler.supply import Supply
from pathway.languages.javascript.node import load_configuration
from pathway.languages.javascript.packages.manifest import nearest_package
from pathway.languages.javascript.packages.workstation import installation
from pathway.languages.javascript.serving import serve_bundle
from pathway.languages.javascript.syntax.config import UNKNOWN, Config
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.file import FOLDER, File
from pathway.model.layers import Output, Put, Unknown
from pathway.model.location import AT_CONSUMER, Location
from pathway.model.need import Artifact, Demand, Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Layer
from pathway.model.value import Value, is_known, unknown
from pathway.rules import names
from pathway.rules.bundlers import Profile, profiles

_USUAL_OUTPUTS = ("dist", "build", "out")


class Misplaced(Layer):
    """A place where people expect a build's output, and where this build writes nothing."""

    def __init__(self, folder: str, file: File, *, overrules: bool = False) -> None:
        self.root, self.file, self.overrules = folder, file, overrules

    def hides(self, path: str) -> bool:
        return self.overrules and paths.below(self.root, path) is not None

    def stray(self, path: str) -> File | None:
        return self.file if paths.below(self.root, path) is not None else None


def _matches(call: Call, lines: Sequence[str]) -> int:
    """How many words of the call one of the profile's commands accounts for."""
    words = [call.program, *call.words[1:]]
    for line in sorted(lines, key=len, reverse=True):
        own = line.split()
        following = words[len(own)] if words[len(own) :] else "-"
        if words[: len(own)] == own and (len(own) > 1 or not following.isalpha()):
            return len(own)
    return 0


def bundler(call: Call) -> Status:
    package = nearest_package(call.site.project, call.tree, call.cwd) if is_known(call.cwd) else None
    for profile in profiles() if package else ():
        wanted = profile.when_dependency
        if package is None or (wanted and package.dependencies.keys().isdisjoint(wanted)):
            continue
        if own_words := _matches(call, profile.build):
            return _build(Settings(_own_artifact(call, package.origin), profile, package, own_words, developing=False))
        if (own_words := _matches(call, profile.develop)) and call.site.running:
            return _develop(Settings(call, profile, package, own_words, developing=True))
        if _matches(call, profile.start):
            return _start(call, profile)
    return servers.serve(call) if servers.entry_for(call) else programs.unknown_program(call)


def _own_artifact(call: Call, manifest: str) -> Call:
    """Outside an image, a bundle is shipped, or not, on its own."""
    if call.site.in_image:
        return replace(call)
    folder = paths.parent(manifest)
    artifact = Artifact(shipped=not call.site.pipeline.in_ci)
    if call.machine.job is not None:
        call.machine.job.made.add(artifact)
    return replace(
        call, site=replace(call.site, artifact=artifact, service=call.site.walk.service(folder, paths.name(folder)))
    )


def _judge(settings: Settings) -> Bundle | None:
    call, profile = settings.call, settings.profile
    if not is_known(settings.root):
        call.site.not_followed(call.location, profile.name, f"{profile.name}'s root folder is computed at run time")
        return None
    runtime.need_node(call, settings.package, profile.package)
    sources = Sources(settings)
    bundle = Bundle(profile, call.site, call.location, sources.root, settings.output, call.env, job=call.machine.job)
    bundle.step = len(call.machine.job.steps) if call.machine.job else 0
    bundle.invocation = Invocation(tuple(call.argv), call.cwd, partial(installation, call, bundle, call.tree))
    sources.need_files()
    bundle.public_files = sources.public_files()
    for name, at in bundle.public_files if not profile.has_server else ():
        if (file := call.tree.find(paths.child(settings.root, name))) and file.lost:
            call.site.need(name, Kind.FILE, at, (*file.trail, Hop(Stage.CONSUMER, at, "asked for by a page")))
    if settings.flag("platform") == "node" or "node" in settings.text("platform"):
        bundle.server_reads = [(found.read, found.path) for found in sources.reads() if found.proven]
        return bundle
    supply = Supply(settings, sources.origin_of(settings.env_dir))
    bundle.file_values = {
        name: value for file in supply.files[::-1] for name, value in file.values.items() if value.present
    }
    Inlining(sources, supply, bundle).run()
    _run_configuration(settings, supply, bundle)
    return bundle


def _run_configuration(settings: Settings, supply: Supply, bundle: Bundle) -> None:
    """The configuration is a program, with modules and variables of its own."""
    call = settings.call
    loaded = load_configuration(call, settings.config_path) if settings.config else []
    skips = not call.env.get("SKIP_ENV_VALIDATION").lost
    fills_itself = any(item.module.env_files or item.module.assigned for item in loaded)
    for item in loaded:
        for read in item.module.reads:
            if read.name in bundle.inlined or read.name in settings.profile.builtin or read.source != "process":
                continue
            value = supply.value(read.name)
            value = value._replace(meant=value.meant and not names.is_secret(read.name))
            insists = "schema" in read.traits or REFUSES_EMPTY in read.traits
            runs = read.eager or (item.origin == loaded[0].origin and REFUSES_EMPTY in read.traits)
            skipped = (skips and "skippable" in read.traits) or fills_itself or not item.eager
            stops = read.demand is Demand.REQUIRED and insists and runs and not skipped
            demand = Demand.REQUIRED if stops else Demand.OPTIONAL
            if read.eager and not (insists or read.tested):
                demand = Demand.PLAIN
            at, use = Location(item.origin, read.line), "read by the build's configuration"
            call.site.need_variable(read.name, value, at, demand, use, fatal=stops)


def _build(settings: Settings) -> Status:
    call, profile, bundle = settings.call, settings.profile, _judge(settings)
    config = settings.config
    code = config.script.code if config else b""
    call.may_write(profile.name, hints=lambda: code.decode(errors="replace"), spares=_USUAL_OUTPUTS)
    if bundle is None:
        return None
    call.site.walk.bundles.append(bundle)
    call.site.step(call.location, call.program)
    hop = Hop(Stage.BUNDLER, call.location, f"written by {profile.name}")
    if single := settings.flag("output_file"):
        call.machine.add(Put(call.path(single), File(trail=(hop,))))
    if not settings.output or not is_known(settings.output):
        return None
    call.machine.add(Output(settings.output, hop, bundle, "static", "index.html"))
    unread = settings.is_open or (
        settings.mentions(("outDir", "outputDir", "BUILD_PATH")) and not settings.text("output")
    )
    has_entry = call.tree.has(paths.child(settings.root, "index.html")) or "index.html" not in profile.entries
    if profile.output_is_certain and has_entry and not unread:
        actual = paths.name(settings.output)
        for name in _USUAL_OUTPUTS:
            edit = Substitute(AT_CONSUMER, f"/{name}", f"/{actual}")
            simple = paths.parent(settings.output) == settings.root
            shown = paths.shown(settings.output)
            defect = f"{profile.name} writes to {shown}, and nothing makes {name}/"
            loss = Loss("output-elsewhere", AT_CONSUMER, defect, f"use {shown}", (edit,) if simple else ())
            call.machine.add(Misplaced(paths.child(settings.root, name), FOLDER.via(hop, loss)))
    else:
        for name in _USUAL_OUTPUTS:
            call.machine.add(
                Unknown(paths.child(settings.root, name), f"{profile.name} at {call.location} may make it")
            )
    if (lost := settings.lost_config) and lost.origin:
        config = Config(call.site.project.read(lost.origin), lost.origin)
        for folder in (text for key in profile.settings.get("output", ()) for text in config.texts(key)):
            call.machine.add(Misplaced(paths.resolve(settings.root, folder), FOLDER.via(*lost.trail)))
    for extra in profile.extra_outputs:
        _extra_output(settings, bundle, hop, extra["path"], extra["setting"], extra["equals"])
    return None


def _extra_output(settings: Settings, bundle: Bundle, hop: Hop, path: str, key: str, wanted: str) -> None:
    call, folder, config = settings.call, paths.child(settings.root, path), settings.config
    is_asked = settings.mentions((wanted, wanted.title())) or (config and config.text(key) == UNKNOWN)
    if is_asked:
        call.machine.add(Output(folder, hop, bundle, "server.js", "index.html"))
    elif (
        path.startswith(".") and not settings.mentions(("./",)) and not call.env.get("NEXT_PRIVATE_STANDALONE").present
    ):
        at = call.location._replace(path=config.path, line=0) if config else AT_CONSUMER
        defect = f'{settings.profile.name} writes {path} only when its configuration says {key}: "{wanted}"'
        loss = Loss(
            "output-elsewhere", at, defect, f'set {key}: "{wanted}" in a configuration file that reaches the build'
        )
        if config and (file := call.find(paths.child(settings.root, paths.name(config.path)))) and file.edited:
            return
        call.machine.add(Misplaced(folder, FOLDER.via(hop, loss), overrules=True))


def _develop(settings: Settings) -> Status:
    call, listen = settings.call, settings.profile.develop_listen
    _judge(settings)

    def setting(name: str, flagged: str) -> Value:
        text = flagged or settings.text(name)
        is_unread = settings.is_open or not listen or settings.mentions((f"{name}:", "...", f"{name},"))
        return Value(text) if text else unknown(name) if is_unread else Value(listen[name])

    host = setting("host", "0.0.0.0" if settings.options.has("--host") else "")
    port = setting("port", settings.options.text("--port", "-p"))
    opening = Loss("listens-on-loopback", call.location, "", "add --host")
    call.machine.listeners.append(Listener(port, host, call.location, opening))
    return None


def _start(call: Call, profile: Profile) -> Status:
    output = call.tree.expect(call.path(profile.output))
    if output is None and call.site.running and len(call.words) == 2:
        call.site.missing_file(profile.output, call.location)
    if output is not None:
        call.site.need_file(profile.output, output, call.location, f"served by {profile.name}")
    if output is None or not isinstance(output.product, Bundle):
        return programs.unknown_program(call)
    return serve_bundle(call, output.product)
