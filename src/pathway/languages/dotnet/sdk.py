"""Follows the `dotnet` command."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pathway.engine import programs, system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.dotnet import project as msbuild
from pathway.languages.dotnet.application import Application, has_only_its_images_versions
from pathway.languages.dotnet.project import Project
from pathway.languages.interface import Linkage, Runtime
from pathway.languages.manifest import Manifest
from pathway.model import paths
from pathway.model.file import File
from pathway.model.layers import Possible
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.rules.images import Libc

_FLAG_PROPERTIES = {"configuration": "-c --configuration", "targetframework": "-f --framework"}
_SOLUTIONS = (".sln", ".slnx")
_ARCHITECTURES = {"x64": "amd64", "arm64": "arm64"}


def dotnet(call: Call) -> Status:
    verb = next((word for word in call.words[1:] if word != "exec"), "")
    if verb.endswith(".dll"):
        found = builds.launched(call, verb)
        is_known_program = found and isinstance(found.file.product, Application)
        return builds.start(call, found.file) if found and is_known_program else programs.unknown_program(call)
    if verb not in ("restore", "build", "publish"):
        return programs.unknown_program(call)
    # MSBuild's switches may start with a slash, and take their value after a colon.
    words = (word.saying(re.sub(r"^(?:/|--?)(p|property|t|v|m|nr|bl):", r"-\1=", word.text)) for word in call.argv[2:])
    options = Options([word for word in words if word.text != "/nologo"], builds.flags_with_values("dotnet"))
    manifest = _entry(call, options)
    if manifest is None or not manifest.path.endswith((*msbuild.SUFFIXES, *_SOLUTIONS)):
        return _unfollowed(call, options)
    _need_pinned_sdk(call)
    is_solution, given = manifest.path.endswith(_SOLUTIONS), _given(options)
    members = [Manifest.required(call, path) for path in msbuild.members(manifest)] if is_solution else [manifest]
    for member in filter(None, members):
        # A restore only warns of a reference that it cannot find.
        projects = list(_closure(call, msbuild.load(call, member, given), set(), follows=verb != "restore"))
        for each in projects:
            _need_sdk(call, each)
        if verb != "restore":
            _need_shared_files(call, projects[0])
            _build(call, options, projects, publishes=verb == "publish")
    return None


def _unfollowed(call: Call, options: Options) -> Status:
    if output := options.text("-o", "--output"):
        call.machine.add(Possible(call.path(output), f"dotnet at {call.location} may put it there"))
    return programs.unknown_program(call)


def _given(options: Options) -> Mapping[str, str]:
    pairs = (pair.partition("=") for text in options.texts("-p", "--property", "-property") for pair in text.split(";"))
    flagged = {name: text for name, flags in _FLAG_PROPERTIES.items() if (text := options.text(*flags.split()))}
    return {name.lower(): text for name, _, text in pairs} | flagged


def _entry(call: Call, options: Options) -> Manifest | None:
    written = next((word for word in options.words if word.lower() not in ("true", "false")), ".").replace("\\", "/")
    if not is_known(call.path(written)) or "*" in written:
        return None
    if written.endswith(("proj", ".slnf", *_SOLUTIONS)):
        return Manifest.required(call, written)
    folder = call.path(written)
    names = [name for name in call.tree.names(folder) if name.endswith(("proj", *_SOLUTIONS))]
    here = [name for name in names if call.tree.has(paths.child(folder, name))]
    if len({name.rpartition(".")[0] for name in here if not name.endswith(".dcproj")}) > 1:
        defect = f"{folder} holds {' and '.join(here[:2])}, and dotnet is not told which to use"
        builds.refuse(call, here[0], Loss("file-refused", call.location, defect, "name the project"), Kind.FILE)
        return None
    # A file that no COPY has brought is found only by its name.
    known = (name for name in call.site.project.by_name if name.endswith((*msbuild.SUFFIXES, *_SOLUTIONS)))
    lost = (name for name in known if call.tree.find(paths.child(folder, name)))
    name = next(iter(here), None) or next(lost, None)
    if name is None and call.tree.witness(paths.child(folder, "any.csproj")):
        return None
    return Manifest.required(call, paths.child(written if written != "." else "", name or "*.csproj"))


def _closure(call: Call, project: Project, seen: set[str], *, follows: bool) -> Iterator[Project]:
    seen.add(project.manifest.path)
    yield project
    for path in project.references() if follows and not project.manifest.edited else ():
        if path not in seen and (manifest := Manifest.required(call, path)):
            yield from _closure(call, msbuild.load(call, manifest, {}), seen, follows=True)


def _need_pinned_sdk(call: Call) -> None:
    pin = Manifest.nearest(call, call.cwd, "global.json")
    found = re.search(r'"version"\s*:\s*"(\d+\.\d+)', pin.text) if pin and not pin.edited else None
    if pin and found and has_only_its_images_versions(call):
        may_be_newer = re.search(r'(?i)"(latest)?major"', pin.text)
        need = system.need_toolchain if may_be_newer else builds.need_exactly
        need(call, "dotnet-sdk", builds.version_in(found[1]), pin.at(found.start()), "the pinned SDK")


def _need_sdk(call: Call, project: Project) -> None:
    if (runtime := _runtime(project)) and has_only_its_images_versions(call):
        system.need_toolchain(call, "dotnet-sdk", *runtime[1:])


def _runtime(project: Project) -> Runtime | None:
    release, stated = msbuild.release_of(project.framework() or ""), project.stated("TargetFramework")
    at = stated[-1].location if stated else project.manifest.at(0)
    return Runtime("dotnet", release, at, "the target framework") if release else None


def _need_shared_files(call: Call, project: Project) -> None:
    """Those that hold what the project leaves out: its framework, or its packages' versions."""
    packages = project.roots[-1].all("ItemGroup/PackageReference")
    lacks = {
        "Directory.Build.props": not project.stated("TargetFramework") and not project.stated("TargetFrameworks"),
        "Directory.Packages.props": any(set(item.attributes) == {"Include"} and not item.children for item in packages),
    }
    for name in (name for name, is_lacking in lacks.items() if is_lacking):
        if not Manifest.nearest(call, project.manifest.folder, name):
            above = paths.ancestors(project.manifest.folder)
            next(filter(None, (Manifest.expected(call, paths.child(folder, name)) for folder in above)), None)


def _output(call: Call, options: Options, project: Project, *, publishes: bool) -> str | None:
    if output := options.text("-o", "--output"):
        return call.path(output)
    framework = project.framework()
    default = "Release" if publishes and msbuild.release_of(framework or "") >= (8,) else "Debug"
    configuration = project.setting("Configuration", default)
    identifier = options.text("-r", "--runtime") or project.setting("RuntimeIdentifier")
    movers = ("OutputPath", "BaseOutputPath", "PublishDir", "UseArtifactsOutput", "ArtifactsPath", "PublishProfile")
    implied = ("SelfContained", "PublishSingleFile", "PublishAot", "AppendTargetFrameworkToOutputPath")
    is_moved = any(project.setting(name) != "" for name in movers + (() if identifier else implied))
    if is_moved or options.has("-a", "--arch", "--os", "--artifacts-path", "--self-contained", "--sc", "--ucr"):
        return None
    parts = [project.manifest.folder, "bin", configuration, framework, identifier, "publish" if publishes else ""]
    return None if None in parts else paths.resolve("/", "/".join(filter(None, parts)))


def _carries_runtime(options: Options, project: Project) -> bool | None:
    if options.has("--no-self-contained") or (options.has("--self-contained", "--sc") and "false" in options.words):
        return False
    if options.values("--self-contained", "--sc"):
        return options.has("--self-contained", "--sc")
    if (stated := project.setting("SelfContained")) != "":
        return None if stated is None else stated.lower() == "true"
    implied = ("PublishSingleFile", "PublishAot", "PublishTrimmed", "PublishSelfContained", "RuntimeIdentifier")
    return None if options.has("-r", "--runtime") or any(project.setting(name) != "" for name in implied) else False


def _application(call: Call, options: Options, projects: list[Project]) -> Application:
    project, folders = projects[0], [each.manifest.folder for each in projects]
    identifier = options.text("-r", "--runtime") or project.setting("RuntimeIdentifier") or ""
    is_native = identifier.startswith("linux") and is_known(identifier[:10])
    libc = Libc.MUSL if "musl" in identifier else Libc.GLIBC
    linkage = Linkage(libc, call.machine.system, "publish for the image's runtime identifier", False)
    carries_runtime = _carries_runtime(options, project)

    return Application(
        built_at=call.location,
        architecture=_ARCHITECTURES.get(identifier.rpartition("-")[2], "") if carries_runtime else "",
        linkage=linkage if is_native and carries_runtime else None,
        tree=call.tree,
        folders=tuple(folders),
        settings=tuple(
            file.origin
            for path in call.tree.glob(paths.child(folders[0], "appsettings*.json"))
            if (file := call.tree.find(path)) and file.origin and "Development" not in path
        ),
        is_web=project.is_web,
        framework=_runtime(project) if carries_runtime is False else None,
        rolls_forward=project.setting("RollForward") != "",
    )


def _build(call: Call, options: Options, projects: list[Project], *, publishes: bool) -> None:
    project = projects[0]
    folder, name = _output(call, options, project, publishes=publishes), project.assembly()
    if folder is None or not is_known(folder) or any(each.has_own_steps for each in projects):
        call.may_write("dotnet", hints=lambda: project.manifest.text)
    if folder is None or not is_known(folder):
        return
    is_program = project.is_web or "Worker" in project.sdk or (project.setting("OutputType") or "").lower() == "exe"
    listed: dict[str, File] = {}
    if name and is_program:
        program = builds.made(call, _application(call, options, projects), f"{project.manifest.folder}/Program.cs")
        single = [project.setting(key) for key in ("PublishSingleFile", "PublishAot")] if publishes else []
        if not any((text or "").lower() == "true" for text in single):
            listed[f"{name}.dll"] = program
        if (project.setting("UseAppHost") or "").lower() != "false":
            listed[name] = program
    call.machine.add(builds.Made(folder, listed))
