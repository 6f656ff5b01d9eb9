"""Follows Gradle. A build script is a program, so only names that it plainly declares count as known."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

from pathway import rules
from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.interface import Runtime
from pathway.languages.jvm import archive, script, spring
from pathway.languages.jvm.archive import Archive
from pathway.languages.jvm.script import Statement
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.value import is_known

_VALUED = "-x --exclude-task -p --project-dir -g --gradle-user-home --console --max-workers --tests --warning-mode"
_ASSEMBLES = {"build", "assemble"}
_ARCHIVERS = ("bootJar", "shadowJar", "jar")
_MAKE_NOTHING = {"clean", "test", "check", "dependencies", "classes", "compileJava", "compileKotlin", "help"}
_PLUGIN = re.compile(r"""(?:id[\s(]*["']([\w.-]+)|(kotlin)\(|`?([\w-]+)`?$)""")
_RESHAPES = re.compile(r"apply\W+(from|plugin)|buildDir|destinationDir|\b(Boot|Shadow)?Jar\b(?!>\(\")|StartScripts")
_NEIGHBOUR = re.compile(r"""(?:includeBuild|apply\W+from|inputSpec|srcDirs?)\b[^"']*["']([\w${}./-]+)["']""")
_NAMING = r"archive(?:File|Base|s|sBase)?Name|baseName|archive(?:Version|Classifier|Appendix)|classifier"


@dataclass(frozen=True)
class Module:
    folder: str
    name: str | None
    statements: list[Statement]
    given_version: str | None  # by gradle.properties or -P
    is_configured_elsewhere: bool

    @cached_property
    def text(self) -> str:
        return "\n".join(statement.text for statement in self.statements)

    @cached_property
    def plugins(self) -> set[str]:
        found = (_PLUGIN.match(statement.text) for statement in self.statements if statement.blocks == ("plugins",))
        return {match[1] or match[2] or match[3] if match else "?" for match in found}

    @property
    def is_boot(self) -> bool:
        return "org.springframework.boot" in self.plugins

    @property
    def is_plain(self) -> bool:
        known = tuple(rules.load("languages/jvm")["gradle_plugins"].split())
        named = script.assignments(self.statements, _NAMING)
        return (
            not self.is_configured_elsewhere
            and all(plugin.startswith(known) for plugin in self.plugins)
            and not _RESHAPES.search(self.text)
            and len(re.findall(rf"\b({_NAMING})\b", self.text)) == len(named)
            and all(item.blocks in (("base",), *((task,) for task in _ARCHIVERS), ()) for item in named)
        )

    def setting(self, key: str, default: str | None, *places: tuple[str, ...]) -> str | None:
        """None where it is computed."""
        found = [item for item in script.assignments(self.statements, key) if item.blocks in places]
        return script.literal(found[-1].text) if found else default

    @property
    def version(self) -> str | None:
        found = script.assignments(self.statements, "version")
        is_conditional = any(re.match("if|else|try|when|allprojects|after", "".join(item.blocks)) for item in found)
        return None if is_conditional else self.setting("version", self.given_version, (), ("allprojects",))

    def archive_name(self, task: str, classifier: str) -> str | None:
        base = self.setting("archivesName|archivesBaseName", self.name, (), ("base",))
        parts = [
            self.setting("archiveBaseName|baseName", base, (task,)),
            self.setting("archiveAppendix", "", (task,)),
            self.setting("archiveVersion|version", self.version, (task,)),
            self.setting("archiveClassifier|classifier", classifier, (task,)),
        ]
        usual = None if None in parts else "-".join(filter(None, parts)) + ".jar"
        return self.setting("archiveFileName|archiveName", usual, (task,))

    def is_enabled(self, task: str) -> bool:
        switches = script.assignments(self.statements, "enabled|isEnabled")
        return all(item.text == "true" for item in switches if item.blocks == (task,))

    @property
    def runtime(self) -> Runtime | None:
        for key in ("release", "targetCompatibility", "sourceCompatibility", "languageVersion"):
            for item in script.assignments(self.statements, key)[-1:]:
                found = re.fullmatch(
                    r"""["']?(?:JavaVersion\.VERSION_|JavaLanguageVersion\.of\()?([\d._]+)\W?""", item.text
                )
                return Runtime("java", archive.release_of(found[1]), item.location, key) if found else None
        for item in self.statements:
            if (found := re.fullmatch(r"jvmToolchain\((\d+)\)", item.text)) and "jvmTarget" not in self.text:
                return Runtime("java", archive.release_of(found[1]), item.location, "jvmToolchain")
        return None


def gradle(call: Call) -> Status:
    options = Options(call.argv[1:], _VALUED)
    if call.program == "gradlew":
        _need_wrapper(call)
    root = call.path(options.text("-p", "--project-dir") or ".")
    tasks = [word.rpartition(":") for word in options.words]
    names = {task for _, _, task in tasks}
    if names <= _MAKE_NOTHING:
        call.machine.add(builds.Made(paths.child(root, "build"), {}))
        return programs.prints_only(call)
    modules = _modules(call, root, options) if is_known(root) and not options.has("-b", "-c", "-I") else []
    is_followed = modules and names <= {*_MAKE_NOTHING, *_ASSEMBLES, *_ARCHIVERS, "installDist"}
    if not is_followed or not all(module.is_plain for module in modules):
        call.may_write(call.program, hints=lambda: "".join(module.text for module in modules))
    if not is_followed:
        programs.unknown_program(call)
    for module in modules:
        own = {task for at, _, task in tasks if not at or _folder_of(root, at) == module.folder}
        _build(call, module, own - set(options.texts("-x", "--exclude-task")), is_alone=len(modules) == 1)
    return None


def _folder_of(root: str, project: str) -> str:
    return paths.resolve(root, project.strip(":").replace(":", "/"))


def _need_wrapper(call: Call) -> None:
    folder = f"{paths.parent(call.words[0]) or '.'}/gradle/wrapper"
    files.require(call, f"{folder}/gradle-wrapper.jar", "run by gradlew")
    properties = Manifest.required(call, f"{folder}/gradle-wrapper.properties")
    found = re.search(r"(?m)^distributionUrl.*gradle-(\d+)\.", properties.text) if properties else None
    if properties and found and builds.version_in(found[1]) >= (9,):
        system.need_toolchain(call, "java", (17,), properties.at(found.start()), f"Gradle {found[1]}")


def _script(call: Call, folder: str, stem: str) -> list[Statement] | None:
    found = (Manifest.optional(call, paths.child(folder, stem + suffix)) for suffix in (".gradle.kts", ".gradle"))
    manifest = next(filter(None, found), None)
    return call.site.project.parsed(manifest.origin, script.parse) if manifest and not manifest.edited else None


def _need_neighbours(call: Call, root: str, statements: list[Statement]) -> None:
    """The builds and the inputs that a script takes from elsewhere in the project."""
    for statement in statements:
        for written in _NEIGHBOUR.findall(statement.text) if not re.search("(?i)test|exists", str(statement)) else ():
            file = call.find(paths.resolve(root, re.sub(r"^\$\{?(root|project)Dir\}?/", "", written)))
            if file and file.lost and file.tracked and file.origin:
                call.site.need_file(file.origin, file, statement.location, "read by Gradle")


def _modules(call: Call, root: str, options: Options) -> list[Module]:
    settings, top = _script(call, root, "settings"), _script(call, root, "build")
    if settings is None and top is None:
        for file in ("build.gradle.kts", "build.gradle"):
            Manifest.expected(call, paths.child(root, file))
        return []
    if settings is None and any(call.tree.glob(f"{above}/settings.gradle*") for above in paths.ancestors(root)[1:]):
        return []
    _need_neighbours(call, root, [*(settings or []), *(top or [])])
    properties = Manifest.optional(call, paths.child(root, "gradle.properties"))
    declared = re.findall(r"(?m)^version\s*[=:]\s*(\S+)", properties.text) if properties else []
    version = options.text("-Pversion") or call.env.get("ORG_GRADLE_PROJECT_version").text or "".join(declared[-1:])
    known_version = version if is_known(version) and not (properties and properties.edited) else None
    # With no name of its own, a project is named after the folder that it is built in.
    named = script.assignments(settings or [], "name")
    name = script.literal(named[0].text) if named else paths.name(root) if call.site.in_image else None
    is_scripted = len(named) > 1 or any(re.search("projectDir|apply|gradle\\.", item.text) for item in settings or [])
    is_shared = any(item.text.startswith(("allprojects", "subprojects", "configure", "project(")) for item in top or [])
    modules = [Module(root, name, top or [], known_version, is_scripted or top is None)]
    included = " ".join(item.text for item in settings or [] if re.match(r"""include[\s(]|["']""", item.text))
    for path in re.findall(r"""["']:?([\w:-]+)["']""", included):
        folder = _folder_of(root, path)
        if (statements := _script(call, folder, "build")) is not None:
            modules.append(Module(folder, paths.name(folder), statements, known_version, is_scripted or is_shared))
    return modules


def _build(call: Call, module: Module, tasks: set[str], *, is_alone: bool) -> None:
    folder, runtime = module.folder, module.runtime
    call.machine.add(builds.Made(paths.child(folder, "build"), {}))
    if not tasks & {*_ASSEMBLES, *_ARCHIVERS, "installDist"} or call.find(f"{folder}/src/main") is None:
        return
    # A toolchain is fetched or found elsewhere, so only a compatibility level binds the JDK that runs Gradle.
    if runtime and not re.search("(?i)toolchain", module.text):
        system.need_toolchain(call, *runtime)
    product = Archive(built_at=call.location, runtime=runtime, sources=archive.sources_in(call, folder))
    if "spring" in module.text and re.search(r"spring\W?boot|springframework\.boot", module.text):
        app = spring.application(call, folder, spring.version_of(module.text), module.text, is_alone=is_alone)
        product = replace(product, application=app)
    made = _archives(module, tasks, product)
    is_certain = module.is_plain and bool(made) and None not in made
    doubt = "" if is_certain else "the build script does not show the name of its archive"
    named = (
        {name or "": each for name, each in made.items()} if is_certain else {f"{module.name or 'app'}.jar": product}
    )
    listed = {name: builds.made(call, each, f"{folder}/src/main", doubt=doubt) for name, each in named.items()}
    archive.place(call, f"{folder}/build/libs", listed, next(iter(listed)), is_complete=is_certain)
    name = module.setting("applicationName", module.name, (), ("application",))
    if "installDist" in tasks and name and module.is_plain and "distribution" not in module.text:
        launcher = builds.made(call, product, f"{folder}/src/main")
        call.machine.add(builds.Made(f"{folder}/build/install", {f"{name}/bin/{name}": launcher}))


def _archives(module: Module, tasks: set[str], product: Archive) -> dict[str | None, Archive]:
    """By name, which is None where it is computed. The one to start comes first."""
    assembles, version = bool(tasks & _ASSEMBLES), spring.version_of(module.text)
    made: dict[str | None, Archive] = {}
    if "bootJar" in tasks or (assembles and module.is_boot and module.is_enabled("bootJar")):
        made[module.archive_name("bootJar", "")] = product
    if "shadowJar" in tasks:
        made[module.archive_name("shadowJar", "all")] = product
    is_unusual = (module.is_boot and version < (2, 5)) or (assembles and "shadow" in module.text)
    if is_unusual or re.search("dependsOn|finalizedBy|with(Sources|Javadoc)Jar", module.text):
        made[None] = product
    if (assembles or tasks & {"jar", "installDist"}) and module.is_enabled("jar"):
        remedy = f"start {next(iter(made))}" if made else "set Main-Class in the jar task's manifest"
        has_main = re.search("(?i)main-class|manifest", module.text)
        plain = product if has_main else replace(product, no_main_class=remedy)
        made.setdefault(module.archive_name("jar", "plain" if module.is_boot else ""), plain)
    return made
