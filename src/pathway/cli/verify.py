"""`verify`, and its part in `fix --verify`."""

from __future__ import annotations

from argparse import Namespace
from functools import partial

from pathway.audit import Audit, config, price
from pathway.cli import Exit
from pathway.cli.audit import show_for_review
from pathway.cli.workspace import Workspace
from pathway.model.errors import PathwayError
from pathway.output import repair_text, terminal
from pathway.verify import batch, engine, findings, run, selection


def _builder_flags(options: Namespace) -> tuple[str, ...]:
    given = {"--builder": [options.builder], "--cache-from": options.cache_from, "--cache-to": options.cache_to}
    return tuple(f"{flag}={text}" for flag, texts in given.items() for text in texts if text)


def _plan(workspace: Workspace, options: Namespace) -> run.Plan:
    rung = price.Rung[options.rung.upper()] if options.rung else None
    seconds = config.seconds(options.timeout)
    return run.Plan(workspace.history(), workspace.store, rung, options.repeat, seconds, _builder_flags(options))


def _repaired(result: Audit) -> Audit | None:
    from pathway.fix import plan

    planned = plan.plan(result, unsafe=True) if result.defects else None
    return planned.after if planned and planned.repaired else None


def verify(options: Namespace) -> Exit:
    engine.look_for_plugins()
    workspace = Workspace(options, heeds_receipts=False)
    result, plan = workspace.audit(), _plan(workspace, options)
    built = selection.built_services(result)
    if not built and not options.base:
        raise PathwayError("No pipeline here ships an image or a bundle. `pathway audit` shows what was found.")
    shipped = built if options.all else selection.shipped_services(result)
    services = selection.changed_since(result, shipped, options.base) if options.base else shipped
    with terminal.progress_of_each() as progress:
        done = run.verify_and_record(
            result, _repaired(result), services, plan, workspace.ledger, progress, workspace.symptom
        )
    settled = {(each.service, subject) for each in done for subject in each.settled}
    result.unverified = [entry for entry in result.unverified if (entry.service, entry.subject) not in settled]
    result.observe({key for each in done for key in each.disproved}, {key for each in done for key in each.confirmed})
    for each in done:
        findings.add_failures(result, each)
    written = workspace.write_record(result, verifications=[each.as_json() for each in done])
    if options.format == "json":
        terminal.show_json(written)
    elif options.format != "text":
        show_for_review(result, options.format)
    if options.format in ("text", "github"):
        if aside := [name for name in built if name not in shipped]:
            terminal.show(
                [[(f"Left out, as they do not ship: {terminal.some(aside)}. --all takes them.", terminal.FAINT)]]
            )
        if done:
            terminal.show(repair_text.verify_lines(done, price.price(result, plan.history), price.remote_only(result)))
        else:
            terminal.show([[f"No service's inputs have changed since {options.base}, so nothing was built."]])
    return Exit.FAILED if any(each.fails(strict=options.strict) for each in done) else Exit.OK


def is_no_worse(workspace: Workspace, options: Namespace, before: Audit, after: Audit) -> bool:
    """Whether a batch may be kept. If not, it says why."""
    plan, services = _plan(workspace, options), selection.shipped_services(after)
    with terminal.progress_of_each() as progress:
        edited = run.side_by_side(services, plan, partial(run.verify, after, plan), progress)
        doubtful = [each.service for each in edited if not each.passed and each.service in before.services]
        as_is = run.side_by_side(doubtful, plan, partial(run.verify, before, plan), progress)
    earlier, against = {each.service: each.observations for each in as_is}, []
    for each in edited:
        observations = [batch.in_the_original(o, before.project, after.project) for o in each.observations]
        if all(observation.passed is None for observation in observations):
            against += observations
        against += batch.worse(earlier.get(each.service, []), observations)
    if against and options.format == "json":
        terminal.show_json({"changed_files": [], "against_the_batch": [each.as_json() for each in against]})
    elif against:
        terminal.show([["Nothing was changed: the real build is worse with the batch, or could not be tried."]])
        terminal.show(repair_text.observation_lines(against))
    else:
        terminal.say("With the batch: " + "; ".join(f"{each.service} {each.verdict}" for each in edited))
    return not against
