"""`$NAME` and `${NAME:-default}` outside a shell: in Dockerfiles, Compose files and dotenv files."""

from __future__ import annotations

import re
from functools import lru_cache

from pathway.model import limits
from pathway.model.words import Substitution, Text, Variable, Word

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_OPERATOR = re.compile(r":?[-+?]|##?|%%?|//?")


class _Lexer:
    def __init__(self, text: str, quotes: bool, escape: str) -> None:
        self.text, self.quotes, self.escape, self.at = text, quotes, escape, 0

    def word(self, until: str = "", quoted: bool = False, depth: int = 0) -> Word:
        parts: list[Text | Variable | Substitution] = []
        run: list[str] = []

        def add(*more: Text | Variable | Substitution) -> None:
            if run:
                parts.append(Text("".join(run), quoted))
                run.clear()
            parts.extend(more)

        while self.at < len(self.text):
            char, following = self.text[self.at], self.text[self.at + 1 : self.at + 2]
            self.at += 1
            if char == until:
                break
            if char == self.escape and following and self._escapes(following, quoted):
                add(Text(following, True))
                self.at += 1
            elif char == "$" and depth < limits.NESTING:
                add(self._variable(quoted, depth))
            elif self.quotes and not quoted and char == '"':
                add(Text("", True), *self.word('"', True, depth + 1))
            elif self.quotes and not quoted and char == "'":
                end = self.text.find("'", self.at)
                end = len(self.text) if end < 0 else end
                add(Text(self.text[self.at : end], True))
                self.at = end + 1
            else:
                run.append(char)
        add()
        return tuple(parts)

    def _escapes(self, char: str, quoted: bool) -> bool:
        if not self.quotes:
            return char == "$"
        return not quoted or char in ('"', "$", self.escape)

    def _variable(self, quoted: bool, depth: int) -> Text | Variable:
        braced = self.text.startswith("{", self.at)
        name = _NAME.match(self.text, self.at + braced)
        if name is None:
            return Text("$", quoted)
        self.at = name.end()
        if not braced:
            return Variable(name[0], quoted=quoted)
        operator = _OPERATOR.match(self.text, self.at)
        self.at = operator.end() if operator else self.at
        operand = self.word("}", quoted, depth + 1)
        return Variable(name[0], operator[0] if operator else "other" if operand else "", operand, quoted)


@lru_cache(maxsize=4096)
def docker_word(text: str, escape: str = "\\") -> Word:
    return _Lexer(text, quotes=True, escape=escape).word()


def compose_word(text: str) -> Word:
    return _Lexer(text, quotes=False, escape="$").word()


def template_word(text: str) -> Word:
    """Quotes are ordinary characters, and only `\\$` is an escape: dotenv values and heredocs."""
    return _Lexer(text, quotes=False, escape="\\").word(quoted=True)
