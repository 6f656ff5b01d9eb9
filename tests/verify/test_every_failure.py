"""One run shows every failure, as findings, and blames the project only for what is its own."""

import json

import pytest

from tests.projects import PUSH, WORKFLOW, workflow
from tests.support import commit, fixture, git, pathway, write

BASE = "FROM busybox:1.36\n"


def verified(project, *flags):
    run = pathway(project, "verify", "--format", "json", *flags)
    return run.status, run.json["verifications"]


def failures(verification, part="observations"):
    return {o["location"]: o.get("may_follow") for o in verification[part] if o["passed"] is False}


def test_five_breaks_that_the_audit_cannot_see_show_in_one_run(tmp_path, docker):
    project = fixture("five-breaks", tmp_path)
    assert pathway(project, "audit").status == 0
    run = pathway(project, "verify", "--format", "json")
    rows = {row["location"]: row for row in run.json["pathway"] if row["verdict"] == "broken"}
    assert {at: row["rule"] for at, row in rows.items()} == {
        "api/Dockerfile:3": "build-fails",
        "api/Dockerfile:8": "build-fails",
        "api/Dockerfile:9": "build-fails",
        "api/server.py:4": "start-fails",
        "compose.yaml:9": "check-fails",
    }
    assert "serve_for_ever" in rows["api/server.py:4"]["defect"]
    assert ("may only follow" in rows["api/Dockerfile:3"]["defect"], run.status) == (False, 1)
    assert pathway(project, "deploy", "--target", "compose").status == 3


@pytest.mark.parametrize(("lines", "expected"), [
    ("RUN false\nRUN exit 2", {"Dockerfile:2": None, "Dockerfile:3": "Dockerfile:2"}),
    ("RUN false && mkdir /made\nRUN ls /made", {"Dockerfile:2": None}),
    ("RUN <<END\nfalse\nEND\nRUN exit \\\n 2", {"Dockerfile:2": None, "Dockerfile:5": "Dockerfile:2"}),
    ("RUN false build\nFROM busybox:1.36\nCOPY --from=0 /out /out", {"Dockerfile:2": None}),
    ("RUN false\r\nRUN exit 2\r", {"Dockerfile:2": None, "Dockerfile:3": "Dockerfile:2"}),
    ("RUN echo No module named six; false\nRUN echo No module named six; exit 2", {"Dockerfile:2": None}),
    ("COPY gone Dockerfile /a/\nRUN cat /a/Dockerfile", {"Dockerfile:2": None}),
])  # fmt: skip
def test_a_consequence_is_left_out_and_what_may_be_one_is_marked(tmp_path, docker, lines, expected):
    status, (verification,) = verified(commit(tmp_path, {"Dockerfile": f"{BASE}{lines}\n"}))
    assert (status, failures(verification)) == (1, expected)


@pytest.mark.parametrize("text", ["FROM images.invalid/base:1\n", BASE + "RUN wget http://files.invalid/tool\n"])
def test_what_this_machine_cannot_reach_blames_no_line(tmp_path, docker, text):
    run = pathway(commit(tmp_path, {"Dockerfile": text}), "verify")
    assert ("Not proven" in run.out, "cannot reach" in run.out, "edit " in run.out) == (True, True, False), run.out


@pytest.mark.parametrize(("mute", "said", "expected"), [
    ("--silent", "error: getaddrinfo EAI_AGAIN registry.invalid", "not proven"),
    ("> /dev/null 2>&1", "error: the patch does not apply", "failed"),
])  # fmt: skip
def test_an_instruction_that_is_told_to_print_nothing_is_run_again_aloud(tmp_path, docker, mute, said, expected):
    files = {"Dockerfile": f"{BASE}COPY get .\nRUN sh get {mute}\n", "get": f'[ "$1" ] || echo {said}; exit 1\n'}
    _, (verification,) = verified(commit(tmp_path, files))
    assert (verification["outcome"], said in verification["observations"][0]["detail"]) == (expected, True)


@pytest.mark.parametrize(("name", "expected"), [("Dockerfile.s390x", "not proven"), ("Dockerfile", "failed")])
def test_a_program_for_another_processor_fails_unless_the_file_is_named_for_one(tmp_path, docker, name, expected):
    text = f'{BASE}RUN echo 1234 > /app && chmod +x /app\nCMD ["/app"]\n'
    _, (verification,) = verified(commit(tmp_path, {name: text}))
    assert verification["outcome"] == expected


def test_a_tag_that_the_registry_does_not_have_is_the_project_s(tmp_path, registry):
    text = f"FROM {registry}/none:1 AS tools\nRUN make\n{BASE}RUN exit 2\nCOPY --from=tools /tool /\n"
    _, (verification,) = verified(commit(tmp_path, {"Dockerfile": text}))
    assert failures(verification) == {"Dockerfile:1": None, "Dockerfile:4": None}
    assert "name a tag that exists" in verification["observations"][0]["edit"]


def test_a_file_that_is_made_before_the_build_is_asked_for(tmp_path, docker):
    files = {"Dockerfile": BASE + "COPY target/app.jar /\n", ".gitignore": "target\n"}
    _, (verification,) = verified(commit(tmp_path, files))
    assert (verification["outcome"], "make it first" in str(verification)) == ("not proven", True)


def test_a_build_may_ask_git(tmp_path, docker):
    project = commit(tmp_path, {"Dockerfile": BASE + "COPY . .\nRUN test -s .git/HEAD && ! grep hunter2 .git/config\n"})
    git(project, "remote", "add", "origin", "https://user:hunter2@example.com/shop.git")
    assert verified(project)[1][0]["outcome"] == "proven"


def test_the_batch_shows_what_lies_behind_the_audit_s_own_breaks(tmp_path, docker):
    files = {
        "Dockerfile": BASE + 'COPY start.sh /\nCMD ["/start.sh"]\n',
        "start.sh": "#!/bin/sh\nexpr 1 / 0\n",
        "compose.yaml": "services: {web: {build: .}}\n",
        ".dockerignore": "start.sh\n",
    }
    project = commit(tmp_path, files)
    _, (verification,) = verified(project)
    assert list(failures(verification)) == [".dockerignore:1"]
    assert ["division by zero" in o["detail"] for o in verification["with_batch"] if not o["passed"]] == [True]
    assert (verification["passed"], git(project, "status", "--porcelain")) == (False, "")


@pytest.mark.parametrize(("guard", "is_kept"), [("", True), ("RUN test ! -x /start.sh\n", False)])
def test_fix_keeps_the_batch_only_if_the_build_gets_no_worse(tmp_path, docker, guard, is_kept):
    project = commit(
        tmp_path, {"Dockerfile": f'{BASE}COPY start.sh /\n{guard}CMD ["/start.sh"]\n', "start.sh": "#!/bin/sh\n"}
    )
    (project / "start.sh").chmod(0o644)
    run = pathway(commit(project), "fix", "--unsafe", "--verify")
    assert (run.status, bool(git(project, "status", "--porcelain"))) == (int(not is_kept), is_kept), run.out


def test_a_failure_is_in_every_format(tmp_path, docker):
    project = commit(tmp_path, {"Dockerfile": BASE + "RUN echo ERROR: no flask==3.0.9 in /srv/app/base.py; false\n"})
    out = {name: pathway(project, "verify", "--format", name).out for name in ("sarif", "gitlab", "github", "markdown")}
    assert all("ERROR: no flask==3.0.9 in /srv/app/base.py" in text for text in out.values())
    assert json.loads(out["gitlab"])[0]["location"] == {"path": "Dockerfile", "lines": {"begin": 2}}
    assert "::error file=Dockerfile,line=2," in out["github"]


def test_only_what_ships_and_only_what_changed(tmp_path):
    names = ("api/Dockerfile", "api/Dockerfile.dev", "web/Dockerfile", "jobs/Dockerfile.prod")
    project = commit(
        tmp_path,
        dict.fromkeys(names, BASE + "COPY . .\n") | {"web/old": "", "jobs/main": "", "api/main": "", "web/main": ""},
    )

    def taken(*flags):
        return sorted(each["service"] for each in verified(project, *flags)[1])

    assert (taken("--base", "HEAD"), taken("--all")) == ([], ["api", "api-dev", "jobs", "web"])
    write(project, {"api/new": "", "web/old": None, "README.md": ""})
    assert (taken(), taken("--base", "HEAD")) == (["api", "jobs", "web"], ["api", "web"])
    assert taken("--service", "jobs-prod") == ["jobs-prod"]


def test_a_second_run_is_cached_though_a_marker_stands_in(tmp_path, docker):
    files = {
        "Dockerfile": f"{BASE}ARG FLAVOUR\nARG TAG=1.36\nRUN test $TAG = 1.36 && echo {tmp_path.name}\n",
        WORKFLOW: workflow(PUSH.format("--build-arg FLAVOUR=${{ vars.FLAVOUR }} --build-arg TAG=${{ vars.TAG }}")),
    }
    project = commit(tmp_path, files)
    verified(project)
    status, (second,) = verified(project)
    assert (status, "CACHED" in (project / second["log"]).read_text().partition("RUN test")[2]) == (0, True)


@pytest.mark.parametrize(("said", "expected"), [
    (r"\r  0%% \r 10%% curl: (6) Could not resolve host: files.invalid", "not proven"),
    (r"GET error (ECONNRESET). Will retry in 10 seconds.\nerror: the build scripts are ignored", "failed"),
])  # fmt: skip
def test_the_network_is_blamed_behind_a_progress_bar_and_not_for_a_retry(tmp_path, docker, said, expected):
    files = {"Dockerfile": f"{BASE}COPY get .\nRUN sh get\n", "get": f"printf '{said}\\n'; exit 1\n"}
    assert verified(commit(tmp_path, files))[1][0]["outcome"] == expected


def test_an_image_with_a_health_check_that_ends_at_once_is_not_proven(tmp_path, docker):
    files = {"Dockerfile": f'{BASE}HEALTHCHECK CMD false\nCMD ["cat"]\n'}
    assert verified(commit(tmp_path, files))[1][0]["outcome"] == "not proven"


def test_a_step_before_the_build_can_ask_git(tmp_path, docker):
    steps = ("- run: git archive --output source.tar HEAD", "- run: docker build --push -t example.com/web .")
    files = {"Dockerfile": f"{BASE}COPY source.tar .\n", WORKFLOW: workflow(*steps)}
    (verification,) = verified(commit(tmp_path, files))[1]
    assert [(o["subject"], o["passed"]) for o in verification["observations"] if "job" in o["subject"]] == [
        ("the job deploy", True)
    ]


def test_a_step_that_may_make_a_suspected_file_is_run_before_that_is_confirmed(tmp_path, docker):
    steps = ("- run: split Dockerfile part", "- run: docker build --push -t example.com/web .")
    files = {"Dockerfile": f"{BASE}COPY partaa .\n", WORKFLOW: workflow(*steps)}
    status, (verification,) = verified(commit(tmp_path, files))
    assert (status, failures(verification)) == (0, {})


def test_a_stage_that_is_pushed_as_a_cache_is_left_out(tmp_path, docker):
    push = "- run: docker build --push --target {0} -t example.com/web:{0} ."
    files = {
        "Dockerfile": 'FROM busybox:1.36 AS build-image\nCMD ["false"]\nFROM busybox:1.36 AS app\nCMD ["true"]\n',
        WORKFLOW: workflow(push.format("build-image"), push.format("app")),
    }
    assert [each["outcome"] for each in verified(commit(tmp_path, files))[1]] == ["proven"]


def test_a_dockerfile_that_is_called_by_another_name_fails_at_the_call(tmp_path, docker):
    files = {"web.dockerfile": BASE, "compose.yaml": "services:\n  web:\n    build: {dockerfile: web.Dockerfile}\n"}
    status, (verification,) = verified(commit(tmp_path, files))
    assert (status, [at.partition(":")[0] for at in failures(verification)]) == (1, ["compose.yaml"])
