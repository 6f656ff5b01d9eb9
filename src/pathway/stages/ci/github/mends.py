"""The small slips that leave a workflow's YAML or one of its scripts invalid, each as the edit that undoes it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from pathway.formats.expression import blanked
from pathway.model.edit import Rewrite
from pathway.model.errors import Refused
from pathway.model.location import Location

Mend = tuple[str, tuple[Rewrite, ...]]  # the remedy in words, and its edits
LAST_RESORTS = ("mend its indentation",)  # it makes prose valid too, as the end of the text above it
_BEFORE = 6  # a parser notices a slip up to this many lines late
_SCRIPT = r"[ -]*(run|script):"
_KEY = r"( *(?:- +)?)([\w-]+): *"
# What is wrong wherever it stands.
_EVERYWHERE = {
    "put a space after the dash": (r"^( *)-(?=(name|uses|run|id):)", r"\1- "),
    "indent with spaces": (r"^\t+", "  "),
}


class Lines(NamedTuple):
    path: str
    texts: list[str]

    def depth(self, index: int) -> int:
        return len(self.texts[index]) - len(self.texts[index].lstrip())

    def end(self, index: int, depth: int) -> int:
        """Where the lines after this one stop being indented deeper than `depth`."""
        later = range(index + 1, len(self.texts))
        inside = takewhile(lambda each: not self.texts[each].strip() or self.depth(each) > depth, later)
        return max((each for each in inside if self.texts[each].strip()), default=index) + 1

    def put(self, index: int, count: int, *texts: str) -> tuple[Rewrite]:
        return (Rewrite(Location(self.path, index + 1), count, texts),)

    def shifted(self, start: int, end: int, by: int) -> list[str]:
        rows = ((self.depth(each), self.texts[each].lstrip()) for each in range(start, end))
        return [" " * (depth + by) + text if text else "" for depth, text in rows]


def of_yaml(lines: Lines, refusal: Refused) -> Iterator[Mend]:
    index = min(refusal.location.line, len(lines.texts)) - 1
    if index < 0:
        return
    if refusal.reason.endswith(" twice"):
        yield from _repeated(lines, index)
    elif not re.search("not valid YAML|alias", refusal.reason):
        yield from _reshaped(lines, index)
        for inner in range(index, lines.end(index, lines.depth(index))) if refusal.reason.endswith("lacks run") else ():
            yield from _moved(lines, inner) if re.match(" *(run|uses):", lines.texts[inner]) else ()
        if refusal.reason.endswith("lacks jobs"):
            jobs = (each for each in range(1, len(lines.texts)) if re.match(r"  [\w-]+:", lines.texts[each]))
            for each in (
                each for each in jobs if re.search("runs-on:", "".join(lines.texts[each : lines.end(each, 2)]))
            ):
                yield "put the jobs under `jobs`", lines.put(each, 1, "jobs:", lines.texts[each])
        yield from _moved(lines, index) if re.search("no field (?!uses)", refusal.reason) and not refusal.guess else ()
        yield from (
            mend for near in range(index, lines.end(index, lines.depth(index)) + 1) for mend in _dashes(lines, near)
        )
    else:
        for remedy, (old, new) in _EVERYWHERE.items():
            alike = (each for each in range(len(lines.texts)) if "\t" in old or lines.depth(each) == lines.depth(index))
            changed = ((each, re.sub(old, new, lines.texts[each])) for each in alike)
            yield remedy, tuple(lines.put(each, 1, text)[0] for each, text in changed if text != lines.texts[each])
        for near in (each for each in range(max(index - _BEFORE, 0), index + 1) if lines.texts[each].strip()):
            yield from (*_moved(lines, near), *_retyped(lines, near))
        # The first of several siblings sets their indentation, and the parser stumbles only at the second.
        keys = [each for each in range(index) if re.match(_KEY, lines.texts[each])]
        parent = next((each for each in reversed(keys) if lines.depth(each) < lines.depth(index)), index)
        for first in [each for each in keys if each > parent][:1]:
            yield from _moved(lines, first)


def suspected(lines: Lines, line: int) -> Iterator[Sequence[int]]:
    """The numbers of the lines that may be to blame for an error here, the fewest first."""
    near = [
        each
        for each in range(min(line, len(lines.texts)) - 1, max(line - _BEFORE, 0) - 1, -1)
        if lines.texts[each].strip()
    ]
    starts = (each for each in reversed(range(min(line, len(lines.texts)))) if re.match(r" +- \w+:", lines.texts[each]))
    marks = [each + 1 for each, text in enumerate(lines.texts) if re.match(r"(<{7}|={7}|>{7})( |$)", text)][:3]
    if len(marks) == 3 and marks[0] - 1 in near:  # of a merge's two sides, the first is read
        yield [marks[0], *range(marks[1], marks[2] + 1)]
    yield from ([each + 1] for each in near)
    for each in (*near, *islice(starts, 1)):
        yield range(each + 1, lines.end(each, lines.depth(each)) + 1)


def _moved(lines: Lines, index: int) -> Iterator[Mend]:
    follows_a_value = re.match(r" *[A-Z]\w+: \S", lines.texts[index - 1]) and lines.depth(index) > lines.depth(
        index - 1
    )
    if follows_a_value and not re.match(r" *[A-Z][A-Z0-9_]+:", lines.texts[index]):
        return  # it may be the rest of that value, which would then be shown as a name
    own, around = lines.depth(index), range(max(index - 20, 0), min(index + 20, len(lines.texts)))
    depths = {lines.depth(each) + more for each in around if lines.texts[each].strip() for more in (0, 2)}
    for depth in sorted(depth for depth in depths if 0 < abs(depth - own) <= 4):
        for end in sorted({index + 1, lines.end(index, own), lines.end(index, own - 1)}):
            if end - index <= 40:
                yield "mend its indentation", lines.put(index, end - index, *lines.shifted(index, end, depth - own))


def _retyped(lines: Lines, index: int) -> Iterator[Mend]:
    text = lines.texts[index]
    if plain := re.fullmatch(rf"{_KEY}(?<!with: )(?![|>'\"])(.*: .*|[{{*@`].*)", text if " #" not in text else ""):
        quoted = plain[3].replace("'", "''")
        yield "put the value in quotes", lines.put(index, 1, f"{plain[1]}{plain[2]}: '{quoted}'")
    if joined := re.fullmatch(r"( *)(with|env): +([\w-]+: .*)", text):
        yield (
            "give the entry a line of its own",
            lines.put(index, 1, f"{joined[1]}{joined[2]}:", f"{joined[1]}  {joined[3]}"),
        )
    if starred := re.fullmatch(r"(.*\[ *)(\*[\w*/.-]*)( *\])", text):
        yield "put the value in quotes", lines.put(index, 1, f"{starred[1]}'{starred[2]}'{starred[3]}")
    if spaced := re.fullmatch(r"( *(?:- )?[a-z-]+) ?:(\w.*)", text):
        yield "put a space after the colon", lines.put(index, 1, f"{spaced[1]}: {spaced[2]}")
    if bullet := re.fullmatch(r"( *)[*+]( [a-z-]+: .*)", text):
        yield "start the item with a dash", lines.put(index, 1, f"{bullet[1]}-{bullet[2]}")
    is_a_key = lines.end(index, lines.depth(index)) > index + 1 or re.match(" *(workflow_|pull_request|push *$)", text)
    if is_a_key and re.fullmatch(r" *[a-z][\w-]*", text.rstrip()):
        yield "put a colon after the key", lines.put(index, 1, f"{text.rstrip()}:")
    if text.count("]") > text.count("[") and text.endswith("]"):
        yield "take the last bracket out", lines.put(index, 1, text[:-1])
    if re.fullmatch(r" *[A-Z][\w ,.']+" if index else r"[^\s:#-][^:]*", text) and len(text.split()) > 3:
        yield "make this line a comment", lines.put(index, 1, " " * lines.depth(index) + "# " + text.lstrip())
    if item := re.fullmatch(r"( *- )([*@`][^']*)", text):
        yield "put the value in quotes", lines.put(index, 1, f"{item[1]}'{item[2]}'")
    if quoted_wrongly := re.fullmatch(rf"""{_KEY}'([^"\\]*\w'\w[^"\\]*)'""", text):
        indent, key, inner = quoted_wrongly.groups()
        yield "put the value in double quotes", lines.put(index, 1, f'{indent}{key}: "{inner}"')
    if text.lstrip().startswith("#") and index and lines.depth(index - 1) > lines.depth(index):
        yield "indent this comment", lines.put(index, 1, " " * lines.depth(index - 1) + text.lstrip())


def _new_step(lines: Lines, index: int) -> Iterator[Mend]:
    """Not where the new one would lose the old one's condition, variables or folder."""
    depth = lines.depth(index)
    start = next(
        (each for each in reversed(range(index)) if lines.texts[each].strip() and lines.depth(each) < depth), 0
    )
    if not any(re.match(r"[ -]*(if|env|working-directory):", text) for text in lines.texts[start:index]):
        yield "start a new step here", lines.put(index, 1, " " * (depth - 2) + "- " + lines.texts[index].lstrip())


def _dashes(lines: Lines, index: int) -> Iterator[Mend]:
    text = lines.texts[index] if index < len(lines.texts) else ""
    if re.match(r" *- (?!name:)[\w-]+:", text):
        yield "take the dash out, so that this is one step", lines.put(index, 1, text.replace("-", " ", 1))
    elif re.match(r"  +run:", text):
        yield from _new_step(lines, index)


def _repeated(lines: Lines, index: int) -> Iterator[Mend]:
    """Of two plain values, most readers of YAML take the later."""
    key = re.match(_KEY, lines.texts[index])
    before = (each for each in reversed(range(index)) if key and lines.texts[each].startswith(key[0].rstrip()))
    first = next(before, None)
    if key and key[2] in ("if", "needs", "environment"):
        return  # either may be what keeps a deploy in its place
    if key and key[2] in ("run", "uses"):
        yield from _new_step(lines, index)
    elif key and first is not None and lines.texts[first].rstrip() != key[0].rstrip():
        yield "keep the later of the two", lines.put(first, lines.end(first, lines.depth(first)) - first)
    elif key and first is not None:
        end, inner = lines.end(first, len(key[1])), lines.end(index, len(key[1]))
        merged = [*lines.texts[index + 1 : inner], *lines.texts[end:index]]
        yield "merge the two", lines.put(end, inner - end, *merged)


def _as_entry(text: str) -> str:
    """YAML would drop the last zero of a version."""
    return re.sub(r": (\d+\.\d*0)$", r': "\1"', re.sub(r"(\w)[=:] ?", r"\1: ", text, count=1))


def _reshaped(lines: Lines, index: int) -> Iterator[Mend]:
    text, depth = lines.texts[index], lines.depth(index)
    end = lines.end(index, depth)
    if nested := re.fullmatch(r"( *- )\[ *([^],]*?) *\]", text):
        yield "take the brackets off", lines.put(index, 1, nested[1] + nested[2])
    if text.strip() == "-":
        yield "take the dash out", lines.put(index, 1)
    inner = lines.texts[index + 1 : end]
    if (
        re.fullmatch(r" *(push|pull_request): *", text)
        and inner
        and all(re.match(r" *(- \W?[a-uw-z]|$)", each) for each in inner)
    ):
        yield (
            "list them under `branches`",
            lines.put(index, end - index, text, " " * (depth + 2) + "branches:", *lines.shifted(index + 1, end, 2)),
        )
    elif (
        re.fullmatch(rf"(?! *(push|pull_request):){_KEY}", text)
        and inner
        and all(re.match(r" *(- [^:]|- \S+$|- .*\$\{\{|$)", each) for each in inner)
    ):
        items = (re.sub(r"""- (["']?)(.*)\1$""", r"\2", each) for each in inner)
        yield "write them as lines of one text", lines.put(index, end - index, f"{text.rstrip()} |", *items)
    if re.fullmatch(_KEY, text) and inner and all(re.match(r" *- \w+[=:]", each) for each in inner):
        entries = (_as_entry(each.replace("- ", "", 1)) for each in inner)
        yield "write each as NAME: value", lines.put(index + 1, len(inner), *entries)
    pairs = list(takewhile(re.compile(r" *\w+=").match, lines.texts[index:]))
    if pairs:
        yield "write each as NAME: value", lines.put(index, len(pairs), *map(_as_entry, pairs))
    if re.match(r" *(?!uses|run|with|env)[\w-]+: ", text) and re.match(r"[ -]*uses:", lines.texts[index - 1]):
        end = lines.end(index, depth - 1)
        yield "put it under `with`", lines.put(index, end - index, " " * depth + "with:", *lines.shifted(index, end, 2))


def of_script(lines: Lines, line: int) -> Iterator[Mend]:
    starts = (each for each in reversed(range(min(line, len(lines.texts)))) if re.match(_SCRIPT, lines.texts[each]))
    start = next(starts, None)
    if start is None:
        return
    if re.search(r"run: *>-? *$", lines.texts[start]):
        yield "write `run: |`", lines.put(start, 1, lines.texts[start].replace(">", "|"))
    last = lines.end(start, len(re.split("[a-z]", lines.texts[start])[0]))
    inner = lines.texts[start + 1 : last]
    if inner and all(re.match(r" *(- |$)", each) for each in inner):
        yield "take the dashes out", lines.put(start + 1, len(inner), *(each.replace("- ", "", 1) for each in inner))
    for index in range(start, min(last, start + 200)):
        text, depth = lines.texts[index].rstrip(), lines.depth(index)
        for quote in (quote for quote in "\"'" if blanked(text).count(quote) % 2):
            if text.endswith(quote) and not re.search(f"[ =]{quote}", text):
                yield "take the last quote out", lines.put(index, 1, text[:-1])
            elif not re.search(r" (>|>>|\||&&|\|\|) |; ", text.rpartition(quote)[2]):
                yield "close the quote", lines.put(index, 1, re.sub(r"( \\)?$", rf"{quote}\1", text, count=1))
        if text.endswith("\\") and re.fullmatch(r" *(fi|done|else)", "".join(lines.texts[index + 1 : index + 2])):
            yield "take the backslash out", lines.put(index, 1, text[:-1].rstrip())
        if text.strip() in ("fi", "done") and index + 1 == line:
            yield f"take this {text.strip()} out", lines.put(index, 1)
        if text.lstrip().startswith("elif ") and index + 1 == line:
            yield "write if", lines.put(index, 1, text.replace("elif", "if", 1))
        if command := re.fullmatch(r"( *(?:el)?if )\[\[ ([a-z]+ [^&|]*) \]\](; then)?", text):
            yield "take the brackets off the command", lines.put(index, 1, "".join(command.groups("")))
        if re.search(r"[^ ]\]\](;|$)", text):
            yield "put a space before ]]", lines.put(index, 1, re.sub(r"([^ ])\]\](;|$)", r"\1 ]]\2", text))
        if re.match(r" *(if|elif|else|for|while)\b", text):
            end, word = lines.end(index, depth), "done" if re.match(" *(for|while)", text) else "fi"
            if not re.match(r" *(elif|else|fi|done)\b", "".join(lines.texts[end : end + 1])):
                yield f"end it with {word}", lines.put(end - 1, 1, lines.texts[end - 1], " " * depth + word)
