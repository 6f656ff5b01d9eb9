"""Programs that move, remove or change files."""

from __future__ import annotations

import re
from collections.abc import Callable

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status, known_part
from pathway.engine.system import users
from pathway.formats import sed
from pathway.model import paths
from pathway.model.file import FOLDER, File
from pathway.model.layers import Amended, Copied, Possible, Put, Removed, Unknown
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import has_wildcard
from pathway.model.value import Value, hole, is_known


def _matches(call: Call, operand: str) -> list[str]:
    path = call.path(operand)
    return call.tree.glob(path) if has_wildcard(path) else [path]


def _is_built(call: Call, path: str) -> bool:
    file = call.tree.find(path)
    return file is not None and file.present and file.product is not None


def copy(call: Call) -> Status:
    options = Options(call.argv[1:], "-t --target-directory -m -o -g")
    operands = [*options.words, *options.texts("-t", "--target-directory")]
    if call.program == "install" and options.has("-d"):
        return create(call.running(["mkdir", *operands]))
    if len(operands) < 2 or not all(map(is_known, [call.cwd, *operands])) or options.has("--parents"):
        for source in operands[:-1] if call.in_workflow and call.program != "ln" else ():
            files.read(call, source)
        place = call.path(operands[-1] if operands[1:] else ".")
        call.may_make(place, f"{call.program} at {call.location} may put it there")
        return programs.unknown_program(call)
    *sources, destination = operands
    target = call.path(destination)
    existing = call.tree.find(target)
    into = destination.endswith("/") or len(sources) > 1 or bool(existing and existing.folder and existing.present)
    into = (
        into or options.has("-t", "--target-directory") or (target.endswith("bin") and call.site.in_image)
    ) and not options.has("-T")
    hop = Hop(Stage.SHELL, call.location, f"{call.program} to {paths.name(target) or '/'}")
    for source in sources:
        matches = _matches(call, source)
        if has_wildcard(source) and not matches and call.program != "ln":
            files.read(call, source)
        is_one_file = not into and bool(matches) and paths.suffix(target) == paths.suffix(source) != ""
        if is_one_file and len(built := [path for path in matches if _is_built(call, path)]) > 1:
            defect = f"{source} matches {' and '.join(map(paths.name, built))}, and {destination} is no folder"
            call.refuse(source, Kind.FILE, "file-refused", defect, "name the one file that is meant")
        by_pattern = has_wildcard(source) and not is_one_file
        if by_pattern and destination.endswith("/") and paths.suffix(source):
            files.need_folder(call, paths.child(target, "any"))
        if by_pattern:
            call.machine.add(Possible(target, f"{call.location} copies files by pattern"))
        for path in matches:
            name = paths.name(path) if (into or by_pattern) and not source.endswith("/.") else ""
            placed, file = paths.child(target, name), call.tree.find(path)
            if call.program != "ln" and not has_wildcard(source) and (found := files.read(call, source)):
                path, file = found
            if file and file.folder and file.present and call.program == "cp" and not by_pattern:
                _need_recursion(call, options, source)
            is_a_file = not file.folder if file and file.origin else paths.suffix(path)
            if is_a_file and not any("D" in flag for flag, _ in options.flags):
                files.need_folder(call, placed)
            if file is None or call.tree.find(path) is None or (call.program == "ln" and not file.present):
                call.machine.add(Unknown(placed, f"{call.location} puts it there from a place that is not followed"))
                continue
            rival = call.tree.find(placed) if call.site.unsure else None
            call.machine.add(Copied(call.tree, path, placed, hop))
            if rival is not None and rival.product is not None:  # which of the two builds ends up here is not known
                _change(call, [placed], lambda file: file._replace(product=None))
            if call.program == "install":
                _change(call, [placed], lambda file: file._replace(executable=True))
            if call.program == "mv" and not call.site.unsure and paths.below(path, placed) is None:
                call.machine.add(Removed(path))
    return None


def _need_recursion(call: Call, options: Options, source: str) -> None:
    is_recursive = any(re.match("-[a-zA-Z]*[arR]|--(arch|rec)", flag) for flag, _ in options.flags)
    if not is_recursive and call.in_workflow and source in call.site.project.line(call.location):
        defect = f"{source} is a folder, which cp leaves out without -r"
        call.refuse(source, Kind.FILE, "command-refused", defect, "add -r", call.edit("cp ", "cp -r "))


def remove(call: Call) -> Status:
    for operand in Options(call.argv[1:]).words:
        if not call.site.unsure and is_known(operand) and operand.strip("/*"):
            for path in _matches(call, operand):
                call.machine.add(Removed(path))
    return None


def create(call: Call) -> Status:
    for operand in Options(call.argv[1:], "-m").words:
        if "{" in operand or not is_known(operand):
            pattern = call.path(re.sub(r"\{.*\}", hole("braces"), operand))
            call.may_make(pattern, f"{call.program} at {call.location} may make it")
        elif call.tree.has(call.path(operand)):
            _need_to_be_new(call, operand)
        else:
            if not any(word.startswith("-") for word in call.words):
                files.need_folder(call, operand)
            call.machine.add(Put(call.path(operand), FOLDER if call.program == "mkdir" else File(written=Value(""))))
    return None


def _need_to_be_new(call: Call, operand: str) -> None:
    """Only a folder that git has is sure to be there: a workstation's own, or a guessed one, may not."""
    file, has_flags = call.find(operand), any(word.startswith("-") for word in call.words[1:])
    is_there = file and file.tracked and (file.origin or (call.site.in_image and call.path(operand) == call.cwd))
    is_clean = call.site.in_image or call.site.pipeline.in_ci
    if call.program == "mkdir" and is_there and is_clean and not (has_flags or call.site.running or call.may_fail):
        defect = f"{operand} is there already, so mkdir fails"
        call.refuse(operand, Kind.FILE, "file-refused", defect, "add -p", call.edit("mkdir ", "mkdir -p "))


def _change(call: Call, operands: list[str], change: Callable[[File], File]) -> None:
    for operand in operands:
        for path in _matches(call, operand) if is_known(operand) else ["/"]:
            call.machine.add(Amended(path, change))


def grants_execute(mode: str) -> bool:
    return any(int(digit) % 2 for digit in mode[-3:]) if mode.isdecimal() else "x" in mode or not is_known(mode)


def chmod(call: Call) -> Status:
    mode, *operands = Options(call.argv[1:]).words or [""]
    for operand in operands:
        if found := files.read(call, operand):
            users.need_ownership(call, found.path, found.file)
    if grants_execute(mode):
        _change(call, operands, lambda file: file._replace(executable=True))
    return None


def _find_and_run(call: Call, start: list[str]) -> None:
    _change(call, start, lambda file: file._replace(edited=not file.folder, executable=None))
    call.machine.rewrites += 1
    if {"cp", "mv", "install", "ln"} & set(call.words):
        for place in call.words[1:]:
            if is_known(call.path(place)) and place[:1] not in "-{;+":
                call.machine.add(Possible(call.path(place), f"find at {call.location} may put it there"))
    programs.unknown_program(call)


def edit(call: Call) -> Status:
    options = Options(call.argv[1:], "-e -f")
    if call.program == "find":
        if {"-exec", "-execdir"} & set(call.words):
            _find_and_run(call, options.words[:1])
        return programs.prints_only(call)
    if options.has("-n", "--newfile") and call.program == "dos2unix" and len(options.words) == 2:
        copy(call.running(["cp", *options.operands]))
    is_filter = call.program in ("sed", "perl", "yq")
    if call.program == "sed":
        for script in options.texts("-e") or options.words[:1]:
            if call.in_workflow and (fault := sed.fault(script)):
                remedy, guess = "part it with a sign that its text does not hold", "a value may turn out otherwise"
                loss = Loss("command-refused", call.location, f"sed refuses this script: {fault}", remedy, guess=guess)
                call.site_if_it_stops.broken("sed", Kind.PROGRAM, loss, fatal=True)
        for operand in options.words if options.has("-e", "-f", "--expression") else options.words[1:]:
            if re.fullmatch(r"(?!s/)[\w./-]*[./][\w.-]+", operand):
                files.read(call, operand)
    if is_filter and not any(name.startswith(("-i", "--in", "-pi", "-ri", "-Ei")) for name, _ in options.flags):
        return programs.prints_only(call)
    call.machine.rewrites += 1
    starts_with_script = is_filter and not options.has("-e", "-f")
    _change(call, options.words[1:] if starts_with_script else options.words, lambda file: file._replace(edited=True))
    return None


def switch_branch(call: Call) -> Status:
    """A new branch keeps the files as they are, unless it starts somewhere else."""
    starts = Options(call.argv[2:], "-b -B -c -C").words
    if any(start != "HEAD" and not re.fullmatch(r"\W(github\.sha|GITHUB_SHA)\W", start) for start in starts):
        call.machine.add(Possible(known_part(call.cwd), f"git {call.words[1]} at {call.location} may put it there"))
    return None
