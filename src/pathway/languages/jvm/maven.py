"""Follows Maven and its wrapper."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from pathway import rules
from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.jvm import archive, pom, spring
from pathway.languages.jvm.archive import Archive
from pathway.languages.jvm.pom import Pom
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.layers import Possible
from pathway.model.value import is_known

_VALUED = "-f --file -pl --projects -P --activate-profiles -s --settings -gs -T --threads -D --define -rf -t -l"
_PACKAGES = {"assembly:single", "package", "verify", "install", "deploy", "integration-test"}
_FOLLOWED = re.compile(
    r"clean|validate|(test-)?compile|test|dependency:(go-offline|resolve.*|tree)|spring-boot:repackage"
)


def maven(call: Call) -> Status:
    usual = call.env.get("MAVEN_ARGS")
    options = Options([*map(usual.saying, usual.text.split() if usual.present else ()), *call.argv[1:]], _VALUED)
    goals = set(options.words)
    if call.program == "mvnw":
        files.require(
            call, f"{paths.parent(call.words[0]) or '.'}/.mvn/wrapper/maven-wrapper.properties", "read by mvnw"
        )
    if not goals:
        return programs.prints_only(call)
    others = [goal for goal in goals - _PACKAGES if not _FOLLOWED.fullmatch(goal)]
    if any(goal.startswith(("versions:", "release:")) for goal in others):
        builds.edit_all(call, "pom.xml")
    written = options.text("-f", "--file") or "pom.xml"
    written = written if written.endswith(".xml") else f"{written}/pom.xml"
    # Some plugins' goals need no project.
    manifest = Manifest.optional(call, written) if len(others) == len(goals) else Manifest.required(call, written)
    if manifest is None:
        return _unfollowed(call)
    reactor = list(_reactor(call, pom.load(call, manifest, _defined(call, options)), set()))
    if others or any(_has_unknown_plugin(project) for project in reactor):
        _unfollowed(call, "".join(project.text for project in reactor), goals, listed=bool(others))
    is_selective = options.has("-pl", "--projects")
    for project in reactor if goals & {*_PACKAGES, "compile", "test"} else ():
        if project.root["packaging"].text != "pom":
            _build(builds.unless(call, "this module may not be selected", is_selective), project, goals, len(reactor))
    return None


def _unfollowed(call: Call, configuration: str = "", goals: Set[str] = _PACKAGES, *, listed: bool = True) -> Status:
    packs_nothing = all(map(_FOLLOWED.fullmatch, goals))
    call.may_write(call.program, hints=lambda: configuration, spares=("*.jar", "*.war") if packs_nothing else ())
    return programs.unknown_program(call) if listed else None


def _defined(call: Call, options: Options) -> Mapping[str, str]:
    config = Manifest.optional(call, ".mvn/maven.config")
    words = [*(config.text.split() if config else ()), *call.words, *(f"-D{text}" for text in options.texts("-D"))]
    return {name[2:]: text for name, _, text in (word.partition("=") for word in words) if name.startswith("-D")}


def _reactor(call: Call, project: Pom, seen: set[str]) -> Iterator[Pom]:
    """Maven opens every module before it selects any."""
    seen.add(project.folder)
    yield project
    is_skipped = project.lineage[0][0].edited or {"-N", "--non-recursive"} & set(call.words)
    for module in () if is_skipped else project.root.all("modules/module"):
        path = paths.resolve(project.folder, module.text if module.text.endswith(".xml") else f"{module.text}/pom.xml")
        if "$" not in path and paths.parent(path) not in seen and (manifest := Manifest.required(call, path)):
            yield from _reactor(call, pom.load(call, manifest, project.defined), seen)
    for module in project.root.all("profiles/profile/modules/module"):
        call.machine.add(Possible(paths.resolve(project.folder, f"{module.text}/target"), "a profile may build it"))


def _has_unknown_plugin(project: Pom) -> bool:
    facts = rules.load("languages/jvm")
    plugins = project.plugins("build", "profiles/profile/build")
    is_unknown = (plugin["artifactId"].text not in facts["maven_plugins"].split() for plugin in plugins)
    return not project.is_plain or any(is_unknown) or any(each.holds(*facts["maven_renaming"]) for each in plugins)


def _build(call: Call, project: Pom, goals: set[str], modules: int) -> None:
    runtime, folder = project.runtime, project.folder
    sources = archive.sources_in(call, folder)
    if runtime and sources and "toolchain" not in project.text:
        system.need_toolchain(call, *runtime)
    target = paths.child(folder, "target")
    if not goals & _PACKAGES:
        call.machine.add(builds.Made(target, {}))
        return
    product = Archive(built_at=call.location, runtime=runtime, sources=sources)
    if "spring-boot" in project.text:
        app = spring.application(call, folder, project.boot_version, project.text, is_alone=modules == 1)
        product = replace(product, application=app)
    name, kind = project.final_name, project.expand(project.root["packaging"].text or "jar")
    is_certain = project.is_plain and "$" not in name and is_known(name) and kind in ("jar", "war")
    is_complete = is_certain and not _has_unknown_plugin(project) and not project.plugins("profiles/profile/build")
    doubt = "" if is_certain else f"{project.lineage[0][0].origin} does not show the name of its archive"
    name = name if is_certain else project.root["artifactId"].text
    made = _archives(project, f"{name}.{'war' if kind == 'war' else 'jar'}", product, goals, is_complete)
    listed = {rest: builds.made(call, each, f"{folder}/src/main", doubt=doubt) for rest, each in made.items()}
    archive.place(call, target, listed, next(iter(made)), is_complete=is_complete)


def _archives(project: Pom, name: str, product: Archive, goals: set[str], is_complete: bool) -> dict[str, Archive]:
    """By name; the one to start comes first."""
    boot = project.plugin("spring-boot-maven-plugin")
    is_repackaged = "spring-boot:repackage" in goals or (
        boot and (project.has_boot_parent or "repackage" in project.text)
    )
    may_have_main = is_repackaged or not is_complete or re.search("(?i)main-?class|manifestFile", project.text)
    remedy = "bind spring-boot-maven-plugin's repackage goal" if product.application else "set the manifest's mainClass"
    made = {name: product if may_have_main else replace(product, no_main_class=remedy)}
    if any(plugin.holds("goal") for plugin in project.plugin("maven-shade-plugin")) and is_complete:
        is_bare = not project.plugin("maven-jar-plugin")
        made[f"original-{name}"] = replace(product, no_main_class=f"start {name}" if is_bare else "")
    assembly = project.plugin("maven-assembly-plugin")
    stated = {item.tag: project.expand(item.text) for plugin in assembly for item in plugin.descendants()}
    if stated.get("descriptorRef") == "jar-with-dependencies" and ("phase" in stated or "assembly:single" in goals):
        suffix = "" if stated.get("appendAssemblyId") == "false" else "-jar-with-dependencies"
        made = {f"{stated.get('finalName', name.removesuffix('.jar'))}{suffix}.jar": product, **made}
    return made
