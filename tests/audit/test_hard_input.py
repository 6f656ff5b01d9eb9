"""Files as people save them, files that are broken, and files that are past a limit."""

import json
import os
import random
import resource
import subprocess
import sys

import pytest

from pathway.audit import audit
from tests.cases import BROKEN, HEALTHY
from tests.projects import PUSH, SHIPPED, VITE, WORKFLOW, workflow
from tests.support import audited, breaks, commit, files_of, pathway, write

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, way):
    # The kernel and the shell forgive none of this in what they read, and nginx no byte-order mark.
    strict = (".sh", "app.env", *[".conf"] * (way == "bom"))
    for index, (files, *_) in enumerate(BROKEN.values()):
        saved = {
            path: text if text is None or path.endswith(strict) else SAVED_AS[way](text).encode()
            for path, text in files.items()
        }
        assert breaks(commit(tmp_path / f"b{index}", saved)) == breaks(commit(tmp_path / f"a{index}", files)), list(
            files
        )


def test_one_unreadable_file_costs_only_its_own_pathways(tmp_path):
    project = commit(
        tmp_path, files_of("founding") | {".github/workflows/other.yml": "a: 1\nb: 2\nc: " + "[" * 99 + "]" * 99}
    )
    record = audited(project)
    assert (len(record["defects_found"]), record["unverified"][0]["location"]) == (3, ".github/workflows/other.yml:3")
    pathway(project, "fix")
    assert "Incomplete: 1 file could not be read" in pathway(project, "audit").out
    assert "other.yml:3 cannot be read" in pathway(project, "deploy").out


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MATRIX = "    strategy:\n      matrix:\n" + "".join(f"        k{n}: [1, 2, 3, 4]\n" for n in range(20))
FORK = "".join(f"f{n}() {{ {f'f{n + 1}; ' * 9} }}\n" for n in range(12)) + "f0\n"
PAST_A_LIMIT = {
    "file size": ({"Dockerfile": "FROM x\n" + "# padding\n" * 900_000}, "larger than the limit"),
    "nesting": ({WORKFLOW: "a: " + "[" * 5000 + "]" * 5000}, "nests deeper"),
    "alias expansion": ({"compose.yaml": BOMB}, "expands to more"),
    "matrix": ({WORKFLOW: workflow().replace("    steps", MATRIX + "    steps")}, "more than the limit of 256"),
    "a script that calls itself": (
        {WORKFLOW: workflow("- run: ./a.sh"), "a.sh": "#!/bin/sh\n./a.sh\n./a.sh\n"},
        "scripts call themselves",
    ),
    "commands": (
        {WORKFLOW: workflow("- run: ./a.sh"), "a.sh": f"#!/bin/sh\n{FORK}"},
        "more than the limit of 50000 commands",
    ),
    "Compose includes": ({"compose.yaml": "include: [compose.yaml, compose.yaml]\n"}, "form a circle"),
    "GitLab extends": ({".gitlab-ci.yml": "a: {extends: b}\nb: {extends: a}\n"}, "forms a circle"),
    "kustomizations": ({"k/kustomization.yaml": "resources: [., .]\n"}, "form a circle"),
    "reusable workflows": (
        {WORKFLOW: f"on: [push, workflow_call]\njobs:\n  a: {{uses: ./{WORKFLOW}}}\n"},
        "too deeply",
    ),
    "stages": ({"Dockerfile": "FROM x AS a\nCOPY --from=b / /\nFROM x AS b\nCOPY --from=a / /\n"}, "in a circle"),
    "wildcards": ({"Dockerfile": "FROM x\nCOPY . .\n", ".dockerignore": "*a" * 30}, "wildcards"),
    "bare CR": ({"Dockerfile": "FROM x\rCOPY a b\r"}, "save it with LF"),
    "no-break space": ({"Dockerfile": "FROM x\nRUN npm\xa0ci\n"}, "no-break space"),
    "syntax error": (SHIPPED | {"src/main.ts": "const m = \x1b[1mimport.meta as {;\nm.env.VITE_A"}, "syntax error"),
    "UTF-16": ({"Dockerfile": "FROM x\n".encode("utf-16")}, "save it as UTF-8"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_comes_a_quick_refusal(tmp_path, name):
    files, reason = PAST_A_LIMIT[name]

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    run = subprocess.run(
        [sys.executable, "-m", "pathway", "audit", "--format", "json"],
        cwd=commit(tmp_path, files),
        preexec_fn=cap,
        capture_output=True,
    )
    assert run.returncode == 0, run.stderr[-500:]
    assert any(reason in entry["reason"] for entry in json.loads(run.stdout)["unverified"])


def test_symlinks_that_loop_or_leave_the_project_are_not_followed(tmp_path):
    write(tmp_path, {"outside/.env": "VITE_API_URL=x\n"})
    project = commit(tmp_path / "p", files_of("founding-healthy") | {".env": None})
    for name, target in {
        ".env": "../outside/.env",
        "src/loop": "loop",
        "src/up": "..",
        "other.Dockerfile": "/etc/passwd",
    }.items():
        (project / name).symlink_to(target)
    record = audited(commit(project))
    assert not record["defects_found"]
    assert {"VITE_API_URL", "other.Dockerfile"} <= {entry["subject"] for entry in record["unverified"]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"v": 1, "id": "a", "at": "", "kind": "outcome"}', "ledger.jsonl:1 lacks cycle, result"),
        ('{"v": 2, "id": "a", "at": "", "kind": "note"}', "newer pathway"),
    ],
)
def test_a_ledger_that_cannot_be_trusted_is_named(tmp_path, line, message):
    run = pathway(write(tmp_path, {".architect-team/failure-pathway/ledger.jsonl": line}), "status")
    assert (run.status, message in run.err) == (2, True)


def test_an_audit_runs_nothing_and_works_without_git(tmp_path):
    project = write(tmp_path, SHIPPED | {WORKFLOW: workflow(f"- run: touch {tmp_path}/ran", PUSH.format(""))})
    assert (len(breaks(project)), (tmp_path / "ran").exists()) == (1, False)


_PIECES = (
    *"\"'`$(){}[]<>|&;:=,*#!\\\n\t -./",
    "${{",
    "}}",
    "$(",
    "${",
    "<<E\n",
    "&&",
    "..",
    "--",
    "\ue000",
    "\ue002",
    "é",
    "null",
    "*a",
    "&a ",
    "- ",
)


def mutated(text, draw):
    for _ in range(draw.randint(1, 4)):
        at = draw.randint(0, len(text))
        span = at + draw.choice([0, 0, 1, 5, 30])
        text = text[:at] + draw.choice([draw.choice(_PIECES), "", text[max(at - 25, 0) : at]]) + text[span:]
    return text


@pytest.mark.parametrize("seed", range(int(os.environ.get("PATHWAY_FUZZ_SEEDS", "6"))))
def test_no_mutation_of_any_project_gives_a_traceback(tmp_path, seed):
    draw = random.Random(seed)
    project = commit(tmp_path)
    for files in (*(case.files for case in BROKEN.values()), *HEALTHY.values()):
        files = {path: text for path, text in files.items() if text}
        write(
            project,
            {path: (mutated(text, draw) if draw.random() < 0.4 else text).encode() for path, text in files.items()},
        )
        assert pathway(project, *draw.choice([("audit", "--no-record"), ("fix", "--unsafe", "--diff")])).status in (
            0,
            1,
        )
        write(project, dict.fromkeys(files))


def test_artifacts_that_go_back_and_forth_take_no_memory(tmp_path):
    """Each upload once added to a list all that every download before it had added."""
    steps = ["- uses: actions/upload-artifact@v4\n  with: {path: dist}", "- uses: actions/download-artifact@v4"] * 22
    project = write(tmp_path, VITE | {WORKFLOW: workflow("- run: npm install && npm run build", *steps)})
    assert [len(job.made) for job in audit(project).walk.jobs] == [1]


_RUNS = {"Dockerfile": 'FROM node:22\nCOPY . .\nCMD ["node", "a.js"]\n', "compose.yaml": "services: {a: {build: .}}\n"}
_CRATE = {
    "Dockerfile": "FROM rust:1.85\nCOPY . .\nRUN cargo build\n",
    "Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\nrust-version = "1.80"\n',
    "src/main.rs": "fn main() {}\n",
}
ODDLY_SAVED = {
    "no-break spaces in JavaScript": (
        _RUNS | {"a.js": "if (!process.env.A) throw\xa0new\xa0Error();\n"},
        "runtime-variable-missing",
    ),
    "a no-break space in a command": ({WORKFLOW: workflow("- run: npm\xa0ci", PUSH)} | _RUNS, "command-refused"),
    "a manifest with bare CRs": (
        {"a.yaml": "apiVersion: v1\rkind: Service\rmetadata: {name: a}\rspec: {ports: 80}\r"},
        "file-refused",
    ),
    "a comment after a toolchain": (
        _CRATE | {"rust-toolchain.toml": '[toolchain]\nchannel = "1.70.0"  # pinned\n'},
        "toolchain-too-old",
    ),
    "a Helmfile with a tab": (
        {"c/Chart.yaml": "apiVersion: v2\nname: c\nversion: 1.0.0\n", "helmfile.yaml": "releases:\n\t- name: a\n"},
        "file-refused",
    ),
}


@pytest.mark.parametrize("name", ODDLY_SAVED)
def test_an_oddly_saved_file_hides_no_break(tmp_path, name):
    files, rule = ODDLY_SAVED[name]
    assert rule in {found for found, _, _ in breaks(commit(tmp_path, files))}
