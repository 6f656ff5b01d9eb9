"""What the helm target works out for itself, held against the real programs where they need no cluster."""

import json
import subprocess

import pytest

from pathway.deploy.targets import helm_release, strategic_patch
from pathway.formats import document
from tests.support import write


def deployment(strategy=None, volume=None, **container):
    pod = {"containers": [{"name": "web", "image": "x", **container}]}
    if volume:
        pod["volumes"] = [{"name": "data", **volume}]
    spec = {"template": {"spec": pod}} | ({"strategy": strategy} if strategy else {})
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


VALUE, THEIRS = {"name": "A", "value": "1"}, {"name": "THEIRS", "value": "2"}
REFERENCE = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
DNS = [{"name": protocol.lower(), "containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]
ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}


@pytest.mark.parametrize(("old", "live", "new", "after"), [
    ({"env": [VALUE]}, {"env": [VALUE, THEIRS]}, {"env": [REFERENCE]}, {"env": [REFERENCE, THEIRS]}),
    ({"env": [VALUE]}, {"env": [VALUE, THEIRS]}, {"env": []}, {"env": [THEIRS]}),
    ({}, {"strategy": ROLLING}, {"strategy": {"type": "Recreate"}}, None),
    ({"volume": {"emptyDir": {}}}, None, {"volume": {"configMap": {"name": "c"}}}, None),
    ({"livenessProbe": {"tcpSocket": {"port": 1}}}, None, {"livenessProbe": {"httpGet": {"port": 1}}}, None),
    ({"ports": DNS}, None, {"ports": DNS, "image": "y"}, None),
    ({"ports": [{"name": "a", "containerPort": 1}]}, None, {"ports": [{"name": "a", "containerPort": 2}]}, None),
])  # fmt: skip
def test_a_client_side_patch_leads_to_the_new_manifest(program, no_cluster, old, live, new, after):
    patch = json.dumps(strategic_patch.between(deployment(**old), deployment(**new)))
    command = [program("kubectl"), "patch", "--local", "--filename=-", "--output=json", f"--patch={patch}"]
    patched = subprocess.check_output(command, input=json.dumps(deployment(**live or old)), text=True)
    assert json.loads(patched) == deployment(**after or new)


@pytest.mark.parametrize(("history", "expected"), [
    ([("superseded", "Install complete"), ("superseded", "Upgrade complete"), ("failed", 'Rollback "w" failed: x')], 2),
    ([("superseded", "Install complete"), ("superseded", 'Rollback "w" failed: x'), ("failed", "")], 1),
    ([("failed", 'Release "w" failed: x'), ("pending-upgrade", "Preparing upgrade")], 1),
    ([("pending-install", "Initial install underway")], 1),
])  # fmt: skip
def test_the_way_back_where_no_revision_is_deployed(history, expected):
    """Source: `performRollback` in Helm's pkg/action/rollback.go."""
    rows = [
        {"revision": number, "status": state, "description": text} for number, (state, text) in enumerate(history, 1)
    ]
    assert helm_release.last_good(rows) == expected


def test_what_a_chart_s_hooks_and_definitions_bring(tmp_path, program):
    def hook(kind, name, event, policy="before-hook-creation", **rest):
        annotations = {"helm.sh/hook": event, "helm.sh/hook-delete-policy": policy}
        return json.dumps(
            {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}, **rest}
        )

    maker = {"name": "c", "args": ["--secret-name=made"], "envFrom": [{"secretRef": {"name": "used"}}]}
    write(tmp_path, {
        "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        "templates/a.yaml": hook("Secret", "first", "pre-install"),
        "templates/b.yaml": hook("Secret", "always", "pre-install, pre-upgrade"),
        "templates/c.yaml": hook("Secret", "brief", "pre-install", "hook-succeeded"),
        "templates/d.yaml": hook("Pod", "maker", "pre-install", "hook-succeeded", spec={"containers": [maker]}),
        "crds/w.yaml": "spec: {group: example.com, names: {kind: Widget}}\n",
    })  # fmt: skip

    def shown(*words):
        return document.parse_all(subprocess.check_output([program("helm"), *words, tmp_path], text=True), "")

    documents, definitions = shown("template"), shown("show", "crds")
    install, upgrade = (helm_release.Rendering.of(documents, action) for action in ("install", "upgrade"))
    assert (install.made(), upgrade.made()) == ({("Secret", "first"), ("Secret", "always")}, {("Secret", "always")})
    assert (install.may_make("made"), install.may_make("used"), upgrade.may_make("made")) == (True, False, False)
    refusal = 'no matches for kind "{}" in version "example.com/v1"'
    assert [helm_release.lacks_only(refusal.format(kind), definitions) for kind in ("Widget", "Other")] == [True, False]
