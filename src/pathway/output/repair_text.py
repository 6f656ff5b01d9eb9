"""What `fix` and `verify` did, for a person at a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pathway.audit import Audit
from pathway.audit.price import Price
from pathway.ledger.events import Fixed
from pathway.model.location import Location
from pathway.output.terminal import BAD, CROSS, FAINT, GOOD, OPEN, QUERY, STRONG, TICK, Line, count, some
from pathway.verify.result import Outcome

if TYPE_CHECKING:
    from pathway.verify.observation import Observation
    from pathway.verify.result import Verification


def preview_lines(preview: list[str]) -> Iterator[Line]:
    styles = {"+": GOOD, "-": BAD, "@": FAINT, " ": ""}
    return ([(line, styles.get(line[0], STRONG))] for line in preview)


def fix_lines(repaired: list[Fixed], files: int, after: Audit, *, unsafe: bool) -> Iterator[Line]:
    for made in repaired:
        yield [TICK, (f" {Location(made.path, made.line)}  ", FAINT), made.remedy]
    done = (
        f"Repaired {count(len(repaired), 'defect')} in {count(files, 'file')}, as one batch."
        if repaired
        else "Nothing was changed."
    )
    if not after.defects and after.suspects:
        left = f" No break is left, but {count(len(after.suspects), 'suspect')}: see `pathway audit`, and `--suspects`."
        yield [(done, STRONG), (left, OPEN), " Next: pathway verify"]
        return
    if not after.defects:
        yield [(done, STRONG), (" The audit is clean.", GOOD), " Next: pathway verify"]
        return
    yield [(done, STRONG), f" {count(len(after.defects), 'defect is', 'defects are')} left:"]
    for defect in after.defects:
        loss = defect.loss
        yield [CROSS, (f" {loss.location}  ", FAINT), defect.summary]
        yield [
            "    ",
            (
                "`pathway fix --unsafe` would: "
                if loss.edits and not loss.safe and not unsafe
                else "Yours to decide: ",
                OPEN,
            ),
            loss.remedy,
        ]


def observation_lines(observations: list[Observation]) -> Iterator[Line]:
    for observation in observations:
        first, *rest = observation.detail.split("\n")
        sign, answer = {True: (TICK, ""), False: (CROSS, ": no"), None: (QUERY, ": not proven")}[observation.passed]
        yield [
            "  ",
            sign,
            f" {observation.subject} {observation.check}{answer}",
            (f", {first}" if first else "", FAINT if observation.passed else ""),
        ]
        for line in rest:
            yield ["      ", ("│ ", FAINT), line]
        if observation.passed is False and observation.location:
            edit = f"  {observation.edit}" if observation.edit else ""
            yield ["      ", ("edit ", FAINT), (str(observation.location), STRONG), (edit, GOOD)]
        if observation.passed is False and observation.may_follow:
            yield ["      ", (f"This may only follow from the failure at {observation.may_follow}.", OPEN)]


def verify_lines(results: list[Verification], cost: Price, remote_only: list[str]) -> Iterator[Line]:
    styles = {Outcome.PROVEN: GOOD, Outcome.FAILED: BAD, Outcome.NOT_PROVEN: OPEN}
    for result in results:
        yield [(result.service, STRONG), f": the {result.rung} rung, because {result.why}"]
        yield from observation_lines(result.observations)
        if result.with_batch:
            yield ["  ", ("With the batch of `pathway fix --unsafe` applied to a scratch copy:", STRONG)]
            yield from observation_lines(result.with_batch)
        if result.supplied:
            yield ["  ", (f"Made up for this run: {some(result.supplied[::-1], 6)}", FAINT)]
        for text in result.disagreements:
            yield ["  ", (text, OPEN)]
        if result.settled:
            yield [f"  This settles: {some(result.settled, 8)}"]
        took = f" in {result.seconds:.0f} s, against {cost.times()} for one remote cycle."
        yield ["  ", (result.verdict.capitalize(), styles[result.outcome]), took, (f" Log: {result.log}", FAINT)]
    if remote_only:
        yield [(f"Only the remote environment can show: {some(remote_only, 6)}.", FAINT)]
    yield _conclusion(results)


def _conclusion(results: list[Verification]) -> Line:
    if failures := sum(len(result.failures) for result in results):
        return [(f"{count(failures, 'failure')} in one run.", BAD), " Mend all, then: pathway verify"]
    if unproven := [result.service for result in results if not result.passed]:
        return [(f"Not proven: {some(unproven)}.", OPEN), " Each ? says what to supply."]
    if all(result.rung >= result.faithful_rung for result in results):
        return ["Receipt written. Next: pathway deploy --once"]
    return ["Receipt written, but `deploy` will ask for a higher rung."]
