"""Rollouts whose Pods a real kubelet pulls, starts and probes."""

import os
import subprocess

import pytest

from tests.deploy.platforms import FAST, LIVE_VALUE
from tests.deploy.real_platforms import CHART
from tests.rig.node import NAME
from tests.support import commit, pathway, write

TEMPLATE = "chart/templates/deployment.yaml"
ON_THE_NODE = f"""
              nodeName: {NAME}
              hostNetwork: true
              automountServiceAccountToken: false
              terminationGracePeriodSeconds: 0
              containers:"""
PROBE = "readinessProbe: {exec: {command: [test, -e, /ready]}, periodSeconds: 1}"


def pushed(folder, registry, script):
    write(folder, {"Dockerfile": f"FROM busybox:1.36\nCMD {script}\n"})
    tag = f"{registry}/web-{os.urandom(3).hex()}:1"
    subprocess.run(["docker", "build", "--quiet", "--push", "--tag", tag, folder], check=True)
    return tag


@pytest.mark.parametrize(("script", "says"), [
    ("touch /ready; sleep 999", "Deployed"),
    ("echo it fell over on $WORD; exit 3", "Failed (crash loop)"),
    ("sleep 999", "Failed (health check)"),
    (None, "Failed (image pull)"),
])  # fmt: skip
def test_a_helm_rollout_ends_as_its_pod_does(tmp_path, cluster, registry, script, says):
    template = (
        CHART[TEMPLATE].replace("\n              containers:", ON_THE_NODE).replace("env:", f"{PROBE}\n{' ' * 18}env:")
    )
    deadline = 15 if "health" in says else 600
    template = template.replace("  selector:", f"  progressDeadlineSeconds: {deadline}\n          selector:")
    values = CHART["chart/values.yaml"].replace("default", LIVE_VALUE)
    project = commit(tmp_path / "p", CHART | {TEMPLATE: template, "chart/values.yaml": values})
    image = pushed(tmp_path / "image", registry, script) if script else ""
    if script is None:
        commit(project, {"chart/values.yaml": f"image: {{repository: {registry}/absent, tag: one}}\nword: a\n"})
    flags = ["--namespace", cluster.namespace, *FAST, "--interval", "0.3", *(["--image", image] if script else [])]
    if script is None:
        refused = pathway(project, "deploy", "--once", *flags)
        assert (refused.status, "has no absent" in refused.out) == (3, True)
        flags += ["--force", "to see the Pod fail"]
    try:
        run = pathway(project, "deploy", "--once", *flags)
    finally:
        subprocess.run(["helm", "uninstall", "web", "--namespace", cluster.namespace], check=False)
    assert (says in run.out, LIVE_VALUE in run.out + run.err) == (True, False), run.out + run.err
    assert ("│ it fell over on ***" in run.out) == ("crash" in says), run.out
