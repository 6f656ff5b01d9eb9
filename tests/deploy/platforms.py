"""Each target's other side. All share one small interface: `flags`, `rollouts`, and `outcome` for what happens next."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import boto3
import requests
from botocore.validate import validate_parameters
from google.cloud import run_v2
from kubernetes import client, config
from moto.server import ThreadedMotoServer

IMAGE = "registry.example.com/web@sha256:" + "a" * 64
LIVE_VALUE = "live-value-7f3a91"
FAST = ["--interval", "0.05", "--timeout", "60s"]


class Server:
    """A local HTTP server that can throttle, fail, or drop the connection at the nth request."""

    def __init__(self):
        self.fault, self.requests, self.outcome = None, 0, "success"
        self._lock, self.headers = threading.Lock(), {}
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with owner._lock:
                    owner.requests += 1
                    fault = owner.fault[1] if owner.fault and owner.fault[0] == owner.requests else None
                    status, answer = (
                        (fault, {})
                        if isinstance(fault, int)
                        else (0, {})
                        if fault == "dropped"
                        else owner.answer(self, body)
                    )
                if fault not in ("dropped", "lost"):
                    content = answer if isinstance(answer, bytes) else json.dumps(answer, default=str).encode()
                    self.send_response(status)
                    for name, value in owner.headers.items():
                        self.send_header(name, value)
                    self.send_header("Content-Type", "application/json")
                    self.send_header("Content-Length", str(len(content)))
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_HEAD = do_POST = do_PATCH = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: (
            None if isinstance(sys.exception(), ConnectionError) else print(repr(sys.exception()))
        )
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Site(Server):
    """A deployed service. It answers with what its file holds."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def answer(self, request, body):
        return 200, self.file.read_bytes()


class Cluster(Server):
    """A real API server and real controllers. This plays the kubelet, and can stand in front as a faulty proxy."""

    WAITING = {
        "image pull": "ImagePullBackOff",
        "crash loop": "CrashLoopBackOff",
        "missing key": "CreateContainerConfigError",
        "out of memory": "CrashLoopBackOff",
    }

    def __enter__(self):
        self.api = config.new_client_from_config(os.environ["PATHWAY_TEST_KUBECONFIG"])
        self.core, self.apps = client.CoreV1Api(self.api), client.AppsV1Api(self.api)
        self.namespace, self._stop = f"test-{os.urandom(4).hex()}", threading.Event()
        self.core.create_namespace({"metadata": {"name": self.namespace}})
        self._kubelet = threading.Thread(target=self._run_pods, daemon=True)
        self._kubelet.start()
        return super().__enter__()

    def __exit__(self, *_):
        self._stop.set()
        self._kubelet.join()
        super().__exit__()

    def create(self, kind, **container):
        self.kind, self.name = kind, f"web-{os.urandom(3).hex()}"
        self._method = {"statefulset": "stateful_set", "daemonset": "daemon_set"}.get(kind, kind)
        if kind == "daemonset" and not self.core.list_node().items:
            self.core.create_node({"metadata": {"name": "node", "labels": {"kubernetes.io/arch": "amd64"}}})
        spec = {
            "containers": [{"name": "web", "image": "old", "env": [{"name": "A", "value": LIVE_VALUE}], **container}],
            "tolerations": [{"operator": "Exists"}],
        }
        body = {
            "metadata": {"name": self.name},
            "spec": {
                "selector": {"matchLabels": {"app": self.name}},
                "template": {"metadata": {"labels": {"app": self.name}}, "spec": spec},
            },
        }
        getattr(self.apps, f"create_namespaced_{self._method}")(self.namespace, body)
        self.flags = ["--target", "kubernetes", "--name", f"{kind}/{self.name}", "--namespace", self.namespace, *FAST]

    def _live(self):
        return getattr(self.apps, f"read_namespaced_{self._method}")(self.name, self.namespace)

    @property
    def rollouts(self):
        return self._live().metadata.generation - 1

    @property
    def image(self):
        return self._live().spec.template.spec.containers[0].image

    def _run_pods(self):
        while not self._stop.wait(0.04):
            try:
                for pod in self.core.list_namespaced_pod(self.namespace, field_selector="status.phase=Pending").items:
                    self._run_pod(pod)
            except client.ApiException:
                continue  # the Pod has been deleted meanwhile

    def _run_pod(self, pod):
        outcome = self.outcome if pod.spec.containers[0].image.startswith(("registry", "127")) else "success"
        if outcome == "pending" or pod.spec.node_name:
            return
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(outcome == "success")}]}
        if outcome in self.WAITING:
            last = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}} if outcome == "out of memory" else {}
            state = {"waiting": {"reason": self.WAITING[outcome], "message": f"it says {LIVE_VALUE}"}}
            status["containerStatuses"] = [
                {
                    "name": "web",
                    "image": "x",
                    "imageID": "",
                    "ready": False,
                    "restartCount": 1,
                    "state": state,
                    "lastState": last,
                }
            ]
        self.core.patch_namespaced_pod_status(pod.metadata.name, self.namespace, {"status": status})
        if outcome in ("rolled back", "superseded"):
            self.outcome, template = "success", self._live().spec.template
            template.metadata.annotations, template.spec.containers[0].image = (
                None,
                "old" if outcome == "rolled back" else "theirs",
            )
            patch = [
                {"op": "replace", "path": "/spec/template", "value": self.api.sanitize_for_serialization(template)}
            ]
            self.apps.patch_namespaced_deployment(
                self.name, self.namespace, patch, _content_type="application/json-patch+json"
            )

    def proxied_config(self):
        return json.dumps(
            {
                "current-context": "c",
                "clusters": [{"name": "c", "cluster": {"server": self.url}}],
                "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            }
        )

    def answer(self, request, body):
        real = self.api.configuration
        headers = {
            **{name: request.headers.get(name, "") for name in ("Content-Type", "Accept")},
            "Authorization": next(iter(real.api_key.values())),
        }
        answer = requests.request(
            request.command, real.host + request.path, data=body, headers=headers, verify=real.ssl_ca_cert
        )
        return answer.status_code, answer.content


class Ecs(Server):
    """moto keeps the definitions and the services. Deployments and stopped tasks, which it lacks, are scripted.

    Source: botocore's models of ECS and IAM, which hold the API reference and validate the scripted replies.
    """

    FETCHING = "ResourceInitializationError: unable to pull secrets or registry auth: "
    STOPPED = {
        "image pull": "CannotPullContainerError: not found",
        "missing key": FETCHING + "unable to retrieve secret from asm: ResourceNotFoundException",
        "network": FETCHING + "unable to retrieve ecr registry auth: RequestError: send request failed",
        "crash loop": "Essential container in task exited",
        "health check": "Task failed ELB health checks",
    }

    def __enter__(self):
        self.moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self.moto.start()
        self.moto_url = f"http://127.0.0.1:{self.moto.get_host_and_port()[1]}"
        self.ecs = boto3.client("ecs", region_name="eu-west-1", endpoint_url=self.moto_url)
        self.ecs.create_cluster(clusterName="default")
        self.env, self.decision = {"AWS_ENDPOINT_URL": self.url}, "allowed"
        self.decision_details = ""
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.moto.stop()

    def register(self, image, *, tags=(), **container):
        spec = {
            "name": "web",
            "image": image,
            "memory": 64,
            "environment": [{"name": "A", "value": LIVE_VALUE}],
            **container,
        }
        return self.ecs.register_task_definition(
            family=self.name, containerDefinitions=[spec], networkMode="bridge", tags=list(tags)
        )["taskDefinition"]["taskDefinitionArn"]

    def create(self, **container):
        self.name, self.updates, self.polls = f"web-{os.urandom(3).hex()}", [], 0
        self.service = {}  # fields that moto lacks
        self.script = []  # deployments to reply with after the update, before `outcome` applies
        self.stopped = []  # the reasons of stopped tasks, besides those of `outcome`
        self.stage = "SCALE_UP"
        self.first = self.register("old", **container)
        self.ecs.create_service(serviceName=self.name, taskDefinition=self.first, desiredCount=1)
        self.flags = ["--target", "ecs", "--name", self.name, "--region", "eu-west-1", "--image", IMAGE, *FAST]

    @property
    def rollouts(self):
        return len(self.updates)

    @staticmethod
    def deployment(definition, status, state, running, desired=1, updated=1):
        return {
            "id": definition,
            "taskDefinition": definition,
            "status": status,
            "rolloutState": state,
            "desiredCount": desired,
            "runningCount": running,
            "updatedAt": updated,
        }

    def _deployments(self):
        one = self.deployment
        if self.updates and self.script:
            return self.script.pop(0)()
        self.polls += bool(self.updates)
        if not self.updates or (self.outcome == "rolled back" and self.polls > 1):
            return [one(self.first, "PRIMARY", "COMPLETED", 1, updated=1 + len(self.updates))]
        if self.polls > 1 and self.outcome in ("success", "superseded"):
            return [
                one(
                    self.updates[-1] if self.outcome == "success" else self.register("theirs"),
                    "PRIMARY",
                    "COMPLETED",
                    1,
                )
            ]
        state = "FAILED" if self.outcome == "circuit breaker" else "IN_PROGRESS"
        return [one(self.updates[-1], "PRIMARY", state, 0), one(self.first, "ACTIVE", "COMPLETED", 1)]

    def answer(self, request, body):
        operation = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        if b"SimulatePrincipalPolicy" in body:
            result = f"<EvalActionName>an action</EvalActionName><EvalDecision>{self.decision}</EvalDecision>"
            result += self.decision_details
            results = f"<EvaluationResults><member>{result}</member></EvaluationResults>"
            return (
                200,
                f"<Response><SimulatePrincipalPolicyResult>{results}</SimulatePrincipalPolicyResult></Response>".encode(),
            )
        reasons = self.stopped + [self.STOPPED.get(self.outcome)] * 3
        stopped = {f"t/{number}": reason for number, reason in enumerate(reasons) if reason and self.updates}
        if operation == "DescribeServiceDeployments":
            return self._valid(
                operation, {"serviceDeployments": [{"status": "IN_PROGRESS", "lifecycleStage": self.stage}]}
            )
        if operation == "RegisterTaskDefinition" and b'"aws:' in body:
            return 400, {"__type": "ClientException", "message": "Tag keys may not start with aws:"}
        if operation == "ListTasks":
            return self._valid(
                operation,
                {"taskArns": list(stopped)} if "nextToken" in json.loads(body) else {"taskArns": [], "nextToken": "2"},
            )
        if operation == "DescribeTasks":
            return self._valid(
                operation,
                {
                    "tasks": [
                        {
                            "taskArn": t,
                            "taskDefinitionArn": self.updates[-1],
                            "stoppedReason": stopped[t],
                        }
                        for t in stopped
                    ]
                },
            )
        answer = requests.post(self.moto_url + request.path, data=body, headers=dict(request.headers))
        self.updates += [json.loads(body)["taskDefinition"]] if operation == "UpdateService" else []
        if operation == "DescribeServices" and (services := answer.json()["services"]):
            _, scripted = self._valid(operation, {"services": [{"deployments": self._deployments(), **self.service}]})
            if "capacityProviderStrategy" in self.service:
                services[0].pop("launchType", None)
            return 200, {"services": [services[0] | scripted["services"][0]]}
        return answer.status_code, answer.content

    def _valid(self, operation, reply):
        validate_parameters(reply, self.ecs.meta.service_model.operation_model(operation).output_shape)
        return 200, reply


class CloudRun(Server):
    """Requests are read, and replies are written, by the client library's own message definitions.

    Sources: those definitions' reference, and https://cloud.google.com/run/docs/rollouts-rollbacks-traffic-migration
    For logs: https://cloud.google.com/logging/docs/reference/v2/rest/v2/entries/list
    """

    SERVED = "registry.example.com/web@sha256:" + "c" * 64  # a revision names one platform's image, not an index
    PATH = "projects/p/locations/r/services/web"
    REASONS = {
        "image pull": {"reason": "CONTAINER_MISSING"},
        "missing key": {"reason": "SECRETS_ACCESS_CHECK_FAILED"},
        "health check": {"revision_reason": "HEALTH_CHECK_CONTAINER_ERROR"},
    }
    env = {}

    def create(self):
        self.rollouts = self.polls = 0
        self.newer_fields = {"fieldOfNextYear": True}
        self.other_changes = 0  # those that make no revision
        self.template = run_v2.RevisionTemplate(
            containers=[{"image": "old", "env": [{"name": "A", "value": LIVE_VALUE}]}]
        )
        self.flags = [
            "--target",
            "cloudrun",
            "--name",
            "web",
            "--project",
            "p",
            "--region",
            "r",
            "--endpoint",
            self.url,
            "--image",
            IMAGE,
            *FAST,
        ]

    def answer(self, request, body):
        is_replaced = self.outcome == "superseded" and self.rollouts
        if request.path == "/v2/entries:list":
            assert f'revision_name="web-{self.rollouts}"' in json.loads(body)["filter"]
            return 200, {
                "entries": [{"textPayload": f"it fell over {LIVE_VALUE}"}, {"jsonPayload": {"message": "starting"}}]
            }
        if "/revisions/" in request.path:
            revision = run_v2.Revision(
                labels={} if is_replaced else dict(self.template.labels), containers=[{"image": self.SERVED}]
            )
            return 200, run_v2.Revision.to_json(revision).encode()
        if request.command == "PATCH":
            sent = run_v2.Service.from_json(body)
            if sent.etag != str(self.rollouts):
                return 409, {"error": {"code": 409, "message": "the etag is stale"}}
            if "validateOnly=true" not in request.path:
                self.rollouts, self.template = self.rollouts + 1, sent.template
                if "updateMask" not in parse_qs(urlsplit(request.path).query):
                    self.newer_fields = {}
            return 200, {"name": "operations/1"}
        self.polls += bool(self.rollouts)
        reason, latest = (
            self.REASONS.get(self.outcome) if self.rollouts else None,
            f"{self.PATH}/revisions/web-{self.rollouts}",
        )
        service = run_v2.Service(
            name=self.PATH,
            template=self.template,
            etag=str(self.rollouts),
            generation=1 + self.rollouts + bool(is_replaced) + self.other_changes,
            reconciling=self.polls == 1 or bool(self.rollouts and self.outcome == "pending"),
            latest_created_revision=latest,
            latest_ready_revision=f"{self.PATH}/revisions/web-0" if reason else latest,
            terminal_condition={"state": "CONDITION_FAILED" if reason else "CONDITION_SUCCEEDED", **(reason or {})},
            traffic_statuses=[
                {"revision": "web-0" if self.outcome == "no traffic" else f"web-{self.rollouts}", "percent": 100}
            ],
        )
        return 200, json.loads(run_v2.Service.to_json(service)) | self.newer_fields


class GitHub(Server):
    """Sources: https://docs.github.com/en/rest/actions/workflow-runs, and .../workflows for the dispatch."""

    env = {"GH_TOKEN": "testing"}

    def __init__(self, *, details=True):
        super().__init__()
        self.details, self.commit = details, ""

    def create(self):
        self.rollouts = self.polls = 0
        self.others, self.inputs = [], {}  # other people's runs, and what our dispatch was given
        self.flags = ["--target", "github", "--name", "o/r/deploy.yml", "--endpoint", self.url, *FAST]

    def _run(self, number):
        self.polls += 1
        conclusion = {"run failed": "failure", "timeout": "timed_out"}.get(self.outcome, self.outcome)
        state = (
            {"status": "completed", "conclusion": conclusion}
            if self.polls > 1 and self.outcome != "pending"
            else {"status": "waiting", "conclusion": None}
        )
        return {
            "id": number,
            "head_branch": "main",
            "event": "workflow_dispatch",
            "display_title": f"Deploy {self.inputs.get('pathway_id', '')}",
            "head_sha": "0" if self.outcome == "superseded" else self.commit,
            "html_url": f"runs/{number}",
            **state,
        }

    def answer(self, request, body):
        path = urlsplit(request.path).path.removeprefix("/repos/o/r")
        if path.endswith("/dispatches"):
            self.rollouts, self.inputs = self.rollouts + 1, json.loads(body).get("inputs", {})
            return (
                (200, {"workflow_run_id": self.rollouts})
                if self.details and json.loads(body)["return_run_details"]
                else (204, b"")
            )
        if path.endswith("/runs"):
            query = parse_qs(urlsplit(request.path).query)
            runs = [*self.others, *(self._run(number) for number in range(self.rollouts, 0, -1))]
            for name, key in (("branch", "head_branch"), ("status", "conclusion"), ("event", "event")):
                runs = [run for run in runs if name not in query or run[key] in query[name]]
            return 200, {"workflow_runs": runs}
        fixed = {
            "": {"permissions": {"push": True}},
            "/user": {"login": "tester"},
            "/commits/refs/heads/main": {"sha": self.commit},
            "/commits/main": {"sha": self.commit},
            "/actions/workflows/deploy.yml": {"state": "active"},
            "/actions/jobs/7/logs": b"one\n##[error]it broke\ncleanup\n",
            "/actions/runs/1/jobs": {"jobs": [{"id": 7, "name": "ship", "conclusion": "failure", "steps": []}]},
        }
        return 200, fixed[path] if path in fixed else self._run(int(path.rpartition("/")[2]))


class Command:
    """Real processes. The deploy command counts its runs in a file."""

    env = {}
    requests = 0

    def __init__(self, folder):
        self.folder, self.outcome = folder, "success"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def create(self):
        self.counter = self.folder / f"count-{os.urandom(3).hex()}"
        self.counter.touch()

    @property
    def flags(self):
        run = f"echo $PATHWAY_CYCLE >> {self.counter}; echo it is running; exit {int(self.outcome == 'run failed')}"
        status = {"health check": 1, "pending": 75}.get(self.outcome, 0)
        return [
            "--target",
            "command",
            "--name",
            "script",
            "--run",
            run,
            "--status",
            f"exit {status}",
            "--rollback",
            "./undo",
            *FAST,
        ]

    @property
    def rollouts(self):
        return len(self.counter.read_text().split())
