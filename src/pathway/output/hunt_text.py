"""`status`, `diff` and `bisect`, for a person at a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pathway.output.terminal import BAD, CROSS, FAINT, GOOD, OPEN, QUERY, STRONG, TICK, Line, count

Facts = dict[str, Any]
_SIGNS = {"success": TICK, "ok": TICK, "arrives": TICK, "failure": CROSS, "broken": CROSS, "lost": CROSS}


def cycle_lines(hunt: Facts) -> Iterator[Line]:
    for number, cycle in enumerate(hunt["cycles"], 1):
        tested = f", testing “{cycle['hypothesis']}”" if cycle["hypothesis"] else ""
        forced = f", forced ({cycle['forced']})" if cycle["forced"] else ""
        shown = ": ".join(filter(None, (cycle["category"] or cycle["result"], cycle["reason"])))
        yield [
            "  ",
            _SIGNS.get(cycle["result"], QUERY),
            f" {number}. ",
            (cycle["at"][:16].replace("T", " "), FAINT),
            f"  {cycle['change']}{tested}{forced} → {shown}",
        ]


def status_lines(facts: Facts) -> Iterator[Line]:
    for symptom in facts["symptoms"]:
        yield [(symptom["symptom"], STRONG), "" if symptom["hunts"] else ": no cycle spent"]
        for hunt in symptom["hunts"]:
            state = (
                ("closed", GOOD)
                if hunt["closed"]
                else ("ALARM" + ", escalated" * hunt["escalated"], BAD)
                if hunt["alarm"]
                else ("open", OPEN)
            )
            yield [
                f"  {count(hunt['cycles_spent'], 'cycle')} on {hunt['target'] or 'a target outside pathway'}: ",
                state,
            ]
            yield from cycle_lines(hunt)
        for item in symptom["hypotheses"]:
            yield [
                f"  {item['id']} ({item['fate']}) {item['text']}",
                *((f"; {e['basis']}: {e['text']}", FAINT) for e in item["evidence"]),
            ]
        for stage, verdicts in symptom["stages"].items():
            yield [
                (f"  {stage:28}", FAINT),
                *(part for verdict in verdicts for part in (_SIGNS.get(verdict, "·"), " ")),
            ]
        yield []
    if facts["failures"]:
        yield [("Failures, the most costly first", STRONG)]
        yield from (
            [f"  {row['category']:18}{row['count']} ×, {row['minutes_lost']} min lost"] for row in facts["failures"]
        )
        yield []
    yield [("Coverage of the files as they are now", STRONG)]
    for row in facts["coverage"]:
        yield [f"  {row['service']}", (f", by {row['pipeline']}", FAINT)]
        yield ["    " + "  ".join(f"{name}: {state}" for name, state in row["stages"].items())]
    yield (
        ["Cheapest next check: ", (facts["next_check"], STRONG)]
        if facts["next_check"]
        else ["Nothing is left to check."]
    )


def diff_lines(rows: list[Facts], first: str, second: str) -> Iterator[Line]:
    width = max(len(first), len(second))
    for row in rows:
        service = f" in {row['service']}" if row["service"] else ""
        yield [(row["subject"], STRONG), service, ": the value differs" if row["value_differs"] else ""]
        for name, side in ((first, row["first"]), (second, row["second"])):
            yield [
                "  ",
                _SIGNS.get(side["state"], QUERY),
                f" {name:{width}}  {side['state']}{': ' if side['detail'] else ''}",
                (side["detail"], FAINT),
            ]
    yield [count(len(rows), "difference") + "." if rows else "The same things reach every consumer."]


def bisect_lines(facts: Facts) -> Iterator[Line]:
    effort = f"{count(facts['audits'], 'try', 'tries')} over {count(facts['commits'], 'commit')}"
    if facts["commit"] is None:
        yield [f"No commit in this range breaks a pathway ({effort}). Try --symptom, or --verify."]
        return
    yield [(facts["commit"][:12], STRONG), f" {facts['title']}", (f"  ({effort})", FAINT)]
    yield from (["  ", CROSS, f" {problem}"] for problem in facts["problems"])
