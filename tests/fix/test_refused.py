"""`fix` gives back the workflow that was meant. Each row is both, written as one with «slip¦meant»."""

import re

import pytest

from tests.projects import SERVER, WORKFLOW, workflow
from tests.support import audited, commit, pathway, sides

FILES = SERVER | {"conf/settings.toml": "", "docs/mkdocs.yml": "site_name: app\n"}
IMAGE = "registry.example.com/web"
PUSH = f"- run: docker build --push -t {IMAGE} ."
BUILD = "- uses: docker/build-push-action@v6\n  with:\n    context: .\n    push: true\n    tags:"
NODE = "- uses: actions/setup-node@v4\n"
IF = 'if [ -n "$CI" ]; then'


def steps(*listed, top=""):
    return workflow(*listed, PUSH, top=top)


def script(*lines):
    return steps("- run: |\n" + "\n".join(f"    {line}" for line in lines))


def with_job(text):
    return steps() + f"  later:\n{text}    runs-on: ubuntu-latest\n    steps:\n      - run: ls\n"


# fmt: off
YAML = {
    "no space after a dash": steps("-«¦ »name: List\n  run: ls"),
    "a tab": steps(top="env:\n«\t¦  »A: b\n"),
    "a key too deep": steps("- name: List\n  « ¦»run: ls"),
    "a key too shallow": steps("- name: List\n «¦ »run: ls"),
    "a step too deep": steps("« ¦»- name: List\n« ¦»  run: ls"),
    "the first sibling too deep": steps(top="env:\n  «  ¦»A: b\n  C: d\n"),
    "a colon in a value": steps("- name: «Step: it's one¦'Step: it''s one'»\n  run: ls"),
    "a star at the start": steps("- name: «*.js files¦'*.js files'»\n  run: ls"),
    "no space after a colon": steps("- name: List\n  run:«¦ »ls\n  shell: bash"),
    "a bracket too many": steps().replace("on: push", "on: [push]«]¦»"),
    "prose": steps(top="«¦# »This builds the image\n"),
    "a comment that ends a script": script("ls", "@", "pwd").replace("          @", "«¦          »# where"),
}
SHAPE = {
    "a dash too many": steps("- name: List\n«-¦ » run: ls"),
    "a dash too few": steps(NODE + "« ¦-» run: ls"),
    "run twice": steps("- run: ls\n« ¦-» run: pwd"),
    "a value twice": steps(top="env:\n«  A: b\n¦»  A: c\n"),
    "a mapping twice": steps(top="env:\n  A: b\n«name: Ship\nenv:\n  C: d¦  C: d\nname: Ship»\n"),
    "a list in a list": steps().replace("on: push", "on:\n  push:\n    branches:\n      - «[main]¦main»"),
    "a lone dash": steps().replace("    steps:\n", "    steps:\n«      -\n¦»"),
    "a list for a text": workflow(f"{BUILD}«¦ |»\n      «- ¦»{IMAGE}:1\n      «- ¦»{IMAGE}:2"),
    "a list for env": steps(top="env:\n  «- A=¦A: »b\n  «- C=¦C: »d\n"),
    "assignments for env": steps(top="env:\n  A«=¦: »b\n  C«=¦: »d\n"),
    "no with": steps(NODE + "«¦  with:\n  »  node-version: 22"),
    "with under with": steps(NODE + "  with:\n    node-version: 22\n  «  ¦»continue-on-error: true"),
    "half a key": steps("- run: ls\n  timeout«¦-minutes»: 5"),
    "half an end": steps("- run: echo ${{ github.sha }«¦}»"),
    "an escaped not": steps("- run: ls\n  if: ${{ «\\¦»!cancelled() }}"),
    "no group": steps(top="concurrency:\n  cancel-in-progress: true\n«¦  group: ${{ github.workflow }}\n»"),
    "a misspelt job": with_job("    needs: «deplyo¦deploy»\n"),
    "a renamed job": with_job("    needs: «build¦deploy»\n"),
    "a job that is gone": steps().replace("    runs-on", "«    needs: test\n¦»    runs-on"),
    "one of two jobs is gone": with_job("    needs: [deploy«, test¦»]\n"),
    "one of a list of jobs is gone": with_job("    needs:\n«      - test\n¦»      - deploy\n"),
    "a secret in a condition":
        steps("- run: ls\n  if: «secrets¦env».KEY != ''«¦\n  env:\n    KEY: ${{ secrets.KEY }}»"),
    "a variable with no context": steps("- run: echo ${{ «¦env.»STAGE }}", top="env:\n  STAGE: a\n"),
    "a secret with no context": steps("- run: ls\n  env:\n    KEY: ${{ «¦secrets.»API_KEY }}"),
    "env in a call": steps(top="env:\n  TO: live\n")
        + '  call:\n    uses: acme/flows/.github/workflows/a.yml@v1\n    with:\n      to: «${{ env.TO }}¦"live"»\n',
    "a misspelt event": steps().replace("on: push", "on: [«pusch¦push»]"),
    "a misspelt type": steps().replace("on: push", "on:\n  release:\n    types: [publish«¦ed»]"),
    "a dot in a job's id": steps().replace("deploy:", "deploy«.¦-»web:"),
    "a digit first in a job's id": steps().replace("deploy:", "«¦_»1st:"),
    "two at signs": steps("- uses: actions/setup-node@«@¦»v4"),
}
SCRIPTS = {
    "a folded script": steps(f"- run: «>¦|»\n    {IF}\n    ls\n    fi"),
    "an open quote": script('echo "a«¦"»', "ls"),
    "a quote too many": script('ls conf«"¦»', "pwd"),
    "a backslash before fi": script(IF, "  ls« \\¦»", "fi"),
    "a fi too many": script(IF, "  ls", "fi«", "fi¦»", "pwd"),
    "elif with no if": script("ls", f"«el¦»{IF}", "  ls", "fi"),
    "no fi": script(IF, "  ls«¦", "fi»"),
    "no done": script("for a in b c; do", "  ls«¦", "done»"),
}
OTHERS = {
    "a retired upload": steps("- uses: actions/upload-artifact@v«2¦4»\n  with: {path: conf}"),
    "a retired download": steps("- uses: actions/upload-artifact@v«3.1.2¦4»\n  with: {path: conf}",
        "- uses: actions/download-artifact@v«3¦4»"),
    "a retired cache": steps("- uses: actions/cache@v«2¦4»\n  with: {path: conf, key: a}"),
    "a retired runner": steps().replace("latest", "«20¦24».04"),
    "a retired program": steps("- run: docker«-¦ »compose version"),
    "no checkout": steps().replace("      - uses: actions/checkout@v4\n", "«¦      - uses: actions/checkout@v4\n»"),
    "no folder": script("ls", "«¦mkdir -p out", "»echo a > out/a.txt"),
    "the wrong folder": steps("- run: pip install mkdocs", "- run: mkdocs build«¦\n  working-directory: docs»"),
    "a path from the root": steps("- run: yamllint -c «/¦»conf/settings.toml ."),
    "a quoted ~": script("mkdir -p ~/app", 'cd "«~¦$HOME»/app"'),
    "an indented EOF": script("cat > a.txt <<EOF", "a", "«  ¦»EOF"),
    "single brackets": script('if «¦[»[ -n "$CI" && -n "$HOME" ]«¦]»; then ls; fi'),
    "a brace too many": script("touch ${{ github.sha }}«}¦»"),
    "a dollar in an assignment": script("«$¦»TAG=a"),
    "tags with a space": workflow(f"{BUILD} {IMAGE}:1« ¦,»{IMAGE}:2"),
    "a whole ref as a tag": workflow(f"{BUILD} {IMAGE}:" + "${{ github.ref«¦_name» }}")
        .replace("on: push", "on: {push: {tags: [v*]}}"),
    "a version with no v": steps("- uses: hashicorp/setup-terraform@«¦v»3"),
    "an old github-script": steps("- uses: actions/github-script@v7\n  with:\n    script: github.«¦rest.»repos.get()"),
    "another artifact's name": steps("- uses: actions/upload-artifact@v4\n  with: {name: site, path: conf}",
        "- uses: actions/download-artifact@v4\n  with: {name: «web¦site»}"),
    "a variable of the runner's in env": steps(f"{BUILD} {IMAGE}:" + "${{ «env.GITHUB_SHA¦github.sha» }}"),
}
# fmt: on
SLIPS = YAML | SHAPE | SCRIPTS | OTHERS


def fixed(tmp_path, text):
    project = commit(tmp_path, FILES | {WORKFLOW: text.encode()})
    pathway(project, "fix", "--unsafe", "--suspects")
    return (project / WORKFLOW).read_bytes().decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("text", SLIPS.values(), ids=SLIPS)
def test_a_slip_is_undone(tmp_path, text, newline):
    slip, meant = sides(text.replace("\n", newline))
    assert slip != meant
    assert fixed(tmp_path, slip) == meant


def test_an_action_with_no_version_is_given_one(tmp_path):
    before, after = steps("- uses: actions/setup-node").split("setup-node")
    assert re.fullmatch(
        rf"{re.escape(before)}setup-node@v\d+{re.escape(after)}", fixed(tmp_path, f"{before}setup-node{after}")
    )


@pytest.mark.parametrize("text", [
    steps("- run: ls\n  env:\n    A: b\n   name: c"),  # a variable, or the step's name
    with_job("") + "  last:\n    needs: build\n    runs-on: ubuntu-latest\n    steps:\n      - run: ls\n",
], ids=["between two depths", "either of two jobs"])  # fmt: skip
def test_an_ambiguous_slip_is_left_alone(tmp_path, text):
    assert fixed(tmp_path, text) == text
    assert "file-refused" in {row["rule"] for row in audited(tmp_path)["pathway"] if row["verdict"] == "broken"}


@pytest.mark.parametrize("text", YAML.values(), ids=YAML)
def test_a_slip_hides_no_later_break(tmp_path, text):
    slip = sides(text)[0] + "      - run: bash gone.sh\n"
    rows = audited(commit(tmp_path, FILES | {WORKFLOW: slip}))["pathway"]
    found = {row["rule"]: row for row in rows if row["verdict"] == "broken"}
    assert found.keys() == {"file-refused", "file-missing"}
    assert re.search("not valid YAML|names no anchor", found["file-refused"]["defect"])
    assert "gone.sh" in found["file-missing"]["defect"]
    assert found["file-missing"]["location"] == f"{WORKFLOW}:{len(slip.splitlines())}"


def test_an_entry_is_added_above_a_line_that_is_no_yaml_yet(tmp_path):
    top = "permissions:\n  contents: read\n«¦  id-token: write\n»"
    assumes = "- uses: aws-actions/configure-aws-credentials@v4\n  with: {role-to-assume: a, aws-region: eu-west-1}"
    wrong, meant = sides(steps("- name: «Step: one¦'Step: one'»\n  run: ls", assumes, top=top))
    project = commit(tmp_path, FILES | {WORKFLOW: wrong})
    assert pathway(project, "fix", "--unsafe", "--suspects").status == 0
    assert (project / WORKFLOW).read_text() == meant
