"""`audit`, `trace`, `init` and `accept`."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from pathlib import Path

from pathway.audit import Audit, record
from pathway.cli import Exit
from pathway.cli.workspace import Workspace
from pathway.model import paths
from pathway.model.errors import PathwayError
from pathway.model.resemblance import closest
from pathway.output import audit_text, terminal
from pathway.project import git


def audit(options: Namespace) -> Exit:
    if options.base and options.online:
        raise PathwayError("--online asks about today's settings, which no earlier commit has. Run it without --base.")
    workspace = Workspace(options, carries_symptom=False)
    result = workspace.audit()
    if options.base:
        from pathway.audit.baseline import compare_with

        compare_with(result, options.base)
    written = None
    if not options.no_record and result.walk.pipelines:
        try:
            written = workspace.write_record(result)
        except (OSError, PathwayError) as error:
            terminal.say(f"pathway: the record was not written: {getattr(error, 'strerror', error)}")
    if options.format == "json":
        terminal.show_json(written or record.record(result, workspace.history()))
    elif options.format != "text":
        show_for_review(result, options.format)
    if options.format in ("text", "github"):
        terminal.show(audit_text.audit_lines(result, workspace.history(), verbose=options.verbose))
    return Exit.FAILED if result.fails(strict=options.strict, on_suspects=options.fail_on == "suspect") else Exit.OK


def show_for_review(result: Audit, output_format: str) -> None:
    from pathway.output import ci_formats, markdown

    if output_format in ("sarif", "gitlab"):
        terminal.show_json(ci_formats.sarif(result) if output_format == "sarif" else ci_formats.gitlab(result))
        return
    terminal.show_document(ci_formats.github(result) if output_format == "github" else markdown.audit_markdown(result))
    if output_format == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(summary, "a", encoding="utf-8") as stream:
            stream.write("\n".join(markdown.audit_markdown(result)) + "\n")


def trace(options: Namespace) -> Exit:
    result, name = Workspace(options, carries_symptom=False).audit(), options.name.removeprefix("./")
    routes = [route for route in result.routes if name in (route.subject, paths.name(route.subject))]
    routes = routes or [route for route in result.routes if any(step.location.path == name for step in route.trail[:1])]
    if not routes:
        raise PathwayError(_why_no_route(result, name))
    if options.format == "json":
        drawn = [
            {
                "service": r.service,
                "pipelines": r.pipelines,
                "verdict": r.verdict,
                "doubt": r.need.doubt,
                "pathway": list(record.rows(r, {})),
            }
            for r in routes
        ]
        terminal.show_json({"subject": name, "routes": drawn})
    else:
        terminal.show(audit_text.trace_lines(result, routes))
    return Exit.FAILED if any(route.verdict == "broken" for route in routes) else Exit.OK


def _why_no_route(result: Audit, name: str) -> str:
    """Having no route does not show that nothing uses it."""
    mentions = git.files_naming(result.project.root, name)
    gaps = [str(entry.location) for entry in result.unverified if entry.rule in ("not-followed", "unreadable-file")]
    close = closest(name, {route.subject for route in result.routes})
    sentences = (
        f"No use of {name} was followed.",
        f"It is named in {terminal.some(mentions)}, but not followed from there to a consumer." if mentions else "",
        f"These were not followed, and may use it: {terminal.some(gaps)}." if gaps else "",
        f"Did you mean {close}?" if close else "`pathway audit --verbose` lists what was followed.",
    )
    return " ".join(filter(None, sentences))


def _create(root: Path, name: str, text: str) -> None:
    file = root / name
    if not file.parent.resolve().is_relative_to(root):
        raise PathwayError(f"{name} would lie outside the project, through a symlink.")
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError as error:
        raise PathwayError(f"{name} is already there. Move it away to write a new one.") from error


def init(options: Namespace) -> Exit:
    from pathway.audit.config import NAME
    from pathway.output import config_file

    if options.workflow and not re.fullmatch(r"\w[\w./-]+@[\w./-]+", options.workflow):
        raise PathwayError("Give --workflow the action as OWNER/pathway@VERSION.")
    result = Workspace(options, carries_symptom=False).audit()
    services = config_file.described_services(result)
    if options.workflow:
        path, text, said = config_file.WORKFLOW_PATH, config_file.workflow(options.workflow), "Commit it."
    else:
        path, text = NAME, config_file.commented_config(result)
        said = (
            f"It has {terminal.count(len(services), 'service')} that the project builds. Next: `pathway audit`. "
            "To check each pull request on GitHub: `pathway init --workflow OWNER/pathway@VERSION`."
        )
    _create(result.project.root, path, text)
    if options.format == "json":
        terminal.show_json({"path": path, "services": services})
    else:
        terminal.show([[f"Wrote {path}. {said}"]])
    return Exit.OK


def accept(options: Namespace) -> Exit:
    from pathway.audit import accept as accepting
    from pathway.audit.config import NAME

    result = Workspace(options, carries_symptom=False, heeds_receipts=False).audit()
    file, lines = result.project.root / NAME, accepting.entries(result)
    if lines:
        text = result.project.read(NAME).decode(errors="surrogateescape") if file.exists() else ""
        file.write_bytes(accepting.with_entries(text, lines).encode(errors="surrogateescape"))
    if options.format == "json":
        terminal.show_json({"path": NAME, "accepted": len(lines)})
    elif lines:
        terminal.show(
            [[f"Accepted {terminal.count(len(lines), 'finding')} in {NAME}. Commit it; only new ones now fail."]]
        )
    else:
        terminal.show([["There is nothing to accept."]])
    return Exit.OK
