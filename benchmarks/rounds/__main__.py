"""Scores `pathway audit` on the rounds in this folder: repairs to find, and projects to leave alone."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent


def rows(path):
    with path.open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def breaks_at(clones, repository, commit, *flags):
    """The broken rows of the record, in a checkout of its own."""
    home = clones / repository.replace("/", "+")
    source = next(
        (each for each in (home, *home.glob("*")) if (each / "objects").is_dir() or (each / ".git").exists()), None
    )
    if source is None:
        sys.exit(f"Clone {repository} into {home} first.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", source, folder], check=True)
        subprocess.run(["git", "update-ref", "--no-deref", "HEAD", commit], cwd=folder, check=True)
        subprocess.run(["git", "read-tree", commit], cwd=folder, check=True)
        subprocess.run(["git", "checkout-index", "-a", "-u"], cwd=folder, capture_output=True, check=False)
        command = [sys.executable, "-P", "-m", "pathway", "audit", "--no-record", "--format", "json", *flags]
        record = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout)
    return [row for row in record["pathway"] if row["verdict"] == "broken"]


def is_found(clones, repair):
    """It is reported in one of its files and under its subject, and less often after the repair."""
    flags = ["--symptom", f"{repair['subject']} is missing"] * (repair["told"] == "yes")

    def reports(commit):
        return sum(
            row["location"].partition(":")[0] in repair["at"].split(",")
            and repair["subject"] in f"{row['subject']}: {row['defect']}"
            for row in breaks_at(clones, repair["repo"], commit, *flags)
        )

    before = reports(repair["broken_commit"])
    return before > 0 and reports(repair["fixed_commit"]) < before


def score(folder, clones):
    repairs = [repair for path in folder.glob("repairs.tsv") for repair in rows(path)]
    projects = rows(folder / "projects.tsv")
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda repair: is_found(clones, repair), repairs))
        reported = list(pool.map(lambda project: breaks_at(clones, project["repo"], project["commit"]), projects))
    for repair in (repair for repair, was_found in zip(repairs, found, strict=True) if not was_found):
        print(f"missed  {repair['repo']}@{repair['broken_commit'][:8]}  {repair['what']}")
    for project, broken in zip(projects, reported, strict=True):
        for line in dict.fromkeys(f"{row['location']}  {row['defect']}" for row in broken):
            print(f"to read {project['repo']}  {line}")
    alarmed = f"{sum(map(bool, reported))} of {len(projects)} projects"
    print(f"round {folder.name}: {sum(found)} of {len(found)} repairs; a break in {alarmed}")


parser = argparse.ArgumentParser(prog="python -m benchmarks.rounds", description=__doc__)
parser.add_argument("clones", type=Path, help="a folder of full clones, each named OWNER+NAME")
parser.add_argument("rounds", nargs="*", help="their numbers (default: all)")
options = parser.parse_args()
for name in options.rounds or sorted(path.parent.name for path in HERE.glob("*/projects.tsv")):
    score(HERE / name, options.clones.resolve())
