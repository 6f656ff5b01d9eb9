"""Terraform is followed to any depth within its limits, and says so where it stops."""

import pytest

from tests.fix.test_exact import SERVER, ci, task
from tests.support import audited, breaks, commit


def project_of(folder, files):
    return commit(folder, SERVER | ci("terraform apply") | files)


def refusals(project):
    return [row["reason"] for row in audited(project)["unverified"] if row["rule"] == "unreadable-file"]


def chain(depth, calls="a"):
    call = 'module "%s" {\n  source = "%s"\n  port = %s\n}\n'
    files = {
        f"m{n}/main.tf": 'variable "port" {}\n' + "".join(call % (name, f"../m{n + 1}", "var.port") for name in calls)
        for n in range(1, depth)
    }
    files[f"m{depth}/main.tf"] = 'variable "port" {}\n' + task("worker" if calls[1:] else "api", "{}", "var.port")
    return files | {"main.tf": call % ("a", "./m1", "80")}


@pytest.mark.parametrize("depth", [11, 60])
def test_modules_are_followed(tmp_path, depth):
    assert breaks(project_of(tmp_path, chain(depth))) == {("port-mismatch", "main.tf", "80")}


@pytest.mark.parametrize(
    ("files", "said"), [(chain(61), "limit of 60"), (chain(30, "ab"), "limit of 2000 instances")], ids=["deep", "wide"]
)
def test_too_many_modules_are_refused(tmp_path, files, said):
    (reason,) = refusals(project_of(tmp_path, files))
    assert said in reason


def test_every_instance_of_a_resource_is_judged(tmp_path):
    each = "{" + ", ".join(f"k{n} = {80 if n == 69 else 3000}" for n in range(70)) + "}"
    text = task("api", "{}", "each.value").replace("{\n", f"{{\n  for_each = {each}\n", 1)
    assert breaks(project_of(tmp_path, {"main.tf": text})) == {("port-mismatch", "main.tf", "80")}


DOUBLINGS = {
    "concat": ('["a"]', "concat(X, X)"),
    "a tuple": ('["a"]', "[X, X]"),
    "flatten": ('["a"]', "flatten([X, X])"),
    "a map": ("{}", "{ a = X, b = X }"),
    "merge": ("{ k = 1 }", 'merge({ for k, v in X : "a${k}" => v }, { for k, v in X : "b${k}" => v })'),
    "a template": ('"abcdefgh"', '"${X}${X}"'),
    "join": ('"abcdefgh"', 'join(X, ["", "", "", ""])'),
    "format": ('"%s%s"', "format(X, X, X)"),
    "for": ("[1, 2]", "flatten([for a in X : X])"),
    "a choice": ('["a"]', "data.a.b.c ? X : X"),
}


@pytest.mark.parametrize("name", DOUBLINGS)
def test_a_value_that_doubles_is_refused(tmp_path, name):
    first, step = DOUBLINGS[name]
    rows = "".join(f"  l{n + 1} = {step.replace('X', f'local.l{n}')}\n" for n in range(28))
    text = f"locals {{\n  l0 = {first}\n{rows}}}\n" + task("api", "{ A = local.l28 }")
    (reason,) = refusals(project_of(tmp_path, {"main.tf": text}))
    assert "more than the limit of" in reason


def test_a_remote_module_is_listed_as_not_followed(tmp_path):
    record = audited(commit(tmp_path, {"main.tf": 'module "web" {\n  source = "team/service/aws"\n}\n'}))
    assert [step["step"] for step in record["coverage"]["steps"]["not_followed"]] == ["module.web"]
