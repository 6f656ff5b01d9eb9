"""Why a chart does not render, in words that quote no value."""

from __future__ import annotations

import re
from typing import NamedTuple

from pathway.engine.releases import Release
from pathway.formats.document import Node
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.stages.runtime.helm import values
from pathway.stages.runtime.helm.chart import Chart

_PLACE = re.compile(r"[\w.-]+/((?:charts/[\w.-]+/)*templates/[\w./-]*\w)(?::(\d+))?")
_RULE = "chart-not-rendered"


class Failure(NamedTuple):
    subject: str
    loss: Loss
    whatever_is_given: bool = False  # no deployer's values would be the right cure
    doubt: str = ""  # why the real deploy may not meet it
    lacking: values.Key = ()  # a value with which rendering may go on
    lacks_parent: bool = False  # the mapping that would hold that value is missing too


def nil_pointer(chart: Chart, release: Release, at: Location, key: values.Key) -> Failure:
    given = values.merged(chart, release.values)
    depth = next((depth for depth in range(len(key)) if not values.at_key(given, key[: depth + 1])), len(key) - 1)
    subject, parent, wanted = ".".join(key), ".".join(key[: depth + 1]), key[depth]
    read = {other[: depth + 1] for other in values.mentioned(chart, release)}
    siblings = values.at_key(given, key[:depth]).mapping
    if near := closest(wanted, (name for name in siblings if (*key[:depth], name) not in read)):
        heading = siblings[near].heading
        defect = f"{at} reads .Values.{subject}, but the values have {near} in place of {wanted}"
        loss = Loss(_RULE, heading, defect, f"write {wanted}", (Substitute(heading, near, wanted),), safe=False)
        return Failure(subject, loss, whatever_is_given=True)
    loss = Loss(_RULE, at, f"it reads .Values.{subject}, and no values have {parent}", f"add {parent} to the values")
    is_borrowed = key[0] in chart.dependency_keys or any(entry["import-values"] for entry in chart.dependencies)
    doubt = "a dependency may bring it" if is_borrowed else ""
    return Failure(subject, loss, doubt=doubt, lacking=key, lacks_parent=True)


def explained(chart: Chart, release: Release, error: str) -> Failure:
    places = [(name, int(line or 0)) for name, line in _PLACE.findall(error) if name in chart.origins]
    places.sort(key=lambda place: bool(place[1]))
    name, number = places[-1] if places else ("Chart.yaml", 0)
    at, line = Location(chart.origins[name], number), chart.line(name, number) if number else ""
    if "nil pointer" in error and (chain := re.findall(r"<\$?\.Values\.([\w.]+)>", error)) and "charts/" not in name:
        return nil_pointer(chart, release, at, tuple(chain[-1].split(".")))
    if error.startswith("parse error") and places:
        doubt = "another version of helm may have that function" if "function" in error else ""
        loss = Loss(_RULE, at, "helm cannot parse this template", "mend it at this line")
        return Failure(at.path, loss, whatever_is_given=True, doubt=doubt)
    given, doubt = values.merged(chart, release.values), _doubt(chart, release, error, chart.text(name))
    if error.startswith("execution error"):
        lacking = _required(chart, given, error, line)
        subject = ".".join(lacking) or at.path
        defect = f"the chart requires {subject}, and nothing gives it" if lacking else "the chart rejects its values"
        loss = Loss(_RULE, at, defect, "give it with --set, or in a values file")
        return Failure(subject, loss, doubt=doubt, lacking=lacking)
    if "YAML parse error" in error:
        defect = "what this template renders is not valid YAML"
    elif "specifications of the schema" in error:
        at, defect = release.location, "the values do not meet the chart's values.schema.json"
    elif undefined := re.search(r'(?:no template|template) "([\w.-]+)" (?:associated|not defined)', error):
        is_own = f'"{undefined[1]}"' in line and not chart.borrows_templates
        loss = Loss(_RULE, at, "it includes a template that is not defined", "define it, or correct the name")
        return Failure(undefined[1], loss, whatever_is_given=True) if is_own else Failure(at.path, loss, doubt=doubt)
    else:
        defect = "helm fails on it"
        if not doubt and not places:
            doubt = "the cause may lie in this machine's helm"
    return Failure(at.path, Loss(_RULE, at, defect, "run `helm template --debug` to see why"), doubt=doubt)


def _required(chart: Chart, given: Node, error: str, line: str) -> values.Key:
    """Helm names the line that includes a helper, and not the helper's own. That one holds the message."""
    message = error.partition("): ")[2].partition("\n")[0]
    own = (row for text in chart.templates.values() for row in text.split("\n") if message and message in row)
    keys = (key for row in (line, *own) if "required" in row for key in values.references(row))
    return next((key for key in keys if key and not values.at_key(given, key).value), ())


def _doubt(chart: Chart, release: Release, error: str, template: str) -> str:
    if chart.missing or not chart.is_whole:
        return "it is rendered without some of its dependencies"
    if re.search(r"\blookup |\.Capabilities|\.Release\.Is", template):
        return "this template asks the cluster"
    if ".Files" in template:
        return "this template reads files that may be made for it"
    is_plainly_required = error.startswith("execution error") and not re.search(r"\bfail ", template)
    has_holes = not all(is_known(each.text) for each in release.values) or "qz" in error
    if has_holes and not is_plainly_required:
        return "it is rendered with stand-ins for what only the pipeline knows"
    return ""
