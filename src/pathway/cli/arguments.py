"""Every command's flags and help."""

from __future__ import annotations

import argparse
import re

from pathway import __version__

_FOR_REVIEW = ("sarif", "github", "gitlab", "markdown")
_ONLINE = "ask registries, CI, the cluster and AWS whether the images, actions and secrets that are named exist"


def _duration(text: str) -> str:
    if not re.fullmatch(r"\d+(\.\d+)?[smh]?", text):
        raise argparse.ArgumentTypeError("write a duration such as 90s or 10m")
    return text


def _positive(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError("write a whole number from 1 to 1000")
    return int(text)


def _add_targets(deploy: argparse.ArgumentParser) -> None:
    from pathway.deploy import settings

    target = deploy.add_argument_group("target", "These override the service's `deploy` section in pathway.yaml.")
    target.add_argument("--target", choices=tuple(settings.TARGETS))
    for option in settings.options():
        kind, shown = (_duration, "TIME") if option.duration else (str, None)
        target.add_argument(option.flag, type=kind, metavar=shown, help=option.summary)


def build_parser(*, with_targets: bool = True) -> argparse.ArgumentParser:
    """The targets' flags are slow to load, and only `deploy` has them."""
    parser = argparse.ArgumentParser(
        prog="pathway",
        description="Find every stage that loses a value or a file on its way to production, and spend one deploy.",
        epilog=(
            "Start with `pathway audit`. Exit codes: 0 clean or deployed; 1 broken or failed; "
            "2 an error; 3 a gate refused."
        ),
    )
    parser.add_argument("--version", action="version", version=f"pathway {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, module: str, summary: str, example: str, *, formats: tuple[str, ...] = (), scoped: bool = True
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + ".", epilog=f"Example: pathway {example}"
        )
        own.set_defaults(module=module, symptom=None, service="", path=None, online=False, log=None, environment="")
        own.add_argument("--format", choices=("text", "json", *formats), default="text", help="(default: text)")
        if module != "reference":
            own.add_argument(
                "-C", dest="folder", metavar="PATH", default=".", help="the project's root (default: here)"
            )
        if scoped:
            own.add_argument(
                "--symptom",
                metavar="TEXT",
                help="what you see; the names in it are followed first, and count as needed",
            )
            own.add_argument("--service", metavar="NAME", help="only this service")
            own.add_argument("--environment", metavar="NAME", help="only this environment, such as staging")
        return own

    audit = add(
        "audit",
        "audit",
        "walk every pathway and report every break",
        'audit --symptom "VITE_API_URL is undefined"',
        formats=_FOR_REVIEW,
    )
    audit.add_argument("path", nargs="?", metavar="PATH", help="the project's root (default: here)")
    audit.add_argument("--base", metavar="REF", help="fail only on breaks that are not in the merge base with REF")
    audit.add_argument(
        "--log", metavar="FILE", help="start from what a failed log complains of; - reads standard input"
    )
    audit.add_argument("--online", action="store_true", help=_ONLINE)
    audit.add_argument("--strict", action="store_true", help="fail on suspects, notes and unverified entries too")
    audit.add_argument(
        "--fail-on", choices=("broken", "suspect"), default="broken", help="the least that fails (default: broken)"
    )
    audit.add_argument("--no-record", action="store_true", help="write nothing")
    audit.add_argument("-v", "--verbose", action="store_true", help="list every pathway and entry")

    add("trace", "audit", "draw one variable's, file's or port's route", "trace VITE_API_URL").add_argument(
        "name", metavar="NAME"
    )
    env = add(
        "env",
        "env",
        "list what must be set, where, and whether it is",
        "env production",
        formats=("markdown", "example", "commands"),
    )
    env.add_argument("chosen", nargs="?", metavar="ENVIRONMENT", help="without one, a table of all")
    env.add_argument("--online", action="store_true", help="ask CI, the cluster and AWS which names are set")
    env.add_argument("-v", "--verbose", action="store_true", help="give each optional name a row too")
    add("accept", "audit", "write today's findings to pathway.yaml, so that only new ones fail", "accept", scoped=False)
    add("init", "audit", "write what discovery found as pathway.yaml", "init", scoped=False).add_argument(
        "--workflow",
        metavar="ACTION",
        help="in place of pathway.yaml, write a GitHub workflow that runs this action, such as OWNER/pathway@VERSION",
    )

    fix = add("fix", "repair", "apply the whole batch of edits, and audit again", "fix --diff")
    fix.add_argument("--diff", action="store_true", help="print the patch and change nothing")
    fix.add_argument("--output", metavar="FILE", help="write the patch, values and all, to FILE, and change nothing")
    fix.add_argument("--unsafe", action="store_true", help="also make edits that might change behaviour")
    fix.add_argument("--suspects", action="store_true", help="also repair what is only suspected")
    fix.add_argument("--verify", action="store_true", help="keep the batch only if the real build gets no worse")
    fix.set_defaults(rung=None, repeat=1)

    verify = add(
        "verify",
        "verify",
        "build and start what ships, and report every failure",
        "verify --base origin/main",
        formats=_FOR_REVIEW,
    )
    verify.add_argument(
        "--base", metavar="REF", help="only the services whose inputs changed since the merge base with REF"
    )
    verify.add_argument("--all", action="store_true", help="also the images for development")
    verify.add_argument("--strict", action="store_true", help="fail on what is not proven too")
    verify.add_argument(
        "--rung", choices=("bundle", "job", "image", "container"), help="use this rung, not the cheapest faithful one"
    )
    verify.add_argument(
        "--repeat", type=_positive, default=1, metavar="N", help="observe N times, and give the pass rate"
    )
    for building in (verify, fix):
        building.add_argument(
            "--timeout",
            type=_duration,
            default="20m",
            metavar="TIME",
            help="time limit for each service (default: 20m)",
        )
        building.add_argument("--builder", metavar="NAME", help="the buildx builder (default: the selected one)")
        for flag in ("--cache-from", "--cache-to"):
            building.add_argument(
                flag, action="append", default=[], metavar="SPEC", help="as for buildx; {service} stands for each name"
            )

    deploy = add(
        "deploy",
        "deploy",
        "check the gates and, with --once, make one rollout",
        "deploy --once --target kubernetes --name deployment/web --repository registry.example.com/web",
    )
    deploy.add_argument(
        "--once", action="store_true", help="trigger one rollout and poll it; without this, nothing is spent"
    )
    deploy.add_argument("--online", action="store_true", help=_ONLINE)
    deploy.add_argument("--image", help="deploy this image, and build none")
    deploy.add_argument("--force", metavar="REASON", help="override the gates; the reason is recorded")
    deploy.add_argument("--hypothesis", metavar="TEXT", help="what this cycle tests; needed after the alarm")
    deploy.add_argument("--abandon", metavar="CYCLE", help="give up an open cycle that will never end")
    deploy.add_argument(
        "--interval", type=_duration, default="2s", metavar="TIME", help="time between polls (default: 2s)"
    )
    if with_targets:
        _add_targets(deploy)

    add("status", "hunt", "show cycles, the alarm, history and coverage", "status")
    note = add(
        "note",
        "hunt",
        "record a hypothesis, its fate, or a cycle spent elsewhere",
        'note "the CDN serves an old bundle" --evidence "Age: 86400" --seen',
    )
    note.add_argument("text", metavar="TEXT", help="the hypothesis (or its id), or what the cycle showed")
    note.add_argument("--evidence", metavar="TEXT", default="")
    basis = note.add_mutually_exclusive_group()
    basis.add_argument(
        "--seen", dest="basis", action="store_const", const="seen", help="the evidence was seen directly"
    )
    basis.add_argument(
        "--inferred",
        dest="basis",
        action="store_const",
        const="inferred",
        help="it is inferred from a similar case (the default)",
    )
    fate = note.add_mutually_exclusive_group()
    fate.add_argument("--confirmed", dest="fate", action="store_const", const="confirmed")
    fate.add_argument("--refuted", dest="fate", action="store_const", const="refuted")
    fate.add_argument("--cycle", choices=("failure", "success"), help="count a cycle that was spent outside pathway")
    note.add_argument("--took", type=_duration, default="0", metavar="TIME", help="how long that cycle took")

    diff = add(
        "diff",
        "hunt",
        "compare what reaches each consumer in two environments, pipelines, git refs or .tfvars files",
        "diff staging production",
    )
    diff.add_argument(
        "first", metavar="A", help="an environment, a git ref, a .tfvars file, or a part of a pipeline's name"
    )
    diff.add_argument("second", metavar="B", help="another")

    bisect = add("bisect", "hunt", "find the commit that broke a pathway, with no checkout", "bisect v1.4.0")
    bisect.add_argument("good", metavar="GOOD")
    bisect.add_argument("bad", metavar="BAD", nargs="?", default="HEAD")
    bisect.add_argument("--verify", action="store_true", help="judge each commit by a real build on the cheapest rung")

    add("report", "hunt", "write the hunt up as Markdown", "report > report.md", formats=("markdown",))
    add(
        "explain",
        "reference",
        "show a rule's cause, an example and its repair",
        "explain arg-not-declared",
        scoped=False,
    ).add_argument("rule", metavar="RULE", nargs="?")
    add(
        "completion",
        "reference",
        "print a shell completion script",
        "completion bash >> ~/.bash_completion",
        scoped=False,
    ).add_argument("shell", choices=("bash", "zsh", "tcsh"))
    return parser
