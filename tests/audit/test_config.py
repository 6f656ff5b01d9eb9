"""`pathway.yaml`, `init`, suppressions and services."""

import pytest

from tests.projects import NEEDS_DATABASE, SERVER, VITE, WORKFLOW, dockerfile
from tests.support import audited, breaks, commit, files_of, fixture, pathway, write

UNDISCOVERED = VITE | {"web.image": dockerfile("ARG VITE_API_URL")}


def test_a_declared_pathway_is_walked_by_the_same_stages(tmp_path):
    files = files_of("founding") | {
        WORKFLOW: None,
        "pathway.yaml": "services:\n  shop: {dockerfile: Dockerfile, sources: [.env], consumers: [src/config.ts]}\n",
    }
    record = audited(commit(tmp_path, files))
    assert (len(record["defects_found"]), record["services"], record["pipelines"]) == (
        3,
        ["shop"],
        ["pathway.yaml (shop)"],
    )


@pytest.mark.parametrize(("service", "rules"), [
    ("{dockerfile: web.image, build_args: [VITE_API_URL]}", set()),
    ("{dockerfile: web.image, build_args: []}", {"build-arg-not-passed"}),
    ("{dockerfile: web.image, build_args: [], optional: [VITE_*]}", set()),
    ("{dockerfile: web.image, build_args: [], external: [VITE_API_URL]}", set()),
    ("{dockerfile: Dockerfile, runtime: {variables: [DATABASE_URL], port: 3000}}", set()),
    ("{dockerfile: Dockerfile, runtime: {port: 80}}", {"runtime-variable-missing", "port-mismatch"}),
])  # fmt: skip
def test_declarations_decide_verdicts(tmp_path, service, rules):
    project = commit(
        tmp_path,
        UNDISCOVERED | SERVER | {"server.js": NEEDS_DATABASE, "pathway.yaml": f"services:\n  web: {service}\n"},
    )
    assert {rule for rule, _, _ in breaks(project)} == rules


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "services:\n  web:\n    dockerfil: x\n",
            "pathway.yaml:3: dockerfil is not a key of services.web. Did you mean dockerfile?",
        ),
        ("ignore:\n  - rule: no-way-in\n", "pathway.yaml:2: in ignore.0, 'reason' is a required property"),
        ("ignore: [{rule: no-way, reason: x}]\n", "Did you mean no-way-in?"),
        ("required: [A=hunter22]\n", "should be a variable's name, with no value"),
        ("services: [\n", "pathway.yaml:2: this is not valid YAML"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(tmp_path, text, message):
    run = pathway(write(tmp_path, {"pathway.yaml": text}), "audit")
    assert (run.status, message in run.err, "hunter22" in run.err) == (2, True, False), run.err


@pytest.mark.parametrize("name", ["founding", "next-compose", "webpack-ci"])
def test_init_changes_no_verdict(tmp_path, name):
    project = fixture(name, tmp_path)
    before = audited(project)["pathway"]
    assert [pathway(project, "init").status for _ in range(2)] == [0, 2]
    assert audited(project)["pathway"] == before


def test_a_suppression_needs_a_reason(tmp_path):
    project = fixture("founding", tmp_path)
    write(project, {".dockerignore": "# pathway: ignore context-excludes-file\n.env\n"})
    assert len(breaks(project)) == 3
    write(project, {".dockerignore": "# pathway: ignore context-excludes-file -- the host mounts it\n.env\n"})
    write(project, {"pathway.yaml": "ignore: [{rule: read-not-inlined, path: src/*, reason: a plugin replaces it}]\n"})
    record = audited(project)
    assert (len(record["defects_found"]), [entry["reason"] for entry in record["suppressed"]]) == (
        1,
        ["the host mounts it", "a plugin replaces it"],
    )


def test_one_service_of_a_monorepo(tmp_path):
    files = {
        f"{name}/{path}": text for name in ("founding", "founding-healthy") for path, text in files_of(name).items()
    }
    project = commit(tmp_path, files)
    assert [
        pathway(project, "audit", "--service", name).status for name in ("founding", "founding-healthy", "other")
    ] == [1, 0, 2]


def test_a_declared_price(tmp_path):
    project = write(fixture("founding", tmp_path), {"pathway.yaml": "cycle: {duration: 11m}\n"})
    assert audited(project)["verification_cost"]["duration"] == "~11 min (declared)"
