"""`env`."""

from __future__ import annotations

from argparse import Namespace

from pathway.audit import inventory
from pathway.audit.environments import in_order
from pathway.cli import Exit
from pathway.cli.workspace import Workspace
from pathway.engine.outside import Kept
from pathway.model.errors import PathwayError
from pathway.model.masking import forget_withheld, withhold
from pathway.output import settings_text, terminal

_ONLY_MENTIONED = ("listed", "named", "documented")
_DOCUMENTS = {
    "markdown": settings_text.as_markdown,
    "example": settings_text.as_example,
    "commands": settings_text.as_commands,
}


def _asking(workspace: Workspace) -> inventory.Exists:
    from pathway.remote.names import keepers

    ask, refusals = keepers(workspace.store.root), set[str]()

    def exists(kept: Kept) -> bool | None:
        answer = ask(kept)
        if answer.exists is None and answer.detail not in refusals:
            refusals.add(answer.detail)
            terminal.say(f"pathway: {answer.detail}")
        return answer.exists

    return exists


def env(options: Namespace) -> Exit:
    # Some environments have only a file of values and no pipeline, so the list is narrowed, and not the audit.
    whole = Namespace(**vars(options) | {"online": False, "environment": ""})
    workspace = Workspace(whole, carries_symptom=False)
    result = workspace.audit()
    settings = inventory.settings_of(result, _asking(workspace) if options.online else None)
    # A placeholder's value is often its variable's own name, which is no secret.
    forget_withheld()
    used = {each.name for each in settings if any(use.why not in _ONLY_MENTIONED for use in each.uses)}
    values = result.values.distinctive - used - {each.environment for each in settings}
    withhold(values)
    settings = [each for each in settings if each.name not in values or any(use.why == "listed" for use in each.uses)]
    if typed := options.chosen or options.environment:
        known = in_order({*result.environments.names, *(each.environment for each in settings)})
        chosen = typed if typed in known else result.environments.resolve(typed)
        if not chosen:
            raise PathwayError(f"There is no environment named {typed}. Choose from: {', '.join(known) or 'none'}.")
        settings = [each for each in settings if each.environment == chosen]
    if options.format == "json":
        terminal.show_json(settings_text.facts(settings))
    elif options.format == "text":
        terminal.show(settings_text.lines(settings, verbose=options.verbose))
    else:
        terminal.show_document(_DOCUMENTS[options.format](settings))
    return Exit.OK
