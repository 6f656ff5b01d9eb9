"""What discovery found, as a commented `pathway.yaml` that changes no verdict until it is edited."""

from __future__ import annotations

import json
from collections.abc import Iterator

from pathway.audit import Audit
from pathway.model import paths
from pathway.model.findings import Route, Verdict
from pathway.model.masking import printable
from pathway.model.need import Demand, Kind
from pathway.model.value import is_known
from pathway.output.terminal import some

WORKFLOW_PATH = ".github/workflows/pathway.yml"
_WORKFLOW = """name: pathway
on: pull_request
permissions: {contents: read}
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: ACTION
        with: {fail-on: suspect}
"""
_CLOSING = """
# The price of one remote cycle, until pathway has measured some.
# cycle: {duration: 4m, description: build + push + rollout}

# Findings that you accept. Each needs a reason.
# ignore:
#   - {rule: no-way-in, subject: VITE_SENTRY_DSN, reason: error reports are off in this image}

# Share the ledger with the team, and with CI runners that forget their disks.
# ledger: {ref: refs/pathway/ledger}
"""


def described_services(audit: Audit) -> list[str]:
    """Those that the project builds. An image that is only pulled has no pathway to declare."""
    built = {site.service.name for site in audit.walk.build_sites}
    return [name for name in audit.services if name in built]


def workflow(action: str) -> str:
    return _WORKFLOW.replace("ACTION", action)


def _environments(audit: Audit) -> Iterator[str]:
    yield from ("", "# The environment that each pipeline was taken to belong to.", "# environments:")
    for name in audit.environments.names:
        own = [each for each, found in audit.environments.of_pipeline.items() if found == [name]]
        yield printable(f"#   {json.dumps(name)}: {json.dumps(own)}")


def commented_config(audit: Audit) -> str:
    lines = [
        "# Written by `pathway init`. Discovery still runs; what you declare here is added to it.",
        "version: 1",
        "",
        "services:",
    ]
    lines += [line for name in described_services(audit) for line in _service(audit, name)]
    return "\n".join([*lines, *_environments(audit)]) + "\n" + _CLOSING


def _is_required(route: Route) -> bool:
    return route.verdict in (Verdict.BROKEN, Verdict.UNVERIFIED) or route.need.demand >= Demand.LOOPBACK


def _service(audit: Audit, name: str) -> Iterator[str]:
    routes = [route for route in audit.routes if route.service == name]
    image = next((image for image in audit.walk.images if image.site.service.name == name), None)
    yield f"  {json.dumps(name)}:"
    yield printable(
        f"    # Found in: {some((pipeline for route in routes for pipeline in route.pipelines), 6) or 'its own files'}"
    )
    if image is not None:
        context = paths.shown(image.call.context)
        settings = {
            "dockerfile": image.dockerfile,
            "context": context if context[0] != "/" else "",
            "target": image.call.target,
        }
        yield from (f"    {key}: {json.dumps(text)}" for key, text in settings.items() if text and is_known(text))
    variables = [route for route in routes if route.need.kind is Kind.VARIABLE]
    required = sorted({route.subject for route in variables if _is_required(route)})
    # What arrives today would be a break if it were lost, so it is in neither list.
    wanted = {route.subject for route in variables if route.verdict is not Verdict.UNNEEDED}
    optional = sorted({route.subject for route in variables} - wanted - set(required))
    yield printable(f"    # required: [{', '.join(required)}]  # a break, even where the code has a default")
    yield printable(f"    # optional: [{', '.join(optional[:30])}]  # never a break")
    yield "    # external: []  # supplied by something that pathway cannot see"
    yield "    # probes: [{http: /, status: 200}]"
    yield "    # deploy: {target: kubernetes, name: deployment/NAME, repository: registry.example.com/NAME}"
