"""Shell scripts, as a small tree of typed statements."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from pathway.formats import syntax
from pathway.formats.interpolation import template_word
from pathway.model import limits
from pathway.model.words import Substitution, Text, Variable, Word


class Assignment(NamedTuple):
    name: str
    value: Word
    items: tuple[Word, ...] | None = None  # for an array
    appends: bool = False


class Command(NamedTuple):
    assignments: tuple[Assignment, ...]
    words: tuple[Word, ...]
    line: int


class Declaration(NamedTuple):
    keyword: str
    assignments: tuple[Assignment, ...]
    words: tuple[Word, ...]
    line: int


class Redirected(NamedTuple):
    body: Statement
    redirects: tuple[tuple[str, Word], ...]  # "<<" carries the text itself
    line: int


class Block(NamedTuple):
    statements: tuple[Statement, ...]
    subshell: bool = False


class Chain(NamedTuple):
    first: Statement
    rest: tuple[tuple[str, Statement], ...]  # each with its && or ||


class Pipe(NamedTuple):
    statements: tuple[Statement, ...]


class Negation(NamedTuple):
    body: Statement


class If(NamedTuple):
    condition: Statement
    then: Statement
    otherwise: Statement


class Loop(NamedTuple):
    name: str
    items: tuple[Word, ...] | None  # None for while and until
    body: Statement


class Case(NamedTuple):
    subject: Word
    branches: tuple[tuple[tuple[str, ...], Statement], ...]


class Function(NamedTuple):
    name: str
    body: Statement


class Unparsed(NamedTuple):
    text: str
    line: int
    too_deep: bool = False


Statement = (
    Command | Declaration | Redirected | Block | Chain | Pipe | Negation | If | Loop | Case | Function | Unparsed
)

_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\([$`"\\\n])')
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion", "process_substitution")
_TEST_OPERATIONS = ("unary_expression", "binary_expression", "parenthesized_expression", "test_command")


# The grammar takes no stand-in for a number, and the result is not worked out anyway.
_SUM_WITH_HOLE = re.compile(r"\$\(\([^()\n\ue000\ue002]*[\ue000\ue002][^()\n]*\)\)")


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[Statement, bool]:
    source = _SUM_WITH_HOLE.sub("$((0))", text).encode(errors="replace") + b"\n"
    root = syntax.parse("bash", source)
    if b"|" in source and (ends := sorted(_overrun_line_ends(root, source))):
        root = syntax.parse("bash", b";".join(source[start:end] for start, end in pairwise([0, *ends, len(source)])))
    return _statement(root, 0), root.has_error


def _overrun_line_ends(root: Node, source: bytes) -> Iterator[int]:
    """After a pipeline of three commands, the grammar can take the next lines for more arguments."""
    for command in (node for node in syntax.descendants(root) if node.type == "command"):
        for word, following in pairwise(syntax.operands(command)):
            gap = source[word.end_byte : following.start_byte] + (following.text or b"")[:1]
            if b"\n" in gap.replace(b"\\\n", b"").replace(b"\\\r\n", b""):
                yield word.end_byte


def parse(text: str) -> Statement:
    return _parsed(text)[0]


def is_garbled(text: str) -> bool:
    """Whether the grammar stumbles. It does so on some valid scripts too."""
    return _parsed(text)[1]


def _block(nodes: list[Node], depth: int, subshell: bool = False) -> Block:
    return Block(tuple(_statement(node, depth) for node in nodes if node.is_named and node.type != "comment"), subshell)


def _statement(node: Node, depth: int) -> Statement:
    line, depth = node.start_point[0], depth + 1
    match node.type if depth < limits.NESTING else "":
        case "program" | "compound_statement" | "do_group" | "else_clause" | "subshell":
            return _block(node.children, depth, node.type == "subshell")
        case "command" | "variable_assignments" | "declaration_command" | "unset_command":
            return _command(node, depth)
        case "variable_assignment":
            return Command((_assignment(node, depth),), (), line)
        case "test_command":
            return Command((), tuple(_test_words(node, depth)), line)
        case "redirected_statement":
            body = syntax.field(node, "body")
            redirects = [child for child in node.children if child.type.endswith("_redirect")]
            return _redirect(_statement(body, depth) if body else Block(()), redirects, line, depth)
        case "list":
            return _chain(node, depth)
        case "pipeline":
            return Pipe(_block(node.children, depth).statements)
        case "negated_command":
            return Negation(_block(node.children, depth))
        case "if_statement":
            return _if(node.children, depth)
        case "for_statement" | "while_statement" | "c_style_for_statement":
            values = tuple(_word(item, depth) for item in node.children_by_field_name("value"))
            parts = node.children_by_field_name("condition") if node.type == "while_statement" else []
            body_block = _block([*parts, *node.children_by_field_name("body")], depth)
            return Loop(syntax.text(syntax.field(node, "variable")), values or None, body_block)
        case "case_statement":
            branches = [_branch(item, depth) for item in node.named_children if item.type == "case_item"]
            return Case(_word(syntax.field(node, "value"), depth), tuple(branches))
        case "function_definition":
            return Function(syntax.text(syntax.field(node, "name")), _block(node.children_by_field_name("body"), depth))
    return Unparsed(syntax.text(node), line, depth >= limits.NESTING)


def _chain(node: Node, depth: int) -> Statement:
    rest = []
    while node.type == "list" and len(parts := syntax.operands(node)) == 2:
        operator = "||" if any(child.type == "||" for child in node.children) else "&&"
        rest.append((operator, _statement(parts[1], depth)))
        node = parts[0]
    return Chain(_statement(node, depth), tuple(reversed(rest))) if rest else _block(node.children, depth)


def _if(children: list[Node], depth: int) -> Statement:
    kinds = [child.type for child in children]
    split = kinds.index("then") if "then" in kinds else len(kinds)
    clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
    otherwise: Statement = Block(())
    if clauses and clauses[0].type == "elif_clause" and depth < limits.NESTING:
        otherwise = _if([*clauses[0].children, *clauses[1:]], depth + 1)
    elif clauses:
        otherwise = _statement(clauses[0], depth)
    then = [child for child in children[split:] if child not in clauses]
    return If(_block(children[:split], depth), _block(then, depth), otherwise)


def _branch(item: Node, depth: int) -> tuple[tuple[str, ...], Statement]:
    patterns = item.children_by_field_name("value")
    body = _block([child for child in item.children if child not in patterns], depth)
    return tuple(syntax.text(pattern).strip("\"'") for pattern in patterns), body


def _rejoined(words: tuple[Word, ...]) -> tuple[Word, ...]:
    """The grammar splits `$A:$B-x` into two words, after the second dollar sign."""
    joined: list[Word] = []
    for word in words:
        first = word[0] if word and joined and joined[-1][1:][-1:] == (Text("$"),) else None
        if isinstance(first, Text) and not first.quoted and (name := re.match(r"\w+", first.text)):
            joined[-1] = (*joined[-1][:-1], Variable(name[0]), Text(first.text[name.end() :]), *word[1:])
        else:
            joined.append(word)
    return tuple(joined)


def _command(node: Node, depth: int) -> Statement:
    children, line = syntax.operands(node), node.start_point[0]
    assignments = tuple(_assignment(child, depth) for child in children if child.type == "variable_assignment")
    redirects = [child for child in children if child.type.endswith("_redirect")]
    words = tuple(_word(c, depth) for c in children if c.type != "variable_assignment" and c not in redirects)
    if node.type in ("declaration_command", "unset_command"):
        return Declaration(node.children[0].type, assignments, words, line)
    return _redirect(Command(assignments, _rejoined(words), line), redirects, line, depth)


def _assignment(node: Node, depth: int) -> Assignment:
    value = syntax.field(node, "value")
    name, appends = syntax.text(syntax.field(node, "name")), any(child.type == "+=" for child in node.children)
    if value is not None and value.type == "array":
        return Assignment(name, (), tuple(_word(item, depth) for item in syntax.operands(value)), appends)
    return Assignment(name, _word(value, depth), None, appends)


def _redirect(body: Statement, nodes: list[Node], line: int, depth: int) -> Statement:
    if not nodes:
        return body
    # The grammar hangs a redirect on the whole list or pipeline; the shell hangs it on the last command.
    if isinstance(body, Chain):
        operator, last = body.rest[-1]
        return Chain(body.first, (*body.rest[:-1], (operator, _redirect(last, nodes, line, depth))))
    if isinstance(body, Pipe) and body.statements:
        return Pipe((*body.statements[:-1], _redirect(body.statements[-1], nodes, line, depth)))
    redirects: list[tuple[str, Word]] = []
    trailing: list[Node] = []
    for node in nodes:
        if node.type == "heredoc_redirect":
            redirects.append(("<<", _heredoc(node, depth)))
            nodes += node.children_by_field_name("redirect")
            trailing += [*node.children_by_field_name("right"), *(c for c in node.children if c.type == "pipeline")]
        elif node.type == "herestring_redirect":
            redirects += [("<<", _word(item, depth)) for item in syntax.operands(node)[-1:]]
        elif targets := [_word(target, depth) for target in node.children_by_field_name("destination")]:
            operator = next(child.type for child in node.children if not child.is_named)
            if syntax.text(syntax.field(node, "descriptor")) in ("", "1"):
                redirects.append((operator.removeprefix("&"), targets[0]))
            if operator in ("&>", ">") and targets[0] == (Text("/dev/null"),) and syntax.text(node)[0] in "2&":
                redirects.append(("2>", targets[0]))
            if isinstance(body, Command):
                body = body._replace(words=(*body.words, *targets[1:]))
    result: Statement = Redirected(body, tuple(redirects), getattr(body, "line", line))
    for node in trailing:
        following = _statement(node, depth)
        result = Pipe((result, following)) if node.type == "pipeline" else Block((result, following))
    return result


def _heredoc(node: Node, depth: int) -> Word:
    parts = {child.type: child for child in node.children}
    body = syntax.text(parts.get("heredoc_body"))
    if set(syntax.text(parts.get("heredoc_start"))) & set("'\"\\"):
        return (Text(body, True),)
    if "$(" in body or "`" in body:
        return _quoted(parts["heredoc_body"], depth, 0)
    return template_word(body)


def _test_words(node: Node, depth: int) -> list[Word]:
    if node.type in _TEST_OPERATIONS and depth < limits.NESTING:
        return [word for child in node.children for word in _test_words(child, depth + 1)]
    return [_word(node, depth)]


def _quoted(node: Node, depth: int, margin: int) -> Word:
    source, at = node.text or b"", margin
    parts: list[Text | Variable | Substitution] = []
    for child in [*(child for child in node.children if child.type in _EXPANSIONS), None]:
        # The grammar lets an expansion swallow the space before it.
        lead = len(child.text) - len(child.text.lstrip()) if child and child.text else 0
        end = child.start_byte + lead - node.start_byte if child else len(source) - margin
        literal = _ESCAPED_IN_QUOTES.sub(lambda m: m[1].strip("\n"), source[at:end].decode(errors="replace"))
        parts += [Text(literal, True)] if literal or not parts else []
        if child:
            parts += [part._replace(quoted=True) for part in _word(child, depth)]
            at = child.end_byte - node.start_byte
    return tuple(parts)


def _word(node: Node | None, depth: int) -> Word:
    if node is None:
        return ()
    depth += 1
    match node.type if depth < limits.NESTING else "process_substitution":
        case "command_name" | "concatenation":
            return tuple(part for child in node.children for part in _word(child, depth))
        case "string":
            return _quoted(node, depth, 1)
        case "raw_string":
            return (Text(syntax.text(node)[1:-1], True),)
        case "ansi_c_string":
            return (Text(syntax.text(node)[2:-1].replace("\\n", "\n"), True),)
        case "simple_expansion":
            return (Variable(syntax.text(node).strip()[1:]),)
        case "expansion":
            return (_expansion(node, depth),)
        case "command_substitution":
            return (Substitution(_block(node.children, depth, subshell=True)),)
        case "arithmetic_expansion" | "process_substitution" | "brace_expression":
            return (Substitution(),)
    written = syntax.text(node)
    return (Text(_ESCAPED.sub(lambda match: match[1].strip("\n"), written), "\\" in written),)


def _expansion(node: Node, depth: int) -> Variable | Substitution:
    inner = node.children[1:-1]
    if not inner or not inner[0].is_named:
        return Substitution()
    name = syntax.text(inner[0])
    if len(inner) == 1:
        return Variable(name)
    return Variable(name, inner[1].type, tuple(part for child in inner[2:] for part in _word(child, depth)))
