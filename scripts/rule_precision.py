"""Writes into rules/catalogue.toml how often each rule was right, from benchmarks/rounds/judged.tsv."""

import csv
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
CATALOGUE = ROOT / "rules/catalogue.toml"


def catalogue_text():
    with (ROOT / "benchmarks/rounds/judged.tsv").open(newline="", encoding="utf-8") as table:
        # One that the model no longer calls proven says nothing of what it calls proven today.
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["still_proven"] == "yes"]
    judged = Counter((row["rule"], row["judgement"]) for row in rows)

    def heading(found):
        right, wrong = judged[found[1], "right"], judged[found[1], "false"]
        return found[0] + (f"right = {right}\nwrong = {wrong}\n" if right or wrong else "")

    return re.sub(r"(?m)^\[([\w-]+)\]\n", heading, re.sub(r"(?m)^(right|wrong) = \d+\n", "", CATALOGUE.read_text()))


if __name__ == "__main__":
    CATALOGUE.write_text(catalogue_text())
