"""The boundary that all printed or stored text passes: no known value, and nothing that acts on a terminal."""

from __future__ import annotations

import re
from bisect import insort
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from pathway.model import looks
from pathway.model.value import HOLE

MASK = "***"
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ue000-\ue002]")
_CREDENTIALS = re.compile(r"(?<=://)[^\s/]+(?=@)")
_REFERENCE = r"\$\{\{[^}']*\}\}|\$\{\w+\}|\$\(\w+\)|\$\w+"
_ONLY_REFERENCES = rf"""(?:{_REFERENCE}|[\s"',\]\\|>{{\[-])*"""
_WORD = rf"""(?:{_REFERENCE}|\$\{{[^}}]*\}}+|"[^"]*"|'[^']*'|[^\s"'])*+"""
_ASSIGNMENTS = (
    r"(?i)^(\s*ENV\s+\w+\s+)(.+)",
    r"""(["'][A-Za-z_][\w.]*=)([^"']*+)""",
    r"""^(\s*-\s+[A-Za-z_][\w.]*=|\s*(?:export\s+)?[A-Z_][A-Z0-9_]*\s*[?:+]?=\s*+)(.+)""",
    rf"""((?<![\w-])[A-Za-z_]\w*+=|(?i:--[\w-]*(?:password|token|secret|key)[= ]|\bBearer ))({_WORD})""",
    r"""((?<!\$\{)(?<![\w$-])["']?(?:[A-Z_][A-Z0-9_]*+|value|default|(?i:[\w-]*(?:password|token)))["']?\s*:\s++)(.+)""",
    r"(\$\{\w+:?[-=])([^}]*+)",
)
_NAMED = re.compile(
    r"""(?<![\w./-])(?:(?P<flag>--[\w-]++)[= ]"""
    r"""|(?P<name>[\w.-]++)\\?["']?(?: ?=>? ?(?!=)|(?P<colon>:)(?: ++|(?=\\?["']))))"""
)
_GIVEN = re.compile(r"""(?:(?:Bearer|Basic) )?(?:\\"(?:(?!\\").)*+(?:\\")?|"(?:\\.|[^"\\])*+"?|'[^']*+'?|[^\s"']++)""")
_BEARER = re.compile(r"(?i)(?<=\bbearer )(?!(?:token|auth)[a-z]*\b)[\w.~+/=-]+")
# What programs write after a name when they complain of it, as in `DB_PASSWORD: unbound variable`.
_COMPLAINT = re.compile(
    r"""(?i)[\[ '"]*(?:(?:unbound|parameter|not|no|is|must|should|cannot|field|invalid|expected|missing|permission"""
    r"""|failed|unable|variable|string must) """
    r"""|(?:required|missing|undefined|null|none|yes|no|true|false)(?![^\s'",.)\]}]))"""
)
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "0", "1", "null", "none")
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_NAMES_A_PLACE = re.compile(r"(?i)(?:host|name|user|region|version|tag|image|service|db|database|dir|env)$")
SHORTEST = 6  # a shorter value, such as a port or a mode, says too little to be worth hiding
_UNMISTAKABLE = 12  # from this length, a value that is not made of words is found even inside a word


class Scrubber:
    """Takes known values out of text, where they stand as whole tokens."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        """`values` are hidden whatever they look like, unless they are very short."""
        self.values: list[str] = []  # the longest first
        self._has: set[str] = set()
        self.hide(*(line for value in values for line in value.splitlines() if len(line.strip()) >= SHORTEST))

    def add(self, name: str, text: str) -> None:
        """Register a variable's value. Its name, which may be empty, and its shape decide whether it is hidden."""
        self.hide(*private_parts(name, text))

    def hide(self, *texts: str) -> None:
        """Hide these, whatever they look like."""
        for value in (line.strip() for text in texts for line in text.splitlines()):
            if value not in self._has and any(map(str.isalnum, value)):
                self._has.add(value)
                insort(self.values, value, key=lambda each: -len(each))

    def __call__(self, text: str) -> str:
        for value in self.values:
            if value in text:
                text = _token(value).sub(MASK, text)
        return _CREDENTIALS.sub(MASK, text) if "://" in text else text


@lru_cache(maxsize=1024)
def _token(value: str) -> re.Pattern[str]:
    if len(value) >= _UNMISTAKABLE and not looks.is_made_of_words(value):
        return re.compile(re.escape(value))
    # A token also starts after an escape such as \n or %3D, and after a flag such as -p.
    before = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\s-p))" if value[0].isalnum() else ""
    after = r"(?![^\W_])" if value[-1].isalnum() else ""
    return re.compile(before + re.escape(value) + after)


def private_parts(name: str, text: str) -> Iterator[str]:
    """What of a variable's value must not be shown."""
    is_secret = looks.is_secret_name(name)
    for line in text.splitlines():
        pieces = [piece.strip() for piece in HOLE.split(line)[::2]]
        for piece in pieces:
            if is_secret and len(pieces) == 1:
                if piece.lower() not in _SWITCHES:
                    yield piece
            elif len(piece) >= SHORTEST and (is_secret or not _is_ordinary(name, piece)):
                yield piece
            yield from _PASSWORD_IN_URL.findall(piece)


def _is_ordinary(name: str, text: str) -> bool:
    if looks.is_word(text) or looks.is_locator(text):
        return True
    return bool(_NAMES_A_PLACE.search(name)) and looks.is_made_of_words(text)


# One for the process, as its streams are: no writer can forget to ask for it.
_withheld = Scrubber()


def withhold(values: Iterable[str]) -> None:
    """Keep these out of all that this command prints or stores from now on."""
    _withheld.hide(*values)


def forget_withheld() -> None:
    global _withheld
    _withheld = Scrubber()


def printable(text: str) -> str:
    text = _withheld(text)
    if text.isascii() and text.isprintable():
        return text
    return _CONTROL.sub("?", HOLE.sub(lambda match: f"<{match[1]}>", text).replace("\t", "  "))


def storable(data: Any, verbatim: Collection[str] = ()) -> Any:
    """JSON data without the withheld values. `verbatim` names the fields that are read back to find something."""
    scrubbed = cache(_withheld.__call__)

    def visit(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: value if key in verbatim else visit(value) for key, value in item.items()}
        if isinstance(item, list | tuple):
            return [visit(value) for value in item]
        return scrubbed(item) if isinstance(item, str) else item

    return visit(data)


def masked_line(line: str) -> str:
    """What a person typed, less whatever is written like an assignment."""
    line = _withheld(line)[:2000]
    for pattern in _ASSIGNMENTS:
        line = re.sub(
            pattern, lambda m: m[0] if re.fullmatch(_ONLY_REFERENCES, m[2]) or m[2] == MASK else m[1] + MASK, line
        )
    return line


def masked_output(line: str) -> str:
    """A line that a tool printed, less the credentials in its URLs and what it assigns to a secret-looking name."""
    line = _BEARER.sub(MASK, _withheld(line)[:2000])
    at = 0
    while named := _NAMED.search(line, at):
        at = named.end()
        if end := _end_of_secret(named):
            line = line[:at] + MASK + line[end:]
    return line


def _end_of_secret(named: re.Match[str]) -> int:
    """Where the secret that follows the name ends, or 0 if none does."""
    line, name = named.string, named["flag"] or named["name"]
    given = _GIVEN.match(line, named.end())
    if not given or not (name == "--key" or looks.is_secret_name(name)):
        return 0
    if re.fullmatch(_ONLY_REFERENCES, given[0]) or not any(map(str.isalnum, given[0])):
        return 0
    if named["flag"] and given[0].startswith(("--", "id=")):
        return 0
    if named["colon"]:
        is_a_name = given[0].isupper() and looks.is_secret_name(given[0])
        before = line[: named.start()]
        if is_a_name or _COMPLAINT.match(line, named.end()) or before.lower().endswith("unexpected "):
            return 0
        if not before.strip(" -") and given[0][0] not in "\"'":
            return len(line)  # as in YAML, where a value may hold spaces
    return given.end()
