"""What `verify` changes or looks up for another try, seen without Docker."""

import io
import os
import sys
import threading
import time
from types import SimpleNamespace as Stub

import pytest

from pathway.model.masking import Scrubber
from pathway.model.paths import in_checkout
from pathway.project.worktree import WorkingTree
from pathway.verify import manual, onward
from pathway.verify.clean_copy import place
from pathway.verify.compose_copy import Copy
from pathway.verify.observation import BuildFailed, of_step
from pathway.verify.prebuilt import _bring
from pathway.verify.process import Runner
from tests.support import commit, git, write


def built_again(tmp_path, monkeypatch, command):
    """The result and the second command, where the first build fails in silence and the second passes."""
    write(tmp_path, {"Dockerfile": f"FROM a\nRUN {command}\n"})

    def build(session, image, flags, env):
        if flags[1] == "Dockerfile":
            raise BuildFailed(of_step("docker build", False, "it failed at RUN"), 2)
        return "tag"

    monkeypatch.setattr(onward.images, "build", build)
    image = Stub(dockerfile="Dockerfile", call=Stub(dockerfile="/Dockerfile", target=""))
    built = onward.build(Stub(scratch=tmp_path, goes_on=True), image, ["--file", "Dockerfile"], {})
    return built, (tmp_path / "onward.Dockerfile").read_text().split("\n")[1].removeprefix("RUN ").strip()


def test_an_instruction_that_passes_only_aloud_is_not_proven(tmp_path, monkeypatch):
    built, _ = built_again(tmp_path, monkeypatch, "ls --silent")
    assert [each.leaves_it_unproven for each in built.observations] == [True]


@pytest.mark.parametrize(("command", "expected"), [
    ("base64 -d key | tee .npmrc > /dev/null && npm ci -s", "base64 -d key | tee .npmrc > /dev/null && npm ci"),
    ("python2>/dev/null", "python2"),
    ("make 2>/dev/null", "make"),
    ("setup --silent-install --silent=true --silent", "setup --silent-install --silent=true"),
])  # fmt: skip
def test_only_what_mutes_a_cause_is_taken_out(tmp_path, monkeypatch, command, expected):
    assert built_again(tmp_path, monkeypatch, command)[1] == expected


def manual_of(root):
    return manual.read(WorkingTree(root), Stub(dockerfile="Dockerfile", site=Stub(service=Stub(name="app"))))


@pytest.mark.parametrize(("line", "expected"), [
    ("-d app serve && open it", ("serve",)),
    ("-d app serve; echo done", ("serve",)),
    ("-d app serve > log 2>&1 &", ("serve",)),
    ("-d app serve 2>&1 | tee log", ("serve",)),
    ("-d app --url 'a?b&c' --tag=a:1,b", ("--url", "a?b&c", "--tag=a:1,b")),
    ("-d -p <host port>:80 app:<version> -e <your nodes>", ("-e", "made-up")),
    ("-d --net app -e A=b postgres", ()),
    ("-d --link app --volumes-from app -w app nginx", ()),
    ("-d --entrypoint sh app -c true", ()),
    ("-" + "d" * 60000 + "! app serve", ()),
], ids=range(10))  # fmt: skip
def test_the_arguments_in_a_readme_are_those_of_the_images_own_entrypoint(tmp_path, line, expected):
    began = time.process_time()
    assert manual_of(commit(tmp_path, {"README.md": f"\ufeffdocker run {line}\r\n"})).arguments == expected
    assert time.process_time() - began < 3


def test_a_value_that_the_reader_is_to_fill_in_is_blank(tmp_path):
    manual = manual_of(commit(tmp_path, {"README.md": "docker run -e DATABASE_URL=<url> -e MODE=shop app\n"}))
    assert manual.settings == {"DATABASE_URL": "", "MODE": "shop"}


def test_a_readme_that_is_a_submodule_is_passed_over(tmp_path):
    commit(tmp_path, {"readme.md": "docker run -d app serve\n"})
    (tmp_path / "README").mkdir()
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},README")
    assert manual_of(tmp_path).arguments == ("serve",)


def copy_with(top, file):
    copy = Copy.__new__(Copy)
    copy.top, copy.composed = top, Stub(files=[in_checkout(file)], folder=in_checkout(""))
    place(top, in_checkout("")).mkdir(parents=True)
    return copy, place(top, in_checkout(""))


def test_a_servers_env_file_is_renamed_only_where_it_is_the_whole_path(tmp_path):
    copy, root = copy_with(tmp_path, "compose.yaml")
    others = "b: [./api/.env, /.env.prod]\nvolumes: [./.env:/.env]\n"
    write(root, {"compose.yaml": "a: ${DIR}/.env\n" + others})
    assert copy._bring_inside("/.env")
    assert (root / "compose.yaml").read_text() == f"a: ${{DIR}}{root}/.env\n{others}"


def test_a_compose_file_behind_a_linked_folder_is_left_alone(tmp_path):
    copy, root = copy_with(tmp_path / "scratch", "linked/compose.yaml")
    write(tmp_path / "own", {"compose.yaml": "env_file: /srv/.env\n"})
    (root / "linked").symlink_to(tmp_path / "own")
    copy._bring_inside("/srv/.env")
    assert (tmp_path / "own/compose.yaml").read_text() == "env_file: /srv/.env\n"


def test_a_cause_is_kept_where_only_a_colour_follows_its_carriage_return(tmp_path):
    sweeper = Stub(add=lambda *_: None)
    runner = Runner(io.StringIO(), Scrubber(), lambda _: None, time.monotonic() + 30, sweeper, threading.Event())
    script = r"print('fetching\nerror: getaddrinfo EAI_AGAIN registry.invalid\r\x1b[0m'); exit(1)"
    with pytest.raises(BuildFailed) as raised:
        runner.run("step", [sys.executable, "-c", script], tmp_path, os.environ)
    assert raised.value.observation.passed is None


def test_what_a_usual_build_makes_replaces_nothing(tmp_path):
    write(tmp_path, {"made/a": "new", "made/sub/b": "new", "context/a": "own"})
    _bring(tmp_path / "made", tmp_path / "context")
    assert [(tmp_path / "context" / name).read_text() for name in ("a", "sub/b")] == ["own", "new"]
