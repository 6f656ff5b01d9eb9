"""`explain` and `completion`."""

from __future__ import annotations

from argparse import Namespace

from pathway.cli import Exit
from pathway.cli.arguments import build_parser
from pathway.model.errors import PathwayError
from pathway.model.resemblance import closest
from pathway.output import terminal
from pathway.output.terminal import BAD, FAINT, GOOD, STRONG, Line
from pathway.rules.catalogue import catalogue


def explain(options: Namespace) -> Exit:
    rules = catalogue()
    if options.rule and options.rule not in rules:
        close = closest(options.rule, rules)
        raise PathwayError(
            f"There is no rule {options.rule}. "
            + (f"Did you mean {close}?" if close else "`pathway explain` lists them.")
        )
    if options.format == "json":
        terminal.show_json(
            rules[options.rule]._asdict() if options.rule else [rule._asdict() for rule in rules.values()]
        )
    elif not options.rule:
        terminal.show([(f"{rule.id:27}", STRONG), rule.check] for rule in rules.values())
    else:
        rule = rules[options.rule]
        lines: list[Line] = [[(rule.id, STRONG), f": {rule.check}"], [], [rule.why], []]
        lines.append([f"Precision: {rule.precision}" + (", so it reports only suspects." if rule.distrust else ".")])
        for title, style, example in (("Broken", BAD, rule.broken), ("Repaired", GOOD, rule.repaired)):
            lines += [[], [(title, style)], *([f"    {row}"] for row in example.strip().split("\n"))]
        terminal.show([*lines, *([[], [(rule.doc, FAINT)]] if rule.doc else [])])
    return Exit.OK


def completion(options: Namespace) -> Exit:
    import shtab

    script = shtab.complete(build_parser(), options.shell)
    if options.format == "json":
        terminal.show_json({"shell": options.shell, "script": script})
    else:
        print(script)
    return Exit.OK
