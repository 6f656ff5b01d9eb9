"""Environments, `pathway env`, and the needs that lie between stages."""

import json
import subprocess

import pytest

from tests.audit.shop import CACHE, SERVICE, SETTINGS, SHOP, STAGING
from tests.audit.test_suspects import SUSPECTED
from tests.support import audited, breaks, commit, files_of, git, pathway, suspects, write

BILLING = {
    "shop/settings.py": SETTINGS + 'URL = os.environ["BILLING_URL"]\n',
    "compose.yaml": "services:\n  api: {build: ., env_file: .env}\n",
}


def listed(project, *arguments):
    return {row["name"]: row for row in pathway(project, "env", *arguments, "--format", "json").json["settings"]}


def test_each_pipeline_has_its_environment(tmp_path):
    project = commit(tmp_path, SHOP | {"compose.dev.yaml": SERVICE, "compose.blue.yaml": SERVICE})
    found = audited(write(project, {"pathway.yaml": "environments: {blue: [compose.blue.yaml]}"}))["environments"]
    assert (found["staging"], found["local"], found["blue"]) == ([STAGING], ["compose.dev.yaml"], ["compose.blue.yaml"])
    run = pathway(project, "audit", "--environment", "moon")
    assert (run.status, "Choose from: production, staging" in run.err) == (2, True)


def test_one_environment_can_be_audited_alone(tmp_path):
    project = commit(
        tmp_path, SHOP | {"compose.staging.yaml": "services:\n  api: {build: .}\n" + CACHE.replace("cache", "kv")}
    )
    write(project, {"compose.yaml": None, "compose.prod.yaml": SERVICE})
    assert [pathway(project, "audit", "--environment", name).status for name in ("staging", "prod")] == [1, 0]


def test_env_says_what_is_needed_and_where_it_goes(tmp_path):
    project = write(commit(tmp_path, SHOP), {".env": "SESSION_KEY=hunter2hunter2\n"})
    rows = listed(project, "production")
    assert {name: row["need"] for name, row in rows.items()} == {
        "DATABASE_URL": "required",
        "SESSION_KEY": "required",
        "size": "required",
        "LOG_LEVEL": "optional",
    }
    assert (rows["DATABASE_URL"]["state"], rows["size"]["state"]) == ("unknown", "set")
    assert "a GitHub secret of the environment production" in rows["SESSION_KEY"]["where"]
    assert (rows["SESSION_KEY"]["secret"], rows["SESSION_KEY"]["services"]) == (True, ["api"])
    for shape in ("text", "json", "markdown", "example", "commands"):
        shown = pathway(project, "env", "--format", shape).out
        assert "SESSION_KEY" in shown
        assert not any(value in shown for value in ("hunter2", "made-up", "huge-one"))


def test_env_writes_an_example_and_commands(tmp_path):
    project = commit(tmp_path, SHOP)
    example = pathway(project, "env", "production", "--format", "example").out.splitlines()
    assert [line for line in example if line.endswith("=")] == ["DATABASE_URL=", "SESSION_KEY=", "# LOG_LEVEL="]
    commands = pathway(project, "env", "staging", "--format", "commands").out
    assert "gh secret set SESSION_KEY --env staging" in commands
    subprocess.run(["sh", "-n"], input=commands.encode(), check=True)


def test_env_online_ticks_off_what_is_set(tmp_path, monkeypatch):
    from pathway.remote import github

    def get(self, path, **query):
        names = [{"name": "SESSION_KEY"}] if path.endswith("environments/staging/secrets") else []
        return {"owner": {"type": "User"}, "secrets": names, "total_count": len(names)}

    monkeypatch.setattr(github.Api, "get", get)
    monkeypatch.setenv("GH_TOKEN", "dummy")
    monkeypatch.setenv("GITHUB_REPOSITORY", "example/shop")
    project = commit(tmp_path, SHOP | {"infra/main.tf": None})
    states = {name: row["state"] for name, row in listed(project, "staging", "--online").items()}
    assert states == {"SESSION_KEY": "set", "DATABASE_URL": "missing"}


def test_fix_adds_to_the_example_what_it_lacks(tmp_path):
    project = commit(tmp_path, SHOP | BILLING)
    assert breaks(project) == {("not-in-example", ".env.example", "BILLING_URL")}
    assert pathway(project, "fix").status == 0
    assert (project / ".env.example").read_text() == SHOP[".env.example"] + "BILLING_URL=\n"


def test_a_declared_or_named_variable_is_traced_with_no_read(tmp_path):
    project = commit(tmp_path, SHOP)
    lost = {("runtime-variable-missing", "compose.yaml", "JWT_SECRET")}
    assert suspects(project, "--symptom", "JWT_SECRET is empty") == lost
    assert breaks(write(project, {"pathway.yaml": "services: {api: {required: [JWT_SECRET]}}"})) == lost
    assert not breaks(write(project, {"compose.yaml": SERVICE + "      JWT_SECRET: a\n"}))


def test_what_the_other_environment_supplies_is_a_suspect(tmp_path):
    code = SETTINGS + 'def pay():\n    return os.environ["PAY_MODE"]\n'
    files = {
        "compose.yaml": None,
        "compose.staging.yaml": SERVICE,
        "compose.prod.yaml": SERVICE + "      PAY_MODE: a\n",
    }
    project = commit(tmp_path, SHOP | files | {"shop/settings.py": code})
    assert suspects(project) == {("runtime-variable-missing", "compose.staging.yaml", "PAY_MODE")}


def test_an_image_that_is_pulled_under_another_environment_s_name(tmp_path):
    compose = "services:\n  api: {{image: example.com/shop/api-{}, env_file: .env}}\n".format
    project = commit(tmp_path, SHOP | {"compose.yaml": compose("dev")})
    assert suspects(project) == {("other-environments-image", "compose.yaml", "api-dev")}
    assert not suspects(write(project, {"compose.yaml": compose("staging")}))


def test_a_log_leads_to_the_names_in_it(tmp_path):
    project = commit(tmp_path / "shop", SHOP | BILLING)
    log = "ValidationError: 1 validation error\nbilling_url\n  Field required\n"
    log += "INFO set LOG_LEVEL to a\nfatal: set JWT_SECRET\n"
    log += 'nginx: [emerg] host not found in upstream "cache:6379"\n'
    found = {row["subject"]: row for row in audited(project, "--log", write(tmp_path, {"log": log}) / "log")["log"]}
    assert found.keys() == {"BILLING_URL", "JWT_SECRET", "cache"}
    assert found["BILLING_URL"]["explained_by"] == found["JWT_SECRET"]["explained_by"] == [".env.example"]
    assert f"{STAGING}:15" in found["cache"]["named_at"]


def test_diff_takes_environments_and_tfvars(tmp_path):
    project = commit(tmp_path, SHOP)

    def subjects(*sides):
        return {row["subject"] for row in pathway(project, "diff", *sides, "--format", "json").json["differences"]}

    assert subjects("staging.tfvars", "production.tfvars") == {"size"}
    assert subjects("staging", "prod") >= {"size", "the image's name", "the GitHub secret SESSION_KEY"}
    assert "huge-one" not in pathway(project, "diff", "staging", "prod").out


def test_diff_takes_two_branches_as_branches(tmp_path):
    git(commit(tmp_path, SHOP), "branch", "staging")
    assert pathway(tmp_path, "diff", "staging", "main", "--format", "json").json["differences"] == []


def test_diff_says_when_a_loss_is_only_suspected(tmp_path):
    commit(commit(tmp_path, SHOP), SUSPECTED["a gap on the way"])
    rows = pathway(tmp_path, "diff", "HEAD^", "HEAD", "--format", "json").json["differences"]
    assert any(row["second"]["state"] == "lost" and "; but " in row["second"]["detail"] for row in rows)


def test_init_counts_what_it_writes_and_offers_a_workflow(tmp_path):
    project = commit(tmp_path, SHOP | {"compose.yaml": SERVICE + "  db: {image: 'postgres:16', ports: ['5432']}\n"})
    assert pathway(project, "init", "--format", "json").json["services"] == ["api"]
    assert [pathway(project, "init", "--workflow", each).status for each in ("a b", "example/pathway@v1")] == [2, 0]
    assert "- uses: example/pathway@v1" in (project / ".github/workflows/pathway.yml").read_text()


def test_variables_get_no_tick_where_the_start_is_not_followed(tmp_path):
    start = "FROM python:3.12-slim\nCOPY . .\nCMD python -m shop.main; ./$PLUGIN\n"
    compose = "services:\n  api: {build: ., environment: {DATABASE_URL: a, SESSION_KEY: b, PLUGIN: '${PLUGIN}'}}\n"
    (service,) = audited(commit(tmp_path, SHOP | {"Dockerfile": start, "compose.yaml": compose}))["coverage"][
        "services"
    ]
    assert (service["variables"]["proof"], service["variables"]["unverified"]) == ("partly", [])


def test_env_takes_the_manual_s_word_on_what_is_required(tmp_path):
    readme = (
        "## Configuration\n| Name | Required | Use |\n|---|---|---|\n"
        "| `HUB_URL` | yes | a\\|b |\n| `THEME` | no | required |\n"
        "\n### Required variables\n- `HUB_KEY`: its key\n### Mail\n- `SMTP_HOST` (required)\n"
    )
    rows = pathway(commit(tmp_path, SHOP | {"README.md": readme}), "env", "--format", "json").json["settings"]
    assert {row["name"] for row in rows if row["why"].startswith("called required")} == {"HUB_URL", "HUB_KEY"}


@pytest.mark.parametrize("shape", ["text", "json", "markdown", "example", "commands"])
def test_env_never_takes_a_value_for_a_name(tmp_path, shape):
    files = {
        ".env.example": 'KEY="first\nHIDDEN1=\nlast"\n# OLD=-----BEGIN KEY-----\n# HIDDEN2=\n# -----END KEY-----\n'
        'WRAPPED=abc\nHIDDEN3==\nHIDDENx4=\nOPEN="unclosed\nAFTER_IT="a"\n',
        "README.md": "## Configuration\n```\nCERT='a\nHIDDEN_5=\n'\n```\n- HIDDEN_6x9Q\n- HIDDEN_7Q2Z8K\n",
        ".env": "API_TOKEN=HIDDEN_7Q2Z8K\n",
        "shop/config.py": 'import os\nA = os.getenv("SIGN_WITH", "HIDDEN_8")\nADMIN_PASSWORD: str = "HIDDEN_9"\n'
        'B = os.getenv("SALT") or "HIDDEN_10"\nNAMES = ["FIRST_NAME", "SECOND_NAME"]\n',
    }
    shown = pathway(commit(tmp_path, SHOP | files), "env", "--format", shape).out
    assert "HIDDEN" not in shown
    assert shape == "commands" or all(name in shown for name in ("WRAPPED", "SIGN_WITH", "SECOND_NAME"))
    assert shape != "text" or "AFTER_IT" in shown


def test_env_reads_past_long_lines_and_into_either_fence(tmp_path):
    readme = "# a" + " " * 100_000 + "b\n## Required variables\n~~~sh\n# the hub\nHUB_URL=a\n~~~\n"
    project = commit(tmp_path, SHOP | {"README.md": readme, ".env.example": "#" + "_" * 100_000 + "x\n"})
    assert listed(project)["HUB_URL"]["need"] == "required"


def test_commands_can_be_piped_to_a_shell_and_keep_names_as_text(tmp_path):
    job = 'on: push\njobs:\n  deploy:\n    runs-on: ubuntu-latest\n    environment: "eu\'; touch hit #"\n    steps:\n'
    job += "      - run: docker push a/b && ./ship ${{ secrets.ONE }} ${{ secrets.TWO }}\n"
    project = commit(tmp_path, {".github/workflows/deploy.yml": job})
    script = 'ONE=1 TWO=2\ngh() { echo "$3|$5|$7"; }\n' + pathway(project, "env", "--format", "commands").out
    done = subprocess.run(["sh"], input=script, text=True, capture_output=True, cwd=project, check=True)
    assert done.stdout.splitlines() == ["ONE|eu'; touch hit #|1", "TWO|eu'; touch hit #|2"]


def test_commands_leave_a_secret_s_other_keys_alone(tmp_path):
    secrets = [
        {"name": "PASSWORD", "valueFrom": "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf:password::"},
        {"name": "HUB_URL", "valueFrom": "arn:aws:ssm:eu-west-1:123456789012:parameter/shop/hub"},
    ]
    task = {"family": "shop", "containerDefinitions": [{"name": "api", "image": "shop/api", "secrets": secrets}]}
    shown = pathway(commit(tmp_path, {"task-definition.json": json.dumps(task)}), "env", "--format", "commands").out
    assert "put-secret-value" not in shown
    assert '--name /shop/hub --value "${HUB_URL:?}" --region eu-west-1' in shown


def test_a_value_that_is_put_together_is_placed_where_its_own_name_is_set(tmp_path):
    run = pathway(commit(tmp_path, files_of("shop")), "env")
    places = {line.split()[1]: line.split()[-1] for line in run.out.splitlines() if line.startswith("  ✓")}
    assert (places["DATABASE_URL"], places["DB_PASSWORD"]) == ("compose.yaml", ".env")


def test_env_requires_what_is_the_whole_value_of_a_required_variable(tmp_path):
    service = "services:\n  db:\n    image: postgres:16\n    environment:\n"
    service += "      POSTGRES_PASSWORD: ${DB_PASSWORD}\n      TZ: ${ZONE}\n"
    rows = listed(commit(tmp_path, {"compose.yaml": service, ".env": "DB_PASSWORD=a\nZONE=b\n"}), "production")
    assert (rows["DB_PASSWORD"]["need"], rows["ZONE"]["need"]) == ("required", "unknown")
