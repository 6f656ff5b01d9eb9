"""The helm and compose targets, with the real programs."""

import json
import subprocess

import pytest

from tests.deploy.platforms import IMAGE, LIVE_VALUE
from tests.deploy.real_platforms import CHART
from tests.support import commit, fixture, pathway

TEMPLATE = "chart/templates/deployment.yaml"


def deployed(project, platform, *more):
    return pathway(project, "deploy", "--once", *platform.flags, *more)


def image_of(platform):
    live = platform.cluster.apps.read_namespaced_deployment(platform.name, platform.cluster.namespace)
    return live.spec.template.spec.containers[0]


def test_an_upgrade_takes_the_digest_and_keeps_earlier_values(arrange):
    platform, fresh = arrange("helm")
    project = fresh()
    platform.helm("install", platform.name, "./chart", f"--set=word={LIVE_VALUE}", cwd=project)
    run = deployed(project, platform)
    assert (run.status, platform.rollouts, LIVE_VALUE in run.out + run.err) == (0, 2, False), run.out
    assert image_of(platform).image == IMAGE.replace("@", ":pathway@")
    assert image_of(platform).env[0].value == LIVE_VALUE
    assert "already live" in deployed(project, platform).out


def test_a_crash_loop_is_named_with_the_way_back(arrange):
    platform, fresh = arrange("helm")
    project = fresh()
    platform.helm("install", platform.name, "./chart", f"--set=word={LIVE_VALUE}", cwd=project)
    platform.outcome = "crash loop"
    run = deployed(project, platform)
    assert (run.status, "Failed (crash loop)" in run.out, LIVE_VALUE in run.out) == (1, True, False), run.out
    assert f"helm rollback {platform.name} 1" in run.out


def test_a_release_stuck_in_pending_upgrade_is_explained(arrange):
    platform, fresh = arrange("helm")
    project, platform.outcome = fresh(), "pending"
    platform.helm("install", platform.name, "./chart", cwd=project)
    words = [platform.name, "./chart", "--set=image.repository=registry", "--wait", "-n", platform.cluster.namespace]
    with subprocess.Popen(["helm", "upgrade", *words], cwd=project) as helm:
        while platform.rollouts < 2 and helm.poll() is None:
            pass
        helm.kill()
    run = deployed(project, platform)
    assert (run.status, platform.rollouts) == (3, 2)
    assert "revision 2 is pending-upgrade" in run.out
    assert f"helm rollback {platform.name} 1" in run.out


@pytest.mark.parametrize(("old", "new", "gate"), [
    ("{app: {{ .Release.Name }}}", "{app: other}", "the cluster accepts deployment/"),
    ('"{{ .Values.image.repository }}:{{ .Values.image.tag }}"', "fixed", "the chart takes the image"),
    ("env:", "envFrom: [{secretRef: {name: absent}}]\n                  env:", "the Secret absent exists"),
])  # fmt: skip
def test_the_dry_run_refuses_what_would_fail(arrange, old, new, gate):
    platform, fresh = arrange("helm")
    project = fresh()
    platform.helm("install", platform.name, "./chart", cwd=project)
    commit(project, {TEMPLATE: CHART[TEMPLATE].replace(old, new)})
    run = deployed(project, platform)
    assert (run.status, f"✗ {gate}" in run.out, platform.rollouts) == (3, True, 1), run.out


def test_the_way_back_after_a_failed_rollback_is_no_uninstall(arrange):
    platform, fresh = arrange("helm")
    settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: {{ .Values.word }} }, "
    project = fresh({"chart/templates/settings.yaml": settings + 'immutable: {{ eq .Values.word "second" }} }'})
    platform.helm("install", platform.name, "./chart", cwd=project)
    platform.helm("upgrade", platform.name, "./chart", "--set=word=second", cwd=project)
    with pytest.raises(subprocess.CalledProcessError):
        platform.helm("rollback", platform.name, "1")
    assert "deployed" not in {each["status"] for each in json.loads(platform.helm("history", platform.name, "-ojson"))}
    platform.outcome = "crash loop"
    run = deployed(project, platform)
    assert (run.status, f"helm rollback {platform.name} 2" in run.out, "helm uninstall" in run.out) == (
        1,
        True,
        False,
    ), run.out


@pytest.mark.parametrize(("server_side", "status"), [("true", 3), ("false", 0)])
def test_a_field_that_somebody_else_set_stops_only_a_server_side_apply(arrange, server_side, status):
    platform, fresh = arrange("helm")
    project, where = fresh(), (platform.name, platform.cluster.namespace)
    platform.helm("install", platform.name, "./chart", f"--server-side={server_side}", cwd=project)
    patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "by-hand"}]
    platform.cluster.apps.patch_namespaced_deployment(
        *where, patch, field_manager="somebody", _content_type="application/json-patch+json"
    )
    run = deployed(project, platform)
    assert (run.status, 'conflict with "somebody"' in run.out) == (status, status == 3), run.out


def test_a_client_side_release_may_change_its_strategy(arrange):
    """A server-side apply would keep the defaults of the earlier strategy, and be refused."""
    platform, fresh = arrange("helm")
    project = fresh()
    platform.helm("install", platform.name, "./chart", "--server-side=false", cwd=project)
    commit(project, {TEMPLATE: CHART[TEMPLATE].replace("selector:", "strategy: {type: Recreate}\n          selector:")})
    run = deployed(project, platform)
    assert (run.status, platform.rollouts) == (0, 2), run.out


def test_a_first_install_may_take_its_secret_from_a_hook(arrange):
    platform, fresh = arrange("helm")
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: hooked, annotations: {helm.sh/hook: pre-install}}}"
    using = CHART[TEMPLATE].replace("env:", "envFrom: [{secretRef: {name: hooked}}]\n                  env:")
    run = deployed(fresh({TEMPLATE: using, "chart/templates/secret.yaml": secret}), platform)
    assert (run.status, platform.rollouts) == (0, 1), run.out


@pytest.mark.parametrize(("kind", "status"), [("Widget", 0), ("Gadget", 3)])
def test_a_first_install_may_use_its_own_definitions(arrange, kind, status):
    platform, fresh = arrange("helm")
    group = f"{platform.cluster.namespace}.example.com"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [version],
        },
    }
    used = f"apiVersion: {group}/v1\nkind: {kind}\nmetadata:\n  name: one\n"
    project = fresh({"chart/crds/widgets.yaml": json.dumps(definition), "chart/templates/used.yaml": used})
    run = deployed(project, platform)
    assert run.status == status, run.out


@pytest.mark.parametrize("interval", ["100ms", "1h"])
def test_a_job_that_ends_well_is_not_unhealthy(arrange, interval):
    """With the long interval, it ends before any probe has left a log."""
    platform, fresh = arrange("compose")
    project = fresh()
    described = json.loads(platform.files["compose.yaml"])
    check = {"test": "false", "interval": interval, "retries": 9999}
    job = {"image": "busybox:1.36", "command": ["sleep", "0.3"], "healthcheck": check, "network_mode": "none"}
    described["services"]["job"] = job
    run = deployed(commit(project, {"compose.yaml": json.dumps(described)}), platform)
    assert (run.status, platform.rollouts) == (0, 1), run.out


@pytest.mark.parametrize("files", [
    {"docker-compose.override.yml": "services:\n  web: {labels: {chosen: 'yes'}}\n"},
    {
        ".env": "COMPOSE_FILE=compose.yaml:compose.live.yaml\nCHOSEN=yes\n",
        "compose.live.yaml": "services:\n  web: {labels: {chosen: '${CHOSEN}'}}\n",
    },
])  # fmt: skip
def test_compose_s_own_choice_of_files_is_deployed(arrange, files):
    platform, fresh = arrange("compose")
    run = deployed(fresh(files), platform)
    labels = [f"--filter=label=com.docker.compose.project={platform.name}", "--filter=label=chosen=yes"]
    assert (run.status, len(subprocess.check_output(["docker", "ps", "--quiet", *labels]).split())) == (0, 1), run.out


@pytest.mark.parametrize(("outcome", "quoted"), [("crash loop", "no ***"), ("health check", "is unhealthy")])
def test_a_failed_container_is_named_and_quoted(arrange, outcome, quoted):
    platform, fresh = arrange("compose")
    platform.outcome = outcome
    run = deployed(fresh(), platform)
    assert (run.status, f"Failed ({outcome})" in run.out, quoted in run.out) == (1, True, True), run.out
    assert LIVE_VALUE not in run.out + run.err


def test_compose_refuses_an_unset_variable_and_a_missing_network(arrange):
    platform, fresh = arrange("compose")
    service = {"image": "busybox:1.36", "environment": {"A": "${NOBODY_SETS_THIS}"}, "networks": ["edge"]}
    project = fresh(
        {"compose.yaml": json.dumps({"services": {"web": service}, "networks": {"edge": {"external": True}}})}
    )
    run = deployed(project, platform)
    assert (run.status, "nothing sets NOBODY_SETS_THIS" in run.out, "✗ the network edge exists" in run.out) == (
        3,
        True,
        True,
    )


def test_a_docker_context_chooses_the_engine(arrange, monkeypatch):
    platform, fresh = arrange("compose")
    project = fresh()
    host = subprocess.check_output(["docker", "context", "inspect", "-f", "{{.Endpoints.docker.Host}}"], text=True)
    subprocess.run(["docker", "context", "create", platform.name, "--docker", f"host={host.strip()}"], check=True)
    with monkeypatch.context() as changed:
        changed.setenv("DOCKER_HOST", f"unix://{project}/nowhere")
        run = deployed(project, platform, "--context", platform.name)
    assert (run.status, platform.rollouts) == (0, 1), run.out + run.err


def test_the_target_is_proposed_and_not_contacted(tmp_path):
    found = pathway(fixture("shop", tmp_path), "deploy", "--format", "json").json["deploy"]
    assert (found["target"], found["proposals"]) == ("", [{"target": "compose", "file": "compose.yaml"}])


def test_several_proposals_are_listed_and_none_is_chosen(tmp_path):
    other = {
        path.replace("chart/", "other/"): text.replace("name: web\nv", "name: api\nv") for path, text in CHART.items()
    }
    run = pathway(commit(tmp_path, CHART | other), "deploy", "--once")
    assert run.status == 2
    assert "--target helm --name web --chart chart" in run.err
    assert "--target helm --name api --chart other" in run.err
