"""Programs that make or pass on text."""

from __future__ import annotations

import re

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.shell import redirects
from pathway.engine.shell.words import spaced
from pathway.model import paths
from pathway.model.value import Value, is_known, join

_NEWLINE = Value("\n")


def _unescaped(value: Value) -> Value:
    return join(part.saying(part.text.replace("\\n", "\n")) for part in value.parts or (value,))


def constant(call: Call) -> Status:
    return call.program != "false"


def echo(call: Call) -> Status:
    words, flags = list(call.argv[1:]), ""
    while words and words[0].text in ("-n", "-e", "-ne", "-en"):
        flags += words.pop(0).text
    # Debian's sh reads \n without -e, and people rely on it.
    call.stdout += spaced(map(_unescaped, words))
    if "n" not in flags:
        call.stdout.append(_NEWLINE)
    return True


def printf(call: Call) -> Status:
    template, *pending = [word for word in call.argv[1:] if word.text != "--"] or [Value("")]
    pieces = re.split(r"%[-\d.]*[sbdq]", template.text)
    while True:
        for index, piece in enumerate(pieces):
            if index and pending:
                call.stdout.append(pending.pop(0))
            call.stdout.append(_unescaped(template.saying(piece)))
        if not pending or len(pieces) == 1:
            return True


def cat(call: Call) -> Status:
    operands = Options(call.argv[1:]).words
    for operand in operands:
        files.read(call, operand)
    call.stdout += [redirects.content(call, file) for file in operands] if operands else [call.stdin or Value("")]
    return None


def tee(call: Call) -> Status:
    options, text = Options(call.argv[1:]), call.stdin or Value("")
    for target in options.words:
        redirects.write(call, target, text, append=options.has("-a", "--append"))
    call.stdout.append(text)
    return True


def path_of(call: Call) -> Status:
    options = Options(call.argv[1:])
    operand = next((word.text for word in (*options.operands, *options.after_dashes)), ".")
    if not is_known(operand):
        return programs.prints_only(call)
    text = {"dirname": paths.parent(operand) or ".", "basename": paths.name(operand)}.get(call.program)
    call.stdout += [Value(text or call.path(operand)), _NEWLINE]
    return True


def filter_lines(call: Call) -> Status:
    """`grep -v '^#' .env | xargs` is how scripts read a dotenv file."""
    words, stdin = call.words[1:], call.stdin
    if call.program == "grep" and words[:2] == ["-v", "^#"] and (words[2:] or stdin):
        text = redirects.content(call, words[2]) if words[2:] else stdin or Value("")
        call.stdout += [item for line in text.lines() if not line.text.startswith("#") for item in (line, _NEWLINE)]
    elif call.program == "xargs" and not words and stdin:
        call.stdout.append(stdin)
    elif call.program == "grep":
        options = Options(call.argv[1:], "-e -f -m -A -B -C --include --exclude --exclude-dir")
        if not options.has("-q", "-s", "-qs"):
            for operand in options.words if options.has("-e", "-f") else options.words[1:]:
                files.read(call, operand)
        programs.prints_only(call)
    else:
        if {"sed", "perl", "sh"} & set(words):
            call.machine.rewrites += 1
        programs.unknown_program(call)
    return None
