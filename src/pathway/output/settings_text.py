"""`env`: what must be set, as a table, a list, an example file or the commands that set it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import Any

from pathway.audit.environments import in_order
from pathway.audit.inventory import Setting, State, Wanted
from pathway.engine.outside import Keeper, Kept
from pathway.model.masking import printable
from pathway.model.value import is_known
from pathway.output import markdown
from pathway.output.terminal import BAD, FAINT, GOOD, OPEN, STRONG, Line, count, some

_SIGNS = {State.SET: ("✓", GOOD), State.MISSING: ("✗", BAD), State.UNKNOWN: ("?", OPEN), State.UNSET: ("·", FAINT)}
_LEGEND = "✓ set   ✗ missing   ? the files cannot tell   · not set, and not known to be needed"
_HEADINGS = {Wanted.REQUIRED: "Required", Wanted.UNKNOWN: "Perhaps required", Wanted.OPTIONAL: "Optional"}
_MOST_ROWS = 25  # of what is not known to be required


def facts(settings: list[Setting]) -> dict[str, Any]:
    rows = [
        {
            "name": printable(each.name),
            "environment": printable(each.environment),
            "need": each.wanted,
            "secret": each.is_secret,
            "services": each.services,
            "when": each.phases,
            "where": [printable(place) for place in each.places],
            "state": each.state,
            "why": printable(f"{each.witness.why} at {each.witness.at}"),
        }
        for each in settings
    ]
    return {"environments": _environments(settings), "settings": rows}


def _environments(settings: list[Setting]) -> list[str]:
    return in_order({each.environment for each in settings})


def _by_name(settings: list[Setting]) -> dict[str, dict[str, Setting]]:
    """The first of a name's settings is the one that is most wanted."""
    found: dict[str, dict[str, Setting]] = {}
    for each in settings:
        found.setdefault(each.name, {})[each.environment] = each
    return found


def _details(setting: Setting) -> str:
    when = f"at {' and '.join(setting.phases)}" if setting.phases else ""
    parts = ("secret" if setting.is_secret else "", f"{some(setting.services, 3)} {when}".strip())
    return ", ".join(filter(None, (*parts, f"in {some(setting.places, 2)}")))


def _row(name: str, own: dict[str, Setting], environments: list[str], width: int) -> Line:
    if len(environments) == 1:
        (setting,) = own.values()
        return ["  ", _SIGNS[setting.state], " ", (f"{name:{width}}", STRONG), (f"  {_details(setting)}", FAINT)]
    signs = ((_SIGNS[own[each].state] if each in own else (" ", ""), len(each)) for each in environments)
    return ["  ", (f"{name:{width}}", STRONG), *((f"  {sign:{room}}", style) for (sign, style), room in signs)]


def lines(settings: list[Setting], *, verbose: bool) -> Iterator[Line]:
    if not settings:
        yield ["No setting was found."]
        return
    environments, table = _environments(settings), _by_name(settings)
    width = min(max(map(len, table)), 36)
    yield [(environments[0] if len(environments) == 1 else " " * (width + 4) + "  ".join(environments), STRONG)]
    for wanted, heading in _HEADINGS.items():
        own = [name for name, row in table.items() if next(iter(row.values())).wanted is wanted]
        if own:
            yield [(heading, STRONG)]
        if verbose or wanted is Wanted.REQUIRED or (wanted is Wanted.UNKNOWN and len(own) <= _MOST_ROWS):
            yield from (_row(name, table[name], environments, width) for name in own)
        elif own:
            yield ["  ", (", ".join(own), FAINT)]
    required = [each for each in settings if each.wanted is Wanted.REQUIRED]
    missing = [each for each in settings if each.state is State.MISSING]
    yield from ([], [(_LEGEND, FAINT)])
    yield [
        f"{count(len({each.name for each in required}), 'name')} required",
        (f"; missing: {some(f'{each.name} in {each.environment}' for each in missing)}" if missing else "", BAD),
        ". `pathway env ENVIRONMENT` says where each goes." if len(environments) > 1 else ".",
    ]


def as_markdown(settings: list[Setting]) -> Iterator[str]:
    code = markdown.code
    for environment in _environments(settings):
        yield from (f"## {code(environment)}", "")
        rows = (
            (
                code(each.name),
                each.wanted,
                "yes" if each.is_secret else "",
                ", ".join(map(code, each.services)),
                ", ".join(each.phases),
                ", ".join(map(code, each.places)),
                each.state,
            )
            for each in settings
            if each.environment == environment
        )
        yield from markdown.table(("Name", "Need", "Secret", "Services", "When", "Where", "State"), rows)


def as_example(settings: list[Setting]) -> Iterator[str]:
    """What a running service or Compose takes. An empty value may hide a default, so only what is required is live."""
    own = [each for each in settings if each.name.isidentifier() and each.phases != ["deploy"]]
    for name, row in _by_name(own).items():
        setting = next(iter(row.values()))
        users = f", for {some(setting.services)}" if setting.services else ""
        yield f"# {_HEADINGS[setting.wanted]}{users}{'; a secret' if setting.is_secret else ''}"
        yield f"{name}=" if setting.wanted is Wanted.REQUIRED else f"# {name}="


def _command(kept: Kept, name: str) -> str:
    """It takes the value from the variable of that name. None reads its input, which may be the rest of the script."""
    own, scope = shlex.quote(kept.name), shlex.quote(kept.scope) if kept.scope and is_known(kept.scope) else ""
    value = '"${' + re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII) + ':?}"'

    def within(flag: str) -> str:
        return f" {flag} {scope}" if scope else ""

    if kept.keeper in (Keeper.GITHUB_SECRET, Keeper.GITHUB_VARIABLE):
        return f"gh {kept.keeper.split()[1]} set {own}{within('--env')} --body {value}"
    if kept.keeper is Keeper.GITLAB_VARIABLE:
        return f"glab variable set {own} {value}{within('--scope')}"
    if kept.keeper is Keeper.MANAGED_SECRET and (key := "".join(kept.name.split(":")[7:8])):
        return f"# set the key {key} of {':'.join(kept.name.split(':')[:7])}; a command would replace its other keys"
    if kept.keeper is Keeper.PARAMETER:
        if arn := re.fullmatch(r"arn:[\w-]+:ssm:([\w-]+):\d+:parameter(/.+)", kept.name):  # it takes no ARN
            own, scope = shlex.quote(arn[2] if arn[2].count("/") > 1 else arn[2][1:]), arn[1]
        return f"aws ssm put-parameter --type SecureString --name {own} --value {value}{within('--region')}"
    if kept.keeper is Keeper.MANAGED_SECRET:
        own = shlex.quote(":".join(kept.name.split(":")[:7]))
        return f"aws secretsmanager put-secret-value --secret-id {own} --secret-string {value}{within('--region')}"
    kind = "secret generic" if kept.keeper is Keeper.SECRET else "configmap"
    source = f"--from-literal={shlex.quote(kept.key)}={value}" if kept.key else "--from-env-file=.env"
    # Each key has a manager of its own, so that applying one leaves the others alone.
    manager = shlex.quote(f"--field-manager=pathway-{kept.key or 'all'}")
    made = f"kubectl create {kind} {own} {source}{within('-n')} --dry-run=client -o yaml"
    return f"{made} | kubectl apply --server-side {manager} -f -"


def as_commands(settings: list[Setting]) -> Iterator[str]:
    """For what is required and not known to be set. They replace what is there."""
    for environment in _environments(settings):
        found: dict[str, None] = {}
        for each in settings:
            if each.environment == environment and each.wanted is Wanted.REQUIRED and each.state is not State.SET:
                commands = [
                    _command(use.kept, each.name) for use in each.uses if use.kept and use.state is not State.SET
                ]
                found |= dict.fromkeys(commands or [f"# set {each.name} in {some(each.places, 2)}"])
        if found:
            yield from (f"# {environment}", *found)
