"""An audit for machines that show it to reviewers: SARIF, GitHub's annotations, and GitLab's Code Quality."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote

from pathway import __version__
from pathway.audit import Audit
from pathway.audit.baseline import fingerprint
from pathway.model.location import Location
from pathway.model.masking import printable
from pathway.model.trail import Hop, Trail
from pathway.project import git
from pathway.rules.catalogue import Rule, catalogue


class Annotation(NamedTuple):
    level: str  # error, warning or note
    rule: str
    location: Location
    message: str
    fingerprint: str
    trail: Trail = ()
    is_old: bool = False


def annotations_of(audit: Audit) -> list[Annotation]:
    """Paths are from the repository's root, which is how review tools know them."""
    prefix = git.text(audit.project.root, "rev-parse", "--show-prefix")
    found, lacking = [], audit.lacking
    for defect in (*audit.defects, *audit.suspects, *audit.old_defects):
        is_old, loss = defect in audit.old_defects, defect.loss
        message = f"{', '.join(defect.subjects[:5])}: {defect.summary}. Edit: {loss.remedy}."
        if defect.suspicion:
            message = f"Suspect: {message} It is not certain, since {defect.suspicion}."
        if audit.base and not is_old and (where := lacking.get(defect.subjects[0])):
            message = f"This change needs {defect.subjects[0]} in {' and '.join(where)} before it is merged. {message}"
        level = "warning" if is_old or defect.suspicion else "error"
        trail = tuple(
            step._replace(location=step.location._replace(path=prefix + step.location.path))
            for step in defect.routes[0].trail
        )
        found.append(Annotation(level, loss.rule, loss.location, message, fingerprint(defect), trail, is_old))
    for entry in (*audit.notes, *audit.unreadable):
        if entry not in audit.old_entries:
            digest = sha256(
                repr((entry.rule, entry.location.path, entry.subject)).encode(errors="replace")
            ).hexdigest()[:32]
            level = "warning" if entry.rule == "unreadable-file" else "note"
            found.append(
                Annotation(
                    level, entry.rule, entry.location, f"{entry.subject}: {entry.text}. Advice: {entry.remedy}.", digest
                )
            )
    return [
        item._replace(
            location=Location(prefix + item.location.path, max(item.location.line, 1)), message=printable(item.message)
        )
        for item in found
    ]


def _sarif_text(text: str) -> dict[str, str]:
    """In a SARIF message, brackets make a link and braces a placeholder."""
    escaped = printable(text).replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}


def _sarif_location(audit: Audit, at: Location, prefix: str) -> dict[str, Any]:
    """The whole line. Columns count UTF-16 units, and the last is one past the end."""
    line = max(at.line, 1)
    text = audit.project.line(Location(at.path.removeprefix(prefix), line))
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": len(text.encode("utf-16-le")) // 2 + 1}
    return {"physicalLocation": {"artifactLocation": {"uri": quote(at.path, errors="replace")}, "region": region}}


def _sarif_rule(rule: Rule) -> dict[str, Any]:
    examples = {"Broken": rule.broken.strip(), "Repaired": rule.repaired.strip()}
    text = "".join(f"\n\n{title}:\n{example}" for title, example in examples.items())
    marked = "".join(f"\n\n{title}:\n\n```\n{example}\n```" for title, example in examples.items())
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.check},
        "fullDescription": {"text": rule.why},
        "help": {"text": rule.why + text, "markdown": rule.why + marked},
    } | ({"helpUri": rule.doc} if rule.doc else {})


def sarif(audit: Audit) -> dict[str, Any]:
    found, results, seen = annotations_of(audit), [], Counter[str]()
    prefix = git.text(audit.project.root, "rev-parse", "--show-prefix")
    for item in found:
        steps = [
            {
                "location": _sarif_location(audit, s.location, prefix)
                | {"message": _sarif_text(s.note if isinstance(s, Hop) else s.defect)}
            }
            for s in item.trail
        ]
        seen[item.fingerprint] += 1
        result = {
            "ruleId": item.rule,
            "level": item.level,
            "message": _sarif_text(item.message),
            "locations": [_sarif_location(audit, item.location, prefix)],
            "partialFingerprints": {
                "pathway/v1": item.fingerprint,
                # The only one that code scanning reads. It is no hash of the line, which may hold a value.
                "primaryLocationLineHash": f"{item.fingerprint[:16]}:{seen[item.fingerprint]}",
            },
        }
        result |= {"codeFlows": [{"threadFlows": [{"locations": steps}]}]} if steps else {}
        results.append(result | ({"baselineState": "unchanged" if item.is_old else "new"} if audit.base else {}))
    rules = [_sarif_rule(rule) for rule in catalogue().values() if any(item.rule == rule.id for item in found)]
    driver = {"name": "pathway", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "utf16CodeUnits", "results": results}],
    }


def github(audit: Audit) -> Iterator[str]:
    def data(text: str) -> str:
        return printable(text).replace("%", "%25").replace("##[", "## [")

    def setting(text: str) -> str:
        return data(text).replace(":", "%3A").replace(",", "%2C")

    for item in annotations_of(audit):
        level = "notice" if item.level == "note" else item.level
        title = f"pathway: {item.rule}" + (" (not new)" if item.is_old else "")
        place = f"file={setting(item.location.path)},line={item.location.line}"
        yield f"::{level} {place},title={setting(title)}::{data(item.message)}"


def gitlab(audit: Audit) -> list[dict[str, Any]]:
    severities = {"error": "blocker", "warning": "minor", "note": "info"}
    return [
        {
            "check_name": item.rule,
            "description": item.message,
            "fingerprint": item.fingerprint,
            "severity": severities[item.level],
            "location": {"path": item.location.path, "lines": {"begin": item.location.line}},
        }
        for item in annotations_of(audit)
    ]
