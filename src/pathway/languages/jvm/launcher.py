"""Follows the `java` command."""

from __future__ import annotations

from pathway.engine import programs
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.jvm.archive import Archive
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.file import FOLDER, File
from pathway.model.layers import Possible
from pathway.model.tree import has_wildcard

_VALUED = "-cp -classpath --class-path -p --module-path --add-opens --add-exports --add-modules -m --module"
_LAYERS = ("dependencies", "spring-boot-loader", "snapshot-dependencies", "application")
_MANIFEST = "META-INF/MANIFEST.MF"
_LOADER = "org.springframework.boot.loader."


def java(call: Call) -> Status:
    # Before -jar, a word that only the deployment knows stands for more options, as $JAVA_OPTS does.
    end = call.words.index("-jar") if "-jar" in call.words else 1
    flags = [word for word in call.argv[1:end] if word.text.startswith("-")]
    options = Options(
        [*(flag for flag in flags if flag.text not in _VALUED.split()), *call.argv[end:]], _VALUED, stop_at_operand=True
    )
    if options.has("-version", "--version"):
        return programs.prints_only(call)
    if options.has("-jar") and options.words:
        return _run_archive(call, options)
    unpacked = call.find(_MANIFEST)
    if unpacked and isinstance(unpacked.product, Archive) and any(word.startswith(_LOADER) for word in options.words):
        _check_loader(call, unpacked.product, next(word for word in options.words if word.startswith(_LOADER)))
        return builds.start(call, unpacked)
    return _unfollowed(call)


def _unfollowed(call: Call, folder: str = ".") -> Status:
    call.machine.add(Possible(call.path(folder), f"java at {call.location} may put it there"))
    return programs.unknown_program(call)


def _run_archive(call: Call, options: Options) -> Status:
    written = options.words[0]
    if has_wildcard(written):
        # The shell hands over every match, and java starts the first.
        written = next(iter(call.tree.glob(call.path(written))), "")
    found = builds.launched(call, written) if written else None
    if mode := options.text("-Djarmode"):
        return _extract(call, mode, options, found.file if found else File())
    if found is None or not isinstance(archive := found.file.product, Archive):
        return _unfollowed(call)
    if archive.no_main_class and found.file.present:
        defect = f"{paths.name(found.path)} is an archive whose manifest names no main class"
        builds.not_startable(call, paths.name(found.path), defect, archive.no_main_class)
    return builds.start(call, found.file)


def _extract(call: Call, mode: str, outer: Options, file: File) -> Status:
    """Spring Boot's `layertools` and `tools` modes, which unpack the archive and start nothing."""
    options, name = Options(outer.operands[1:], "--destination --application-filename"), paths.name(outer.words[0])
    folder = options.text("--destination") or ("." if mode == "layertools" else name.rpartition(".")[0])
    has_own_layers = options.text("--layers") or "layers.xml" in call.site.project.by_name
    if options.words[:1] != ["extract"] or has_own_layers:
        return _unfollowed(call, folder)
    is_unpacked = mode == "layertools" or options.has("--launcher")
    entry = _MANIFEST if is_unpacked else options.text("--application-filename") or name
    file = file if file.product else builds.made(call)
    listed = {entry: file}
    if mode == "layertools" or options.has("--layers"):
        listed = {**dict.fromkeys(_LAYERS[:-1], FOLDER), f"application/{entry}": file}
    call.machine.add(builds.Made(call.path(folder), listed))
    return None


def _check_loader(call: Call, archive: Archive, written: str) -> None:
    """Spring Boot 3.2 moved its launchers."""
    app = archive.application
    if app is None or len(app.version) < 2 or "CLASSIC" in app.build_text:
        return
    package = f"{_LOADER}launch." if app.version >= (3, 2) else _LOADER
    right = package + written.rpartition(".")[2]
    if right != written and written.endswith("Launcher"):
        defect = f"Spring Boot {app.version[0]}.{app.version[1]} has no class {written}"
        builds.not_startable(call, written, defect, f"write {right}", (Substitute(call.location, written, right),))
