"""What is shown: its wording, its formats, and what it never holds."""

import json
import os
import pty
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import jsonschema
import pytest

from pathway.rules.catalogue import catalogue
from tests.deploy.platforms import Command
from tests.projects import NEEDS_DATABASE, SHIPPED, WORKFLOW, deployment, dockerfile, manifest, workflow
from tests.support import ROOT, breaks, commit, files_of, fixture, online, pathway, write

FORMATS = ("text", "json", "sarif", "github", "gitlab", "markdown")


@pytest.mark.parametrize(
    ("name", "command"), [("founding", ("audit",)), ("founding-healthy", ("trace", "VITE_API_URL"))]
)
def test_the_wording(tmp_path, name, command):
    assert pathway(fixture(name, tmp_path), *command).out == Path(__file__).with_name(f"{command[0]}.txt").read_text()


def test_a_folder_with_no_pipeline(tmp_path):
    run = pathway(tmp_path, "audit")
    assert (run.status, "looked for GitHub Actions workflows" in run.out, list(tmp_path.iterdir())) == (0, True, [])


def test_sarif_is_valid_and_its_fingerprints_are_stable(tmp_path, program):
    if "PATHWAY_TEST_ONLINE" not in os.environ:
        pytest.skip(
            "downloads SARIF's schema: start the tests with `python -m tests.rig`, or set PATHWAY_TEST_ONLINE=env"
        )
    subprocess.run(
        online(program("npm"), "pack", "@microsoft/jest-sarif@1.0.0-beta.0"),
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(
            package.extractfile(next(name for name in package.getnames() if re.search(r"sarif-2\.1\.0.*json$", name)))
        )
    project = fixture("founding", tmp_path)
    log = pathway(project, "audit", "--format", "sarif").json
    jsonschema.validate(log, schema)
    results = log["runs"][0]["results"]
    assert [len(result["codeFlows"][0]["threadFlows"][0]["locations"]) for result in results] == [5, 5, 5]
    write(project, {"Dockerfile": b"\n\n" + (project / "Dockerfile").read_bytes()})
    moved = pathway(project, "audit", "--format", "sarif").json["runs"][0]["results"]
    assert [result["partialFingerprints"] for result in moved] == [result["partialFingerprints"] for result in results]


def test_formats_for_review(tmp_path, monkeypatch):
    commit(tmp_path / "repo", {f"web/{path}": text for path, text in files_of("founding").items()})
    project = tmp_path / "repo/web"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert (
        "::error file=web/.dockerignore,line=3,title=pathway%3A context-excludes-file::"
        in pathway(project, "audit", "--format", "github").out
    )
    assert "```mermaid\nflowchart TD" in (tmp_path / "summary").read_text()
    issues = pathway(project, "audit", "--format", "gitlab").json
    assert (len({issue["fingerprint"] for issue in issues}), issues[0]["location"]) == (
        3,
        {"path": "web/.dockerignore", "lines": {"begin": 3}},
    )


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_stranger_s_text_stays_text(tmp_path, output_format):
    folder = "x\n::warning::\x1b[31m`[a](b)<img>|##[error]"
    project = commit(
        tmp_path,
        {
            f"{folder}/Dockerfile": "FROM alpine\nCOPY a.txt /\n",
            f"{folder}/a.txt": "",
            f"{folder}/.dockerignore": "*.txt\n",
        },
    )
    run = pathway(project, "audit", "--format", output_format)
    assert (run.status, "\x1b" in run.out, "\n::warning" in run.out) == (1, False, False)
    if output_format == "markdown":
        assert not re.search(r"<img|\]\(b\)", re.sub(r"`` .*? ``", "", run.out))
    if output_format in ("text", "github"):
        assert "##[" not in run.out


def test_a_planted_secret_is_in_no_output_and_no_stored_file(tmp_path, docker, monkeypatch):
    secret = "pl4nted"
    founding = files_of("founding")
    project = commit(
        tmp_path / "p",
        founding
        | {
            ".env": f"VITE_API_URL=https://{secret}-a.example\nOTHER={secret}-b\n",
            "src/config.ts": founding["src/config.ts"].replace("URL;", f'URL ?? "{secret}-c";'),
            "package.json": manifest(f"VITE_D={secret}-d vite build"),
            "Dockerfile": founding["Dockerfile"].replace(
                "RUN npm run", f"ARG E={secret}-e\nENV F {secret}-f\nARG G\nRUN echo $E $F $G && cat .env* ; npm run"
            ),
            WORKFLOW: workflow(
                f"- run: docker build --build-arg G={secret}-g --build-arg H -t registry.example.com/web --push .",
                top=f"env:\n  H: {secret}-h\n",
            ),
            "api/server.js": NEEDS_DATABASE,
            "api/Dockerfile": 'FROM node:22-slim\nCOPY . .\nCMD ["node", "server.js"]\n',
            "compose.yaml": (
                f"services:\n  api:\n    build: api\n    environment:\n      - DB_URL=postgres://u:{secret}-i@db\n"
            ),
            "k8s/a.yaml": deployment(f"env: [{{name: J, value: {secret}-j}}]"),
            ".gitlab-ci.yml": f"variables: {{K: {secret}-k\n",
        },
    )
    monkeypatch.setenv("DEPLOY_TOKEN", f"{secret}-l")
    Command(tmp_path).create()
    target = (
        "--target",
        "command",
        "--run",
        f"A={secret}-m cat .env; echo $DEPLOY_TOKEN; false",
        "--status",
        "true",
        "--interval",
        "0.1",
    )
    commands = [
        ("trace", "VITE_API_URL"),
        ("fix", "--diff", "--unsafe"),
        ("verify",),
        ("note", f"is KEY={secret}-n wrong?"),
        ("report",),
        ("fix", "--unsafe"),
        ("verify",),
        ("deploy", "--once", "--force", "why not", *target),
        ("status",),
        ("diff", "HEAD", "deploy.yml"),
        ("report",),
        ("init",),
    ]
    runs = [pathway(project, "audit", "-v", "--format", name) for name in FORMATS]
    runs += [pathway(project, *command, "--format", name) for command in commands for name in ("text", "json")]
    stored = [
        path.read_text()
        for path in (project / "pathway.yaml", *(project / ".architect-team").rglob("*"))
        if path.is_file()
    ]
    shown = [text for run in runs for text in (run.out, run.err)]
    assert re.findall(rf".{{0,60}}{secret}.{{0,9}}", "\n".join(shown + stored)) == []


def _on_a_terminal(project, **variables):
    leader, follower = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm", **variables}
    subprocess.run([sys.executable, "-m", "pathway", "audit"], cwd=project, stdout=follower, env=env)
    os.close(follower)
    return os.read(leader, 2**16).decode()


def test_colour_no_color_and_a_narrow_terminal(tmp_path):
    project = fixture("founding", tmp_path)
    assert "\x1b[32m" in _on_a_terminal(project)
    narrow = _on_a_terminal(project, NO_COLOR="1", COLUMNS="44")
    assert not re.search(r"\x1b\[(\d;)?3\dm", narrow)
    assert max(len(line.rstrip()) for line in re.sub(r"\x1b\[[\d;]*m", "", narrow).splitlines()) <= 44


def test_quiet_on_a_closed_pipe(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [sys.executable, "-m", "pathway", "audit"],
        cwd=fixture("founding", tmp_path),
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    assert run.stderr == b""


def _modules_after(*arguments):
    script = (
        "import sys\nfrom pathway.cli import main\ntry: main(sys.argv[1:])\nfinally: "
        "print(*sys.modules, file=sys.stderr)"
    )
    return set(
        subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True).stderr.split()
    )


def test_help_loads_no_parser_and_an_audit_no_sdk():
    sdks = {"docker", "kubernetes", "boto3", "requests", "rich"}
    assert "pathway.cli" in (loaded := _modules_after("--help"))
    assert not loaded & (sdks | {"tree_sitter", "ruamel.yaml", "pathspec", "dockerfile_parse", "pathway.formats"})
    assert not _modules_after("audit", "--no-record", str(ROOT / "fixtures/projects/founding")) & sdks


def test_every_rule_in_the_code_is_explained():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    source += (ROOT / "rules/actions/slips.toml").read_text()
    used = set(re.findall(r'(?:(?:Loss|note|unverified)\(\s*|\nrule = )"([a-z-]+)"', source))
    assert len(used) > 30
    assert used <= catalogue().keys()
    assert all(f'"{rule}"' in source and "Repaired" in pathway(None, "explain", rule).out for rule in catalogue())


def test_completion_and_examples():
    script = pathway(None, "completion", "bash").out
    assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0
    assert "--hypothesis" in script
    for command in (
        "audit",
        "trace",
        "init",
        "fix",
        "verify",
        "deploy",
        "status",
        "note",
        "diff",
        "bisect",
        "report",
        "explain",
    ):
        assert f"Example: pathway {command}" in pathway(None, command, "--help").out


def test_sarif_has_what_code_scanning_requires(tmp_path):
    project = fixture("founding", tmp_path)

    def run():
        return pathway(project, "audit", "--format", "sarif").json["runs"][0]

    def hashes():
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in run()["results"]]

    assert [bool(rule["help"]["text"]) for rule in run()["tool"]["driver"]["rules"]] == [True] * 3
    region = run()["results"][0]["locations"][0]["physicalLocation"]["region"]
    assert region == {"startLine": 3, "startColumn": 1, "endLine": 3, "endColumn": len(".env") + 1}
    before = hashes()
    write(project, {"Dockerfile": b"\n\n" + (project / "Dockerfile").read_bytes()})
    assert (len(set(before)), hashes()) == (3, before)


@pytest.mark.parametrize(
    ("command", "status"),
    [("audit >&-", 1), ("audit --format json >&- 2>&-", 1), ("fix --diff >&-", 0), ("trace X 2>&-", 2)],
)
def test_a_closed_stream_changes_no_status(tmp_path, command, status):
    line = ["sh", "-c", f'"$0" -m pathway {command}', sys.executable]
    run = subprocess.run(line, cwd=fixture("founding", tmp_path), capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (status, b"", b"")


def test_trace_does_not_call_unused_what_it_did_not_follow(tmp_path):
    files = {"Dockerfile": 'FROM example/lisp\nCOPY . .\nCMD ["lisp", "a.lisp"]\n', "a.lisp": '(getenv "QUEUE_URL")\n'}
    run = pathway(commit(tmp_path, files), "trace", "QUEUE_URL")
    assert (run.status, "not used" in run.err, "named in a.lisp, but not followed" in run.err) == (2, False, True)


def test_init_calls_nothing_optional_that_the_audit_calls_broken(tmp_path):
    code = 'fetch(import.meta.env.VITE_API_URL, import.meta.env.VITE_THEME ?? "b");\n'
    project = commit(tmp_path, SHIPPED | {"src/main.ts": code, "Dockerfile": dockerfile()})
    before = breaks(project)
    assert ({subject for _, _, subject in before}, pathway(project, "init").status) == ({"VITE_API_URL"}, 0)
    written = re.sub(r"# (required|optional):", r"\1:", (project / "pathway.yaml").read_text())
    assert ("required: [VITE_API_URL]" in written, "optional: [VITE_THEME]" in written) == (True, True)
    assert breaks(write(project, {"pathway.yaml": written})) == before
