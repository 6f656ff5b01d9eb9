"""Starting a program: one of the project's own, one that the dry run interprets, or one that it does not know."""

from __future__ import annotations

import codecs
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module

from pathway.engine import command_line, files, operands, tabled
from pathway.engine.call import Call, Product, Status
from pathway.engine.files import Found
from pathway.engine.system import launch
from pathway.engine.system.programs import BIN_FOLDERS
from pathway.engine.twin import twin
from pathway.model import paths
from pathway.model.edit import MakeExecutable, UnixLineEnds
from pathway.model.errors import InputError
from pathway.model.file import File
from pathway.model.gap import Affects
from pathway.model.layers import Possible
from pathway.model.location import Location
from pathway.model.need import Kind, Need
from pathway.model.trail import Hop, Loss, Stage, losses
from pathway.model.value import computed_from, is_known
from pathway.rules import names
from pathway.rules.programs import Program, program, ships

_OUTPUT = re.compile(
    r"(?i)--?[\w.-]*(?:out|output|profile|report|dest|log|metadata|iid)(?:-?(?:file|dir|path))?=([\w./-]+)"
)
_PLAIN_NAME = re.compile(r"[\w./~+-]+")


def run(call: Call) -> Status:
    if not call.argv:
        return True
    needs, first = call.site.walk.needs, len(call.site.walk.needs)
    status = _run(call)
    if call.in_workflow and len(needs) > first:
        needs[first:] = [_without_values(call, need) for need in needs[first:]]
    return status


def _without_values(call: Call, need: Need) -> Need:
    """A model names what it misses, and a variable may have given that name."""
    own = [loss for loss in losses(need.trail) if loss.location == call.location]
    if not own or need.kind is Kind.VARIABLE:
        return need
    given = [word for word in call.words if "/" in word] + [need.subject] * (need.subject in " ".join(call.words))
    written = {text: name for text in given if (name := call.as_written(text)) != text}
    if not written:
        return need

    def shown(text: str) -> str:
        return re.sub(rf"(?<![\w:-])({'|'.join(map(re.escape, written))})(?![\w:-])", lambda m: written[m[1]], text)

    changed = {loss: loss._replace(defect=shown(loss.defect), remedy=shown(loss.remedy)) for loss in own}
    trail = tuple(changed.get(step, step) if isinstance(step, Loss) else step for step in need.trail)
    return need._replace(subject=shown(need.subject), trail=trail)


def _run(call: Call) -> Status:
    call, entry = call.copy(), entry_of(call)
    call.step = call.site.step(call.location, _shown(call))
    call.step.is_probe = bool(call.purpose)
    call.machine.reached_outside |= entry is not None and entry.remote
    if ships(call.program, call.words[1:9]):
        call.site.pipeline.shipments += 1
    with call.site.surviving_bad_input():
        if not call.argv[0].trail:
            command_line.check(call.site_if_it_stops, call.words, call.location)
        if entry is not None and entry.package:
            _need_package(call, entry.package)
        if found := _own_program(call, entry):
            return _execute(call, found)
        launch.check(call, entry)
        if call.on_server:
            operands.check_on_server(call)
        elif entry is None or not (entry.model or entry.reads or entry.writes or entry.fetches):
            operands.check_command(call)
        if entry is None:
            return unknown_program(call)
        status = model(entry.model)(call) if entry.model else _by_entry(call, entry)
        _note_unmodelled_outputs(call)
        return status
    return unknown_program(call)


def _note_unmodelled_outputs(call: Call) -> None:
    """No model knows every flag. A path that a flag names for output, and that is still not there, may be written."""
    for word in call.words[1:]:
        if (named := _OUTPUT.fullmatch(word)) and is_known(path := call.path(named[1])) and not call.tree.find(path):
            call.machine.add(Possible(path, f"{_shown(call)} at {call.location} may write it"))


def _shown(call: Call) -> str:
    """A program's name, unless it comes from a variable."""
    is_spelt = _PLAIN_NAME.fullmatch(call.argv[0].text) and not call.argv[0].trail
    return call.as_written(call.program) if is_spelt else "a command"


def _by_entry(call: Call, entry: Program) -> Status:
    if entry.publishes:
        publish(call, f"upload with {call.program}")
    tabled.apply(call, entry)
    return unknown_program(call) if entry.builds else prints_only(call)


def entry_of(call: Call) -> Program | None:
    return program(call.program, call.words[1:9])


@cache
def model(reference: str) -> Callable[[Call], Status]:
    """The function that a table entry names. Its module is loaded only when a pipeline runs the program."""
    module, _, function = reference.partition(":")
    handler: Callable[[Call], Status] = getattr(import_module(f"pathway.{module}"), function)
    return handler


def _need_package(call: Call, package: str) -> None:
    """A tool that a package script names is among the project's packages, or those of the whole machine."""
    if call.through_package_script:
        file = find_package(call, package)
        if file is not None and file.lost:
            call.site.need_file(package, file, call.location, "run by a package script")


def find_package(call: Call, package: str, start: str = "") -> File | None:
    folders = [*paths.ancestors(start or call.cwd), "/usr/local/lib"]
    places = (
        paths.child(folder, f"{name}/{package}") for folder in folders for name in names.listed("package_folders")
    )
    found = [file for place in places if (file := call.tree.find(place))]
    return min(found, key=lambda file: file.lost, default=None)


def publish(call: Call, how: str) -> None:
    call.machine.reached_outside = True
    call.site.pipeline.shipments += 1
    if call.machine.job is not None and call.machine.job.made:
        call.site.pipeline.cycle.append(how)
        for artifact in call.machine.job.made:
            artifact.ship()


def prints_only(call: Call) -> Status:
    """For a program that leaves nothing behind but text that the dry run does not work out."""
    if call.stdin is not None and call.stdin.text == "\n" and call.program in ("cut", "tr", "sed"):
        call.stdout.append(call.stdin)  # an empty line stays empty
        return None
    call.stdout.append(computed_from([*call.argv, *([call.stdin] if call.stdin else [])], "output"))
    return None


def unknown_program(call: Call, named: str = "") -> Status:
    """For a command whose work is not followed. `named` is text that names files which it may write."""
    call.leave_gap(Affects.PORTS)
    entry = entry_of(call)
    if entry and entry.model.startswith("languages.") and not named:
        operands.check_command(call)
    launch.note_unfollowed(call, entry)
    if names.is_a("fill_in_variables", call.program):
        call.machine.rewrites += 1
    if call.step is not None:
        call.step.gap = "what it does is not modelled"
    before = twin(call, machine=twin(call.machine))
    call.may_write(_shown(call), named, partial(tabled.configuration, before, entry))
    return prints_only(call)


def _own_program(call: Call, entry: Program | None) -> Found | None:
    """The file behind the command, where the project or its pipeline put it there."""
    name = call.words[0]
    if "/" not in name and call.site.in_image and entry is None:
        folders = [*(part for part in call.env.get("PATH").text.split(":") if part.startswith("/")), *BIN_FOLDERS]
        return _on_path(call, [paths.child(folder, name) for folder in folders])
    if "/" not in name or names.is_installed(name) or not is_known(call.path(name)):
        return None
    found = files.look_for(call.site.project, call.tree, call.cwd, call.path(name) if name[0] == "~" else name)
    if found and _is_followed(found.file):
        return found
    if found and found.file.doubt and launch.is_judged_by_listing(call):
        return None
    if found is None or entry is None:
        files.require(call, name, "run")
    if found is None:
        call.machine.add(Possible(call.cwd, f"the missing {paths.name(name)} may be meant to make it"))
    return None


def _on_path(call: Call, places: list[str]) -> Found | None:
    """Only a name with an ending, such as a script's, is taken for one of the project's that was lost on its way."""
    for path in places:
        if (file := call.tree.find(path)) and file.present and _is_followed(file):
            return Found(path, file)
    lost = (files.look_for(call.site.project, call.tree, "/", path) for path in places if paths.suffix(path))
    return next((found for found in lost if found and _is_followed(found.file)), None)


def _is_followed(file: File) -> bool:
    return not file.folder and (file.origin is not None or file.written is not None or file.product is not None)


def _execute(call: Call, found: Found) -> Status:
    project, name, file = call.site.project, paths.name(call.words[0]), found.file
    if isinstance(file.product, Product) and file.origin is None:
        call.site.need_file(name, file, call.location, "started")
        return file.product.start(call)
    try:
        content = project.read(file.origin) if file.origin else file.written.text.encode() if file.written else b""
    except InputError as error:
        call.site.not_followed(call.location, name, error.reason)
        content = b""
    first_line = content.partition(b"\n")[0]
    call.site.need_file(name, _runnable(call, file, first_line), call.location, "run")
    interpreter = first_line.removeprefix(b"\xef\xbb\xbf").decode(errors="replace").removeprefix("#!").split()
    if not content or b"\0" in content[:1000]:
        return unknown_program(call)
    words = [word for word in map(paths.name, interpreter) if word != "env" and not word.startswith("-")]
    program = words[0] if b"#!" in first_line[:5] and words else "sh"
    flags = ["-e"] if program.endswith("sh") and any(word.startswith("-e") for word in interpreter) else []
    inner = call.running([program, *flags, found.path, *call.argv[1:]])
    return run(replace(inner, through_package_script=False))


def with_line_ends_checked(call: Call, file: File) -> File:
    project, origin = call.site.project, file.origin
    if origin is None or file.edited or not project.read(origin).partition(b"\n")[0].endswith(b"\r"):
        return file
    at, defect = Location(origin, 1), f"{origin} has CRLF line ends, and the CR becomes part of each line's last word"
    loss = Loss("crlf-script", at, defect, "save it with LF line ends", (UnixLineEnds(at),))
    return file.via(loss) if project.keeps_crlf(origin) else file


def _runnable(call: Call, file: File, first_line: bytes) -> File:
    if file.origin is None:
        return file
    origin, at = file.origin, Location(file.origin, 1)
    if file.executable is False and not call.site.project.will_be_executable(origin):
        defect = f"{origin} is run directly, but git has it without the executable bit"
        remedy = f"git update-index --chmod=+x {shlex.quote(origin)}"
        file = file.via(Loss("not-executable", Location(origin), defect, remedy, (MakeExecutable(at),)))
    if first_line.startswith(codecs.BOM_UTF8 + b"#!") and not file.edited and call.site.running:
        defect = f"{origin} starts with a byte order mark, which hides its #! line from the kernel"
        file = file.via(Loss("crlf-script", at, defect, "save it as UTF-8 without a BOM"))
    file = with_line_ends_checked(call, file) if b"#!" in first_line[:5] else file
    return file._replace(trail=(Hop(Stage.ORIGIN, Location(origin), "in the project"), *file.trail))
