"""tar and zip. One that packs reads its operands and writes one file; one that unpacks may fill its folder."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine import files, programs, tabled
from pathway.engine.call import Call, Options, Status
from pathway.model.file import File
from pathway.model.layers import Put
from pathway.model.value import is_known


def tar(call: Call) -> Status:
    letters = call.words[1] if call.words[1:] else ""
    if not re.fullmatch(r"-?[a-zA-Z]*f[a-z]*", letters) or "c" not in letters or not call.words[2:]:
        if entry := programs.entry_of(call):
            tabled.apply(call, entry)
        return programs.prints_only(call)
    options = Options(call.argv[3:], "-C --exclude")
    folder = options.texts("-C")
    # The value of another flag would look like an operand, and -C holds only for those after it.
    is_plain = all(name in ("-C", "--exclude") for name, _ in options.flags) and not (folder and options.words[1:])
    for operand in options.words if is_plain and call.in_workflow else ():
        files.read(replace(call, cwd=call.path(options.text("-C") or ".")), operand)
    return _pack(call, call.words[2])


def zip_up(call: Call) -> Status:
    """It only warns of an operand that is missing, unless they all are."""
    words = call.argv[1 : next((n for n, word in enumerate(call.words) if word in ("-x", "-i")), None)]
    options = Options(words, "-P -Z -b -n -t -s -O")
    name, *operands = options.words or ["-"]
    is_lacking = operands and not any(call.tree.expect(call.path(each)) for each in operands)
    if call.in_workflow and is_lacking and not options.has("-d"):
        files.read(call, operands[0])
    return _pack(call, name if "." in name.rpartition("/")[2] or name == "-" else f"{name}.zip")


def _pack(call: Call, archive: str) -> Status:
    if archive != "-":
        path = call.path(archive)
        files.need_folder(call, archive)
        if is_known(path):
            call.machine.add(Put(path, File()))
        else:
            call.may_make(path, f"{call.program} at {call.location} may make it")
        if call.machine.job:
            call.machine.job.archives.append(path)
    return programs.prints_only(call)
