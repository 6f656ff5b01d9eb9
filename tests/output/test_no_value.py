"""No value is shown: a marker is planted in each position of each format, and searched for in all that comes out."""

import base64
import re
import zlib

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pathway.model.masking import masked_line
from pathway.privacy.source import Source
from tests.projects import NEEDS_DATABASE, PUSH, READ, SERVER, VITE, WORKFLOW, dockerfile, manifest, workflow
from tests.support import commit, files_of, git, pathway

MARK = "zq7marker"
FOUNDING = files_of("founding")
IN_CI = "env: {VITE_API_URL: x}\n"
ARG = {"Dockerfile": dockerfile("ARG VITE_API_URL")}
PASSED = {WORKFLOW: workflow(PUSH.format("--build-arg VITE_API_URL=x"))}
ACTION = "- uses: docker/build-push-action@v6\n  with:\n    push: true\n    build-args: |\n      {}"
WRONG_READ = READ.replace("import.meta", "process").rstrip()


def in_dockerfile(line):
    """`fix` puts an ARG between this line and the one that it blames."""
    return VITE | PASSED | {"Dockerfile": dockerfile(line).replace("RUN npm install &&", "RUN a.b=@@ true;")}


def in_command(words):
    return VITE | ARG | {WORKFLOW: workflow(f"- run: |\n    {words} -t registry.example.com/web --push .", top=IN_CI)}


def in_code(code):
    return VITE | ARG | PASSED | {"src/main.ts": f"{WRONG_READ} {code}\n{code}\n"}


def in_compose(lines):
    service = f"services:\n  web:\n    build: .\n{lines}\n"
    return SERVER | {"server.js": NEEDS_DATABASE, "compose.yaml": service}


# Each project is broken on or beside the line where @@ stands for a value.
PLANTED = {
    "env file": FOUNDING | {".env": "VITE_API_URL=@@ # why\nb.c = @@\nKEY='one\n@@\n'\n"},
    "env file with a wrong name": VITE | {"Dockerfile": dockerfile(), ".env": "VITE_API_ULR='@@' # @@\n@@==\n"},
    "ENV": in_dockerfile('ENV a.b="x @@" c=@@'),
    "ENV with a space": in_dockerfile("ENV lower some @@"),
    "continued ENV": in_dockerfile("ENV A=1 \\\n    b=@@ \\\n  # @@\n    c='x \\\n @@'"),
    "ARG": in_dockerfile("ARG a=${B:-@@}"),
    "LABEL and comment": in_dockerfile("LABEL a=@@\n# @@"),
    "address": in_dockerfile("ADD https://@@@host.example/a?key=@@ /a"),
    "heredoc": in_dockerfile("RUN cat <<E > /a\n@@\nE"),
    "exec form": SERVER | {"Dockerfile": 'FROM node\nCOPY . .\nCMD ["node", "server.js", "$PORT", "--key", "@@"]\n'},
    "flags": in_command("docker build --build-arg 'a.b=x @@' --label @@ --build-arg=c=@@"),
    "prefix and pipe": in_command("echo @@ | lower=\"x @@\" docker build --label ${{ vars.A || '@@' }}"),
    "action": VITE | ARG | {WORKFLOW: workflow(ACTION.format("lower=x @@\n    labels: >\n      @@"), top=IN_CI)},
    "script": VITE
    | ARG
    | {WORKFLOW: workflow("- run: ./ship", top=IN_CI)}
    | {"ship": "#!/bin/sh\nlogin -p@@; docker build -t r.example/web --push . # @@\nk=@@\n"},
    "Makefile": VITE
    | ARG
    | {WORKFLOW: workflow("- run: make", top=IN_CI)}
    | {"Makefile": "all:\n\tdocker build --label @@ -t r.example/web --push .\nk.k ?= a @@\n"},
    "package script": SERVER
    | {"Dockerfile": 'FROM node\nCOPY . .\nCMD ["npm", "start"]\n'}
    | {"package.json": manifest().replace('"build": "vite build"', '"start": "node gone.js --key @@", "a": "b @@"')},
    "template literal": in_code("f(`a ${b} @@`, /@@/, '/@@'); // @@"),
    "unclosed string": in_code("f(`\n@@"),
    "Python": {
        "Dockerfile": 'FROM python:3.12\nCOPY . .\nCMD ["python", "app.py"]\n',
        "app.py": 'import gone; k = f"""@@ {1}"""  # @@\nimport os; os.environ["DATABASE_URL"]; b"@@"\n',
        "compose.yaml": "services: {web: {build: ., environment: {lower: @@}}}\n".replace("@@", '"@@"'),
    },
    "Compose mapping": in_compose("    environment: {DATABASE_ULR: 'x @@', a.b: '@@'}"),
    "Compose block": in_compose("    environment:\n      DATABASE_ULR: |\n        @@\n      run: '@@'"),
    "Compose list": in_compose("    environment:\n      - DATABASE_ULR=x @@\n      - lower=@@"),
    "bake": VITE
    | ARG
    | {WORKFLOW: workflow("- run: docker buildx bake --push", top=IN_CI)}
    | {"docker-bake.hcl": 'target "default" { args = { lower = "x @@" } }\n'},
}
AUDITS = [("audit", "-v", "--format", name) for name in ("text", "json", "sarif", "github", "gitlab", "markdown")]
# Each command, in an order that leaves the repair for last, with the exit statuses that it may have.
COMMANDS = [
    *((command, {1}) for command in AUDITS),
    (("fix", "--unsafe", "--diff"), {0, 1}),
    (("fix", "--unsafe", "--diff", "--format", "json"), {0, 1}),
    (("deploy",), {3}),
    (("diff", "HEAD~1", "HEAD"), {0}),
    (("bisect", "HEAD~1"), {0}),
    (("report",), {0}),
    (("fix", "--unsafe"), {0, 1}),
    (("report", "--format", "json"), {0}),
    (("status",), {0}),
    (("init",), {0}),
]


def plant(folder, files, value):
    return commit(commit(folder), {path: text.replace("@@", value) for path, text in files.items()})


def unpacked(patch):
    """What the binary deltas in a patch hold."""
    bodies = re.findall(r"^delta \d+\n(.*?)\n\n", patch, re.MULTILINE | re.DOTALL)
    packed = (b"".join(base64.b85decode(line[1:]) for line in body.split("\n")) for body in bodies)
    return [zlib.decompressobj().decompress(content).decode("latin-1") for content in packed]


def leaks(project, runs):
    stored = [path for path in (project / "pathway.yaml", *(project / ".architect-team").rglob("*")) if path.is_file()]
    texts = [text for run in runs for text in (run.out, run.err, *unpacked(run.out))]
    texts += [text for path in stored for text in (path.name, path.read_text())]
    return re.findall(rf"(?i).{{0,60}}{MARK}.{{0,9}}", "\n".join(texts))


def run_everything(project):
    runs = [pathway(project, *command) for command, _ in COMMANDS]
    assert [
        (c, run.status, run.err) for (c, may), run in zip(COMMANDS, runs, strict=True) if run.status not in may
    ] == []
    (subject, *_) = (row["subject"] for row in runs[1].json["pathway"] if row["verdict"] == "broken")
    git(project, "checkout", ".")
    runs.append(pathway(project, "trace", subject))
    assert runs[-1].status == 1
    return runs


@pytest.mark.parametrize("position", PLANTED)
def test_a_planted_value_is_in_no_output_and_no_stored_file(tmp_path, position):
    project = plant(tmp_path, PLANTED[position], MARK)
    assert leaks(project, run_everything(project)) == []


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    position=st.sampled_from(list(PLANTED)),
    before=st.text("aZ0/.-_=+:", max_size=4),
    after=st.text("aZ0/.-_=+:", max_size=4),
    upper=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_a_value_of_any_spelling_is_hidden(tmp_path_factory, position, before, after, upper, line_end):
    # At the start of a line, `x=0` is an assignment like any other, whose name is shown.
    assume(position != "env file with a wrong name" or "=" not in after.rstrip("="))
    files = {path: text.replace("\n", line_end) for path, text in PLANTED[position].items()}
    project = plant(tmp_path_factory.mktemp("planted"), files, f"x{before}{MARK.upper() if upper else MARK}{after}")
    runs = [
        pathway(project, "audit"),
        pathway(project, "fix", "--unsafe", "--diff"),
        pathway(project, "fix", "--unsafe"),
    ]
    assert {run.status for run in runs} <= {0, 1}
    assert leaks(project, runs) == []


@pytest.mark.parametrize("position", PLANTED)
@settings(max_examples=25)
@given(before=st.text("aZ0/.-_=+:", max_size=4), after=st.text("aZ0/.-_=+:", max_size=4), upper=st.booleans())
def test_no_line_shows_a_planted_value_whichever_is_blamed(position, before, after, upper):
    value = f"X{before}{MARK.upper() if upper else MARK}{after}"
    for path, text in PLANTED[position].items():
        source = Source(text.replace("@@", value).encode(), path)
        assert [line for line in map(source.line, range(text.count("\n") + 2)) if MARK in line.lower()] == []


KNOWN = {
    "a file that ends like TypeScript": {".env.secrets": f"B={MARK}\n"},
    "before a comment": {".env": f"VITE_API_URL=x\nB={MARK} # why\n"},
    "ignored by git": {".gitignore": ".env.local\n", ".env.local": f'export b.c="{MARK}"\n'},
    "in a workflow": VITE | ARG | {WORKFLOW: workflow(PUSH.format(f"--build-arg VITE_API_URL={MARK}"))},
}


@pytest.mark.parametrize("place", KNOWN)
def test_a_known_value_that_is_typed_or_echoed_is_withheld(tmp_path, place):
    project = commit(tmp_path, FOUNDING | KNOWN[place])
    target = ("--target", "command", "--run", f"echo {MARK}; false", "--status", "true", "--rollback", f"undo {MARK}")
    commands = [
        (("audit", "--symptom", f"it says {MARK}"), {0, 1}),
        (("note", f"is {MARK} wrong?", "--evidence", MARK), {0}),
        (("deploy", "--once", "--force", MARK, "--hypothesis", MARK, "--interval", "0.05", *target), {1}),
        (("trace", MARK), {2}),
        (("status", "--symptom", f"it says {MARK}"), {0}),
        (("report",), {0}),
    ]
    runs = [pathway(project, *command) for command, _ in commands]
    assert [run for run, (_, may) in zip(runs, commands, strict=True) if run.status not in may] == []
    assert "1 cycle on" in runs[4].out
    assert leaks(project, runs) == []


def test_a_value_that_is_also_a_name_or_a_word_garbles_nothing(tmp_path):
    values = "A=broken\nB=Dockerfile\nJWT_SECRET=pattern\nHOST=src/config.ts\n"
    plain, alike = (commit(tmp_path / name, FOUNDING | more) for name, more in (("a", {}), ("b", {".env.x": values})))
    rows = [pathway(project, "audit", "--format", "json").json["pathway"] for project in (plain, alike)]
    assert rows[0] == rows[1]


@pytest.mark.parametrize(
    "form",
    ["ENV A {}", "KEY: {}", "- a.b=x {}", "KEY='{} x' make", "login --password {}", "https://{}@host", "Bearer {}"],
)
def test_text_with_no_format_loses_what_is_written_like_a_value(form):
    assert MARK not in masked_line(form.format(MARK))
