"""Writes the two generated parts of the manual: the rules page, and the README's picture of a real audit."""

import io
import re
import shutil
import tempfile
from itertools import groupby
from pathlib import Path

from rich.console import Console

from pathway.audit import audit
from pathway.ledger.history import History
from pathway.output import terminal
from pathway.output.audit_text import audit_lines
from pathway.project.worktree import WorkingTree
from pathway.rules.catalogue import catalogue

ROOT = Path(__file__).parents[1]


def rules_page():
    lines = [
        "# Rules",
        "",
        "Generated from `rules/catalogue.toml`. `pathway explain RULE` adds a broken and a repaired example.",
    ]
    categories = list(dict.fromkeys(rule.category for rule in catalogue().values()))
    for category, rules in groupby(
        sorted(catalogue().values(), key=lambda rule: categories.index(rule.category)), lambda rule: rule.category
    ):
        lines += ["", f"## {category.capitalize()}", "", "| Rule | Asks | Why it matters |", "|---|---|---|"]
        lines += [f"| `{rule.id}` | {rule.check} | {rule.why} |".replace("$", "\\$") for rule in rules]
    return "\n".join(lines) + "\n"


def picture():
    console = Console(record=True, width=112, file=io.StringIO(), highlight=False)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(ROOT / "fixtures/projects/founding", Path(folder, "founding")))
        terminal.render(console, audit_lines(audit(WorkingTree(project)), History([])))
    # The picture should load nothing from elsewhere, so the web fonts go.
    return re.sub(
        r"@font-face \{.*?\}\s*", "", console.export_svg(title="pathway audit", unique_id="audit"), flags=re.DOTALL
    )


if __name__ == "__main__":
    (ROOT / "docs/rules.md").write_text(rules_page())
    (ROOT / "docs/audit.svg").write_text(picture())
