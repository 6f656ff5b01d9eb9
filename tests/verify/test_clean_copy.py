"""The folder that a build gets."""

import shutil

from pathway.project.worktree import WorkingTree
from pathway.verify.clean_copy import copy_history
from tests.support import commit, git


def test_the_history_stands_alone_where_the_clone_borrows_its_objects(tmp_path):
    source, copy = commit(tmp_path / "source", {"a": "a"}, "first"), tmp_path / "scratch/context"
    git(tmp_path, "clone", "-q", "--shared", source, "clone")
    copy.mkdir(parents=True)
    copy_history(WorkingTree(tmp_path / "clone"), copy)
    shutil.rmtree(source)
    assert git(copy, "log", "--format=%s") == "first"
