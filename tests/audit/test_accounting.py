"""Nothing passes in silence: every need has a verdict, and every step is followed or listed."""

import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pathway.audit import audit
from pathway.model import limits
from pathway.project.worktree import WorkingTree
from tests.cases import BROKEN, HEALTHY
from tests.projects import NODE_IMAGE, PUSH, SERVER, SHIPPED, VITE, WORKFLOW, dockerfile, workflow
from tests.support import audited, breaks, commit, pathway, write

KNOWN = ("ls", "mkdir -p tmp", "cat server.js", "date", "cp server.js copy.js")
UNKNOWN = ("fastlane", "ant --fast", "newman server.js")
LOST = VITE | {"Dockerfile": dockerfile()}
BUILD = "docker build --push ."


def test_every_need_has_one_verdict(tmp_path):
    for index, files in enumerate([*(case.files for case in BROKEN.values()), *HEALTHY.values()]):
        project = write(tmp_path / str(index), files)
        needs = audited(project)["coverage"]["needs"]
        judged = needs["ok"] + needs["broken"] + needs["unverified"] + sum(needs["not_needed"].values())
        assert judged == needs["total"] == len(audit(WorkingTree(project)).walk.needs), list(files)
        assert "None" not in needs["not_needed"]


@settings(max_examples=30)
@given(
    in_ci=st.lists(st.sampled_from(KNOWN + UNKNOWN), max_size=5),
    in_image=st.lists(st.sampled_from(KNOWN + UNKNOWN), max_size=5),
    missing=st.sets(st.sampled_from(["a.txt", "b.conf", "c.json"])),
)
def test_every_step_is_followed_or_listed_and_none_excuses_a_file(tmp_path_factory, in_ci, in_image, missing):
    # An image that nobody can see into may have any program.
    lines = [
        "FROM registry.example.com/base",
        "COPY . .",
        *(f"RUN {c}" for c in in_image),
        *(f"COPY {n} ." for n in missing),
    ]
    steps = [*(f"- run: {command}" for command in in_ci), PUSH.format("")]
    files = SERVER | {"Dockerfile": "\n".join([*lines, 'CMD ["true"]']), WORKFLOW: workflow(*steps)}
    record = audited(write(tmp_path_factory.mktemp("p"), files))
    expected = {f"{WORKFLOW}:{7 + index}" for index, command in enumerate(in_ci) if command in UNKNOWN}
    expected |= {f"Dockerfile:{3 + index}" for index, command in enumerate(in_image) if command in UNKNOWN}
    counted = record["coverage"]["steps"]
    assert {step["location"] for step in counted["not_followed"]} == expected
    assert counted["followed"] + len(expected) == counted["total"] >= len(steps) + len(lines)
    certain = {row["subject"] for row in record["pathway"] if row["verdict"] == "broken"}
    suspected = {row["subject"] for row in record["unverified"] if row.get("suspect")}
    # No step is taken to write a file of a kind that people write.
    assert (certain | suspected, suspected) == (missing, missing - {"b.conf"} if set(in_ci) & set(UNKNOWN) else set())


def test_a_clean_audit_says_what_it_proved(tmp_path):
    files = SERVER | {"compose.yaml": "services:\n  api:\n    build: .\n    ports: ['80:3000']\n"}
    lines = pathway(commit(tmp_path, files), "audit").out.splitlines()
    assert "  api  ✓ build  ✓ start (node)  ✓ ports (3000)" in lines
    assert lines[-1].startswith("No break found. ")


@pytest.mark.parametrize(("line", "part"), [("RUN npx frobnicate", "build"), ('CMD ["npx", "frobnicate"]', "start")])
def test_what_was_not_followed_is_in_the_last_line(tmp_path, line, part):
    run = pathway(commit(tmp_path / "shop", SERVER | {"Dockerfile": f"{NODE_IMAGE}{line}\n"}), "audit")
    assert run.status == 0
    assert run.out.splitlines()[-1].startswith(f"No break found, but the {part} of shop could not be followed")


def composites(depth):
    step = "- uses: ./.github/a{}"
    actions = {
        f".github/a{n}/action.yml": "runs:\n  using: composite\n  steps:\n    "
        + (step.format(n + 1) if n < depth else f"- {{run: {BUILD}, shell: bash}}")
        for n in range(1, depth + 1)
    }
    return actions | {WORKFLOW: workflow(step.format(1))}


FOLLOWED = {
    "composite actions 7 deep": composites(7),
    "a BOM before #!": {WORKFLOW: workflow("- run: bash b.sh"), "b.sh": f"\ufeff#!/bin/sh\n{BUILD}\n"},
    ".RECIPEPREFIX": {WORKFLOW: workflow("- run: make"), "Makefile": f".RECIPEPREFIX = >\nall:\n> {BUILD}\n"},
    "250 copies": {
        WORKFLOW: workflow("- run: sh b.sh"),
        "f0": "",
        "b.sh": "".join(f"cp f{n} f{n + 1}\n" for n in range(250)) + BUILD,
    },
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_the_build_behind_it_is_followed(tmp_path, name):
    assert "build-arg-not-passed" in {rule for rule, _, _ in breaks(commit(tmp_path, LOST | FOLLOWED[name]))}


def test_a_later_document_of_a_compose_file_counts(tmp_path):
    files = LOST | {"compose.yaml": "services:\n  db: {image: redis}\n---\nservices:\n  web: {build: .}\n"}
    assert ("build-arg-not-passed", "compose.yaml", "VITE_API_URL") in breaks(commit(tmp_path, files))


PADDING = "# padding\n" * (limits.FILE_BYTES // 10 + 1)
NAMED = {
    "composite actions 12 deep": (composites(12), "nest deeper"),
    "if 70 deep": ({WORKFLOW: workflow("- run: " + "if true; then " * 70 + BUILD + "; fi" * 70)}, "nests deeper"),
    "a long script": ({WORKFLOW: workflow("- run: ./b.sh"), "b.sh": f"#!/bin/sh\n{PADDING}{BUILD}"}, "larger than"),
    "a long Makefile": ({WORKFLOW: workflow("- run: make"), "Makefile": f"{PADDING}all:\n\t{BUILD}"}, "larger than"),
    "UTF-16 source": ({"src/main.ts": VITE["src/main.ts"].encode("utf-16")}, "save it as UTF-8"),
    "a long lock file": ({"package-lock.json": json.dumps({"a": " " * limits.LOCK_FILE_BYTES})}, "larger than"),
}


@pytest.mark.parametrize("name", NAMED)
def test_what_cannot_be_followed_is_named(tmp_path, name):
    files, reason = NAMED[name]
    record = audited(write(tmp_path, SHIPPED | files))
    assert any(reason in entry["reason"] for entry in record["unverified"])


def test_time_grows_with_the_number_of_instructions(tmp_path):
    def seconds(count):
        lines = "".join(f"RUN echo {n} > f{n}\n" for n in range(count))
        project = WorkingTree(write(tmp_path / str(count), {"Dockerfile": f"FROM debian:12\n{lines}"}))
        start = time.process_time()
        assert len(audit(project).walk.steps) > count
        return time.process_time() - start

    # The best of three, since one collection of the test run's own garbage outweighs an audit.
    assert min(seconds(1600) for _ in range(3)) < 8 * min(seconds(400) for _ in range(3))


def test_a_declared_service_keeps_its_name_in_any_folder(tmp_path):
    files = SHIPPED | {"pathway.yaml": "services:\n  shop:\n    required: [VITE_API_URL]\n", WORKFLOW: None}
    assert [audited(commit(tmp_path / name, files))["services"] for name in ("shop", "clone")] == [["shop"]] * 2


def test_a_reading_that_is_not_chosen_leaves_no_trace(tmp_path):
    files = SERVER | {
        "server.js": "if (!process.env.A) throw new Error();\n",
        WORKFLOW: workflow(PUSH.format("")),
        "compose.yaml": "services:\n  web: {image: registry.example.com/web, environment: [A=1]}\n",
        "compose.prod.yaml": "services:\n  web: {image: registry.example.com/web}\n",
    }
    (image,) = audit(WorkingTree(commit(tmp_path, files))).walk.images
    assert [list(container.variables) for container in image.containers] == [["A"], ["A"]]
