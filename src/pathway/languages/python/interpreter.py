"""Follows `python` and Python's servers through the modules that they import."""

from __future__ import annotations

import re
import sys
from collections import deque
from functools import partial

from pathway import rules
from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.formats import syntax
from pathway.formats.source import Import, Read
from pathway.languages import builds, interface, servers
from pathway.languages.python import installed
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source
from pathway.model import limits, paths
from pathway.model.edit import Substitute
from pathway.model.file import File
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import is_known
from pathway.project.files import Project

DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"  # names a module that Django imports


def _own_names(project: Project) -> set[str]:
    """Every name under which one of the project's modules could be imported."""

    def names() -> set[str]:
        sources = (path.removesuffix(".py") for path in project.modes if path.endswith(".py"))
        return {part for path in sources for part in path.split("/")}

    return project.remember("", _own_names, names)


class Importer:
    def __init__(self, call: Call, first_folders: list[str]) -> None:
        self.call = call
        extra = call.env.get("PYTHONPATH")
        self.folders = [*first_folders, *(call.path(part) for part in extra.text.split(":") if part and is_known(part))]
        self.may_be_elsewhere = (
            call.site.artifact.installs_project or (extra.present and not extra.known) or not call.site.in_image
        )
        self.has_other_paths = extra.present and any(word in extra.text for word in ("packages", "deps", "lib"))
        self.pending: deque[tuple[str, File, bool]] = deque()
        self.reported: set[tuple[Loss, ...]] = set()
        self.followed: set[tuple[object, ...]] = set()

    def find(self, dotted: str, folders: list[str]) -> tuple[str, File] | None:
        stems = [paths.child(folder, dotted.replace(".", "/")) for folder in folders]
        files = ((path, self.call.tree.find(path)) for stem in stems for path in (f"{stem}/__init__.py", f"{stem}.py"))
        found = [(path, file) for path, file in files if file and file.origin and not file.folder]
        return min(found, key=lambda pair: pair[1].lost, default=None)

    def start(self, dotted: str) -> bool:
        """Queue the module that a command line names. False when it is not one of the project's."""
        at = self.call.location
        for name in (f"{dotted}.__main__", dotted):
            if found := self.find(name, self.folders):
                self.load(Import(name, at.line), at, self.folders, eager=True)
                if not found[1].lost:
                    self.call.site.need_file(dotted, found[1], at, "started")
                return True
        return self._report_spill(dotted.partition(".")[0], at) or self._report_misplaced(dotted, at)

    def report_missing(self, dotted: str, *, is_likely_own: bool = True) -> None:
        """For a module that `start` did not find. A package may supply it, unless its name rules that out."""
        call, top, written = self.call, dotted.partition(".")[0], dotted.replace(".", "/")
        project, places = call.site.project, [paths.child(folder, written) for folder in self.folders]
        call.site.step(call.location, call.as_written(dotted), "it is none of the project's modules here")
        if not call.site.running or not all(map(is_known, places)) or self.has_other_paths:
            return
        if any(call.tree.expect(place + ending) for place in places for ending in (".py", "/__init__.py")):
            return
        endings = (f"/{written}.py", f"/{written}/__init__.py", f"/{written}/__main__.py")
        elsewhere = (f"/{path}".endswith(endings) for path in project.modes)
        if self.may_be_elsewhere and any(elsewhere):
            return
        gap = call.tree.guess(f"{places[0]}.py")
        if not self.find(top, self.folders) and top not in rules.load("python")["own_modules"]:
            lists = (path for path in project.modes if re.search(r"(requirements.*\.txt|\.lock)$", path))
            asked = " ".join([*call.site.artifact.packages, *(project.text(p, limits.LOCK_FILE_BYTES) for p in lists)])
            if not is_likely_own or top.lower() in asked.lower().replace("-", "_"):
                return
            gap = gap or "an installed package may have a module of this name"
        call.site.missing_file(f"{written}.py", call.location, gap)

    def _report_misplaced(self, dotted: str, at: Location) -> bool:
        """The project has such a module, but inside a package, so that it goes by a longer name."""
        call, written = self.call, dotted.replace(".", "/") + ".py"
        found = files.look_for(call.site.project, call.tree, self.folders[-1], written)
        if found is None or not found.file.lost or found.file.origin is None or not call.site.in_image:
            return False
        actual = (paths.below(self.folders[-1], found.path) or "").removesuffix(".py").replace("/", ".")
        if dotted.partition(".")[0] in sys.stdlib_module_names or not actual.replace(".", "_").isidentifier():
            return False
        edit = Substitute(at, dotted, actual)
        defect = f"there is no module {dotted} in {self.folders[-1]}; there is {actual}"
        file = found.file._replace(
            trail=(*found.file.trail[:-1], Loss("file-missing", at, defect, f"write {actual}", (edit,), False))
        )
        site = call.site.unless("the module may be installed too", self.may_be_elsewhere or "-m" in call.words)
        site.need_file(dotted, file, at, "started")
        self.pending.append((found.path, file, True))
        return True

    def _report_spill(self, package: str, at: Location) -> bool:
        """`COPY pkg /app` puts what the folder holds into /app, and no folder named pkg."""
        for path in (
            paths.child(folder, name) for folder in self.folders for name in ("__init__.py", "__main__.py", "main.py")
        ):
            file = self.call.tree.find(path)
            copies = [s for s in file.trail if isinstance(s, Hop) and s.stage is Stage.DOCKERFILE] if file else []
            if file and file.present and copies and paths.name(paths.parent(file.origin or "")) == package:
                folder, right = paths.parent(path), paths.child(paths.parent(path), package)
                if self.call.tree.has(right):
                    continue
                defect = f"COPY puts the contents of {package}/ into {folder}, so there is no package {package}"
                loss = Loss("package-spilled", copies[0].location, defect, f"copy it to {right}")
                self.call.site.need_file(package, file.via(loss), at, "imported")
                return True
        return False

    def load(self, item: Import, at: Location, folders: list[str], *, eager: bool) -> None:
        parts = [part for part in item.specifier.split(".") if part]
        own = _own_names(self.call.site.project)
        if folders is self.folders and parts and (parts[0] not in own or parts[0] in sys.stdlib_module_names):
            if eager and item.eager and self.call.site.running and not self.has_other_paths:
                installed.need(self.call, parts[0], at, "imported")
            return
        required = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
        modules = (name for name in item.names if name in own)
        for dotted in (*required, *(".".join([*parts, name]) for name in modules)):
            key = (dotted, eager and item.eager, item.eager, *folders)
            if key in self.followed or (found := self.find(dotted, folders)) is None:
                continue
            self.followed.add(key)
            path, file = found
            # What follows `import` may be a class of the package, named like a module but for its case.
            if dotted not in required and any(loss.rule == "letter-case" for loss in losses(file.trail)):
                continue
            # A folder is a package without its __init__.py too.
            if file.lost and path.endswith("__init__.py") and self.call.tree.has(paths.parent(path)):
                continue
            if file.lost and tuple(losses(file.trail)) not in self.reported:
                self.reported.add(tuple(losses(file.trail)))
                site = self.call.site.unless("this import may never run", not item.eager)
                site = site.unless("the module may be installed too", self.may_be_elsewhere and folders is self.folders)
                site.need_file(file.origin or dotted, file, at, "imported")
            if eager and item.eager:
                self.pending.appendleft((path, file, True))
            else:
                self.pending.append((path, file, False))

    def run(self) -> list[interface.Loaded]:
        project, loaded, seen = self.call.site.project, [], set()
        while self.pending:
            path, file, eager = self.pending.popleft()
            if path in seen or not (origin := file.origin):
                continue
            seen.add(path)
            with self.call.site.surviving_bad_input():
                code = project.code(origin)
                loaded.append(interface.Loaded(origin, builds.module(self.call, origin, "python"), eager, path))
                self.may_be_elsewhere |= b"sys.path" in code
                for item in builds.parsed(self.call, origin, imports):
                    self._follow(item, path, Location(origin, item.line), eager)
        loaded = (
            [self._with_helpers(item, loaded) for item in loaded] if any(i.module.getters for i in loaded) else loaded
        )
        interface.judge(self.call, loaded)
        return loaded

    def _with_helpers(self, item: interface.Loaded, loaded: list[interface.Loaded]) -> interface.Loaded:
        """With what the module reads through functions that it imports."""
        project, found = self.call.site.project, list(item.module.reads)
        wanted = [each for each in builds.parsed(self.call, item.origin, imports) if each.names]
        for other in loaded:
            for getter in other.module.getters:
                stem = paths.name(other.origin.removesuffix(".py").removesuffix("/__init__"))
                if any(getter.name in each.names and each.specifier.endswith(stem) for each in wanted):
                    calls = reads.calls_of(Source(project.read(item.origin), "python"), getter)
                    found += project.remember(item.origin, getter, partial(tuple[Read, ...], calls))
        return item._replace(module=item.module._replace(reads=tuple(found)))

    def _follow(self, item: Import, importer: str, at: Location, eager: bool) -> None:
        if item.names == (DJANGO_SETTINGS,) and not (chosen := self.call.env.get(DJANGO_SETTINGS)).lost:
            if chosen.known:
                item = item._replace(specifier=chosen.text)
            elif chosen.present:  # the default may not be the one in use
                eager = False
        level = len(item.specifier) - len(item.specifier.lstrip("."))
        folders = paths.ancestors(importer)[level : level + 1] if level else self.folders
        if item.eager or self.call.site.running:
            self.load(item, at, folders, eager=eager)


def interpreter(call: Call) -> Status:
    if joined := re.fullmatch(r"-[uBOsSEI]*m([\w.]*)", "".join(call.words[1:2])):
        call = call.running([call.argv[0], "-m", *filter(None, [joined[1]]), *call.argv[2:]])
    options = Options(call.argv[1:], "-W -X", stop_at_operand=True)
    if not options.words or options.has("-c", "-V", "--version") or options.words[0] == "-":
        return programs.unknown_program(call, call.stdin.text if call.stdin else "")
    target, inner = options.words[0], call.running(options.operands)
    if options.has("-m"):
        if programs.entry_of(inner):
            return programs.run(inner)
        importer = Importer(call, [call.cwd])
        if not importer.start(target):
            importer.report_missing(target, is_likely_own=False)
            return programs.unknown_program(inner)
    else:
        found = files.require(call, target, "started")
        if found is None or found.file.origin is None or found.file.folder:
            return programs.unknown_program(call)
        importer = Importer(call, [paths.parent(found.path)])
        importer.reported.add(tuple(losses(found.file.trail)))
        importer.pending.append((*found, True))
    loaded = importer.run()
    if inner.program == "manage.py" and inner.words[1:2] == ["runserver"]:
        servers.serve(inner)
    elif inner.program != "manage.py":
        call.leave_gap(Affects.PORTS, not any(item.module.listens for item in loaded))
    builds.ran_script(inner, paths.name(target), loaded, "python")
    return None


def imports(code: bytes) -> list[Import]:
    statements = list(re.finditer(rb"(?m)^(?:import .*|from \S+ import (?:\([^)]*\))?.*)(?<!\\)$", code))
    if len(statements) == code.count(b"import ") and DJANGO_SETTINGS.encode() not in code:
        code = code[: statements[-1].end()] if statements else b""  # no import stands in the rest
    source, found = Source(code, "python"), []
    for statement in (token.parent for token in source.tokens("import")):
        if statement is None or statement.type not in ("import_statement", "import_from_statement"):
            continue
        names = tuple(syntax.text(syntax.field(n, "name") or n) for n in statement.children_by_field_name("name"))
        line, eager = syntax.line(statement), source.runs(statement)
        module = syntax.text(syntax.field(statement, "module_name"))
        found += [Import(module, line, eager, names)] if module else [Import(name, line, eager) for name in names]
    for call, arguments in source.calls("os.environ.setdefault"):
        texts = [source.string(argument) for argument in arguments]
        if len(texts) == 2 and texts[0] == DJANGO_SETTINGS and (settings := texts[1]):
            found.append(Import(settings, syntax.line(call), names=(DJANGO_SETTINGS,)))
    return found
