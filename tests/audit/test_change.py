"""`audit --base`: each ordinary change is reported when half done, and passes in silence when done."""

import pytest

from tests.audit.shop import CACHE, PRODUCTION, SERVICE, SETTINGS, SHOP, STAGING, deploy
from tests.support import audited, commit, git, pathway, write


def more(path, text):
    return {path: SHOP[path] + text}


def swapped(path, old, new):
    return {path: SHOP[path].replace(old, new)}


def both(old, new):
    return swapped(STAGING, old, new) | swapped(PRODUCTION, old, new)


LINE = '            echo "BILLING_URL=${{ secrets.BILLING_URL }}" >> .env\n'
PASSED = {"compose.yaml": SERVICE + "      BILLING_URL: ${BILLING_URL}\n" + CACHE}
SUPPLIED = PASSED | more(".env.example", "BILLING_URL=\n") | more(STAGING, LINE) | more(PRODUCTION, LINE)
BILLING = SUPPLIED | more("shop/settings.py", 'BILLING_URL = os.environ["BILLING_URL"]\n')
UNREACHED = SUPPLIED | {"shop/billing.py": 'import os\n\nURL = os.environ["BILLING_URL"]\n'}
RENAMED = {path: text.replace("SESSION_KEY", "COOKIE_KEY") for path, text in SHOP.items()}
WORKER = SERVICE.removeprefix("services:\n").replace("api:", "worker:") + "    command: python -m shop.jobs\n"
FOLLOWER = "on:\n  workflow_run:\n    workflows: [{}]\njobs:\n  a: {{runs-on: ubuntu-latest, steps: [run: date]}}\n"
SIZED = more("infra/main.tf", 'variable "zone" {}\n') | more("infra/staging.tfvars", 'zone = "a"\n')
MOVED = {"ops/migrate.sh": None, "db/migrate.sh": "true\n"} | both("ops/", "db/")
SPLIT = ".github/workflows/release.yml"

# The whole change, the file that is forgotten or wrong, and what that file then holds.
CHANGES = {
    "a setting that Compose does not pass": (BILLING, "compose.yaml", SHOP["compose.yaml"]),
    "a setting that the example lacks": (BILLING, ".env.example", SHOP[".env.example"]),
    "a setting that one deploy does not write": (BILLING, PRODUCTION, SHOP[PRODUCTION]),
    "a setting in code that no start reaches": (UNREACHED, "compose.yaml", SHOP["compose.yaml"]),
    "a renamed setting": (RENAMED, STAGING, SHOP[STAGING]),
    "a moved script": (MOVED, STAGING, SHOP[STAGING]),
    "a renamed module": (
        {"shop/jobs.py": None, "shop/tasks.py": ""} | swapped("ops/supervisord.conf", "shop.jobs", "shop.tasks"),
        "ops/supervisord.conf",
        SHOP["ops/supervisord.conf"],
    ),
    "a renamed service": (swapped("compose.yaml", "cache", "kv") | both("cache", "kv"), STAGING, SHOP[STAGING]),
    "a new worker": (
        more("compose.yaml", WORKER),
        "compose.yaml",
        SHOP["compose.yaml"] + WORKER.replace("SESSION_KEY", "A"),
    ),
    "a new program": (
        {"shop/mail.py": ""} | more("ops/supervisord.conf", "[program:mail]\ncommand=python -m shop.mail\n"),
        "ops/supervisord.conf",
        SHOP["ops/supervisord.conf"] + "[program:mail]\ncommand=python -m shop.mailer\n",
    ),
    "a new environment": (
        {".github/workflows/deploy-qa.yml": deploy("qa")},
        ".github/workflows/deploy-qa.yml",
        deploy("qa").replace("SESSION_KEY", "A"),
    ),
    "a new input of Terraform's": (
        SIZED | more("infra/production.tfvars", 'zone = "b"\n'),
        "infra/production.tfvars",
        SHOP["infra/production.tfvars"],
    ),
    "a job that leaves its environment": (
        {SPLIT: deploy("production")},
        SPLIT,
        deploy("production").replace("    environment: production\n", ""),
    ),
    "a workflow that follows another": ({SPLIT: FOLLOWER.format("Deploy staging")}, SPLIT, FOLLOWER.format("Deploy")),
}


def new_in(project):
    record = audited(project, "--base", "main")
    places = [row["location"] for row in record["unverified"] if row.get("suspect") and not row["in_base"]]
    return {text.partition(":")[0] for text in (*places, *record["defects_found"])}


@pytest.mark.parametrize("name", CHANGES)
def test_half_of_a_change_is_reported_and_the_whole_is_not(tmp_path, name):
    whole, path, wrong = CHANGES[name]
    project = write(commit(tmp_path, SHOP), whole)
    assert new_in(project) == set()
    assert new_in(write(project, {path: wrong})) == {path}


POD = """apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: api
          image: example.com/shop/api-staging
          env:
"""
TAKEN = (
    "            - name: {0}\n              valueFrom:\n                secretKeyRef:\n                  name: shop\n"
)
TAKEN += "                  key: {0}\n"
STORE = "kubectl create secret generic shop --from-literal=DATABASE_URL=$A --from-literal=SESSION_KEY=$B"
PULLED = "services:\n  api: {image: example.com/shop/api-staging, env_file: .env}\n"
CHART = "chart/templates/config.yaml"
LARGER = SHOP | {
    "k8s/api.yaml": POD + TAKEN.format("DATABASE_URL") + TAKEN.format("SESSION_KEY"),
    "ops/secrets.sh": STORE,
    "compose.yaml": SERVICE + "      QUEUE_URL: redis://cache\n" + CACHE,
    "compose.prod.yaml": SERVICE + CACHE,
    "server/compose.yaml": PULLED,
    "shop/settings.py": SETTINGS + 'QUEUE_URL = os.getenv("QUEUE_URL", "")\n',
    "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "chart/values.yaml": "size: 1\n",
    "chart/values-staging.yaml": "size: 2\n",
    "chart/values-prod.yaml": "size: 3\n",
    CHART: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  size: '{{ .Values.size }}'\n",
}
# One half of a change, the file that is then reported, and the other half.
HALVES = {
    "a key that nothing stores": (
        {"k8s/api.yaml": LARGER["k8s/api.yaml"] + TAKEN.format("mail")},
        "ops/secrets.sh",
        {"ops/secrets.sh": STORE + " --from-literal=mail=$C"},
    ),
    "an image that CI does not build": (
        {"server/compose.yaml": PULLED + "  mailer: {image: example.com/shop/mailer:1, env_file: .env}\n"},
        "server/compose.yaml",
        more(STAGING, "      - run: docker build --push -t example.com/shop/mailer:1 .\n"),
    ),
    "a worker that production lacks": (
        {"compose.yaml": LARGER["compose.yaml"] + WORKER.replace("    command", "      QUEUE_URL: a\n    command")},
        "compose.prod.yaml",
        {"compose.prod.yaml": SERVICE + CACHE + WORKER},
    ),
    "a value that one environment lacks": (
        {CHART: LARGER[CHART] + "  zone: '{{ .Values.zone }}'\n", "chart/values-staging.yaml": "size: 2\nzone: a\n"},
        "chart/values-prod.yaml",
        {"chart/values-prod.yaml": "size: 3\nzone: b\n"},
    ),
    "an address that is still read": (
        {"compose.yaml": SERVICE + CACHE},
        "compose.yaml",
        {"shop/settings.py": SETTINGS},
    ),
}


@pytest.mark.parametrize("name", HALVES)
def test_the_other_half_is_asked_for(tmp_path, name):
    half, path, rest = HALVES[name]
    project = write(commit(tmp_path, LARGER), half)
    assert new_in(project) == {path}
    assert new_in(write(project, rest)) == set()


GREEN = SERVICE.removeprefix("services:\n").replace("api:", "green:")
MOUNTED = "    volumes: [./.env:/app/.env]\n"
REGION = "      REGION_NAME: north\n"
READS_REGION = {"shop/settings.py": SETTINGS + 'REGION = os.environ["REGION_NAME"]\n'}
PROBED = """services:
  api:
    image: example.com/other/api
    environment: [PORT={}]
    healthcheck:
      test: [CMD, nc, -z, localhost, "{}"]
"""
CALLED = """on: workflow_call
jobs:
  a:
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: someone/deploy@v1
        with:
          token: ${{ secrets.TOKEN }}
"""
CALLER = "on: push\njobs:\n  a:\n    uses: ./.github/workflows/called.yml\n    secrets: inherit\n"
SECOND = "  b:\n    uses: ./.github/workflows/called.yml\n"
JOB = "on: push\n{}jobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: {}\n"
ZONE, USES_ZONE = "env:\n  ZONE_NAME: a\n", "ship --zone $ZONE_NAME"
SENDS = "echo {}\n      - run: ssh host docker compose -f {} up"
KEPT = "          envFrom: [configMapRef: {name: mail}]\n"
PLAIN_POD = POD.removesuffix("          env:\n")
CLUSTER = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {}\nspec:\n  ports: [port: 6379]\n"
WAITING = "services:\n  a: {{image: redis, depends_on: [{}]}}\n  {}: {{image: redis}}\n"
STOCK_POD = PLAIN_POD.replace("example.com/shop/api-staging", "example.com/other/store:7")
LISTED = "          ports:\n            - containerPort: {}\n          livenessProbe:\n            tcpSocket:\n"
LISTED += "              port: {}\n"
ROUTE = "apiVersion: route.openshift.io/v1\nkind: Route\nmetadata:\n  name: a\nspec:\n  to:\n    kind: Service\n"
ROUTE += "    name: {}\n"
DATABASE = """services:
  app:
    image: example.com/other/app
    environment: [STORE_URL=postgres://db/{}]
  db:
    image: postgres:16
    environment: [POSTGRES_PASSWORD=made-up, POSTGRES_DB={}]
"""
READS_FILE = "services:\n  app: {image: example.com/other/app, env_file: .env.qa}\n"
WRITES = "ssh host 'date > {}; docker compose -f qa/compose.yaml up'"
LOOP = "for each in one {}; do ship apps/$each; done"
PUBLISHED = "services:\n  app:\n    image: example.com/other/app\n    environment: [PORT=8080]\n    ports: ['80:{}']\n"
NETWORKS = """networks: {front: {}, back: {}}
services:
  store: {image: redis:7, networks: [back]}
  app: {image: example.com/other/app, networks: [front, back], depends_on: [store]}
"""
ACCOUNT = "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {}\n"
AGE = "env:\n  SOPS_AGE_KEY: ${{ secrets.AGE }}\n"
QA = ".github/workflows/qa.yml"
# What the base has besides, one half of a change, the file that is then reported, and the other half.
WITH_MORE = {
    "a setting that only one of two containers gets": (
        {
            "compose.yaml": SERVICE + MOUNTED + GREEN + MOUNTED,
            "shop/main.py": "import dotenv\n\ndotenv.load_dotenv()\nfrom shop import settings\n",
        },
        READS_REGION | {"compose.yaml": SERVICE + REGION + MOUNTED + GREEN + MOUNTED},
        "compose.yaml",
        {"compose.yaml": SERVICE + REGION + MOUNTED + GREEN + REGION + MOUNTED},
    ),
    "a file that stood alone": (
        {"compose.prod.yaml": SERVICE + CACHE},
        {
            "compose.yaml": SERVICE + CACHE + WORKER,
            "compose.prod.yaml": SERVICE + CACHE + WORKER.replace("SESSION_KEY:", "A:"),
        },
        "compose.prod.yaml",
        {"compose.prod.yaml": SERVICE + CACHE + WORKER},
    ),
    "a file that may go with others, and is newly refused": (
        {"aws/compose.aws.yaml": WAITING.format("b", "b")},
        {"aws/compose.aws.yaml": WAITING.format("b", "c")},
        "aws/compose.aws.yaml",
        {"aws/compose.aws.yaml": WAITING.format("c", "c")},
    ),
    "a probe of the old port": (
        {"server/compose.yaml": PROBED.format(3001, 3001)},
        {"server/compose.yaml": PROBED.format(4001, 3001)},
        "server/compose.yaml",
        {"server/compose.yaml": PROBED.format(4001, 4001)},
    ),
    "a caller that hands on no secret": (
        {".github/workflows/called.yml": CALLED, SPLIT: CALLER},
        {SPLIT: CALLER + SECOND},
        SPLIT,
        {SPLIT: CALLER + SECOND + "    secrets: inherit\n"},
    ),
    "a step that leaves its env behind": (
        {SPLIT: JOB.format(ZONE, USES_ZONE)},
        {SPLIT: JOB.format(ZONE, "date"), QA: JOB.format("", USES_ZONE)},
        QA,
        {QA: JOB.format(ZONE, USES_ZONE)},
    ),
    "a copy that sends the old file": (
        {SPLIT: JOB.format("", SENDS.format("compose.yaml", "compose.yaml"))},
        {
            "compose.staging.yaml": SERVICE + CACHE,
            QA: JOB.format("", SENDS.format("compose.yaml", "compose.staging.yaml")),
        },
        QA,
        {QA: JOB.format("", "ssh host docker compose -f compose.staging.yaml up")},
    ),
    "an image under its old name": (
        {"k8s/api.yaml": PLAIN_POD + "          envFrom: [secretRef: {name: shop}]\n"},
        swapped(STAGING, "shop/api", "shop/web"),
        "k8s/api.yaml",
        {"k8s/api.yaml": PLAIN_POD.replace("shop/api", "shop/web") + "          envFrom: [secretRef: {name: shop}]\n"},
    ),
    "a ConfigMap that nothing makes": (
        {},
        {"k8s/mail.yaml": STOCK_POD + KEPT},
        "k8s/mail.yaml",
        {"k8s/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: mail}\n"},
    ),
    "a manifest that the kustomization does not list": (
        {"k8s/cache.yaml": STOCK_POD, "k8s/kustomization.yaml": "resources: [cache.yaml]\n"},
        {"k8s/queue.yaml": STOCK_POD.replace(" api", " queue")},
        "k8s/kustomization.yaml",
        {"k8s/kustomization.yaml": "resources: [cache.yaml, queue.yaml]\n"},
    ),
    "a probe of a port that is no longer listed": (
        {"k8s/cache.yaml": STOCK_POD + LISTED.format(5000, 5000)},
        {"k8s/cache.yaml": STOCK_POD + LISTED.format(6379, 5000)},
        "k8s/cache.yaml",
        {"k8s/cache.yaml": STOCK_POD + LISTED.format(6379, 6379)},
    ),
    "a route to a Service's old name": (
        {"k8s/cache.yaml": CLUSTER.format("store"), "k8s/route.yaml": ROUTE.format("store")},
        {"k8s/cache.yaml": CLUSTER.format("kv")},
        "k8s/route.yaml",
        {"k8s/route.yaml": ROUTE.format("kv")},
    ),
    "a database that the server does not make": (
        {},
        {"qa/compose.yaml": DATABASE.format("shop_qa", "shop")},
        "qa/compose.yaml",
        {"qa/compose.yaml": DATABASE.format("shop_qa", "shop_qa")},
    ),
    "an env_file that the deploy does not write": (
        {},
        {"qa/compose.yaml": READS_FILE, QA: JOB.format("", WRITES.format(".env"))},
        "qa/compose.yaml",
        {QA: JOB.format("", WRITES.format(".env.qa"))},
    ),
    "a list of folders": (
        {"apps/one/a.txt": "", "apps/two/b.txt": "b", QA: JOB.format("", LOOP.format("two"))},
        {"apps/two/b.txt": None, "apps/three/b.txt": "b"},
        QA,
        {QA: JOB.format("", LOOP.format("three"))},
    ),
    "a value that one caller of a chart does not set": (
        {QA: JOB.format("", "ship --set size=1"), SPLIT: JOB.format("", "ship --set size=2")},
        {CHART: 'zone: {{ required "" .Values.zone }}\n', SPLIT: JOB.format("", "ship --set size=2 --set zone=a")},
        QA,
        {QA: JOB.format("", "ship --set size=1 --set zone=b")},
    ),
    "a setting that a cloud's container lacks": (
        {
            "infra/api.bicep": "params: {\n  targetPort: 80\n}\n",
            "compose.yaml": "",
            STAGING: "",
            PRODUCTION: "",
            ".env.example": "",
        },
        READS_REGION | {"README.md": "Set REGION_NAME."},
        "infra/api.bicep",
        {"infra/api.bicep": "params: {\n  env: [{name: 'REGION_NAME'}]\n  targetPort: 80\n}\n"},
    ),
    "a port that is not the one in PORT": (
        {},
        {"qa/compose.yaml": PUBLISHED.format(7777)},
        "qa/compose.yaml",
        {"qa/compose.yaml": PUBLISHED.format(8080)},
    ),
    "a worker on the wrong network": (
        {"qa/compose.yaml": NETWORKS},
        {"qa/compose.yaml": NETWORKS + "  sweeper: {image: example.com/other/app, networks: [front]}\n"},
        "qa/compose.yaml",
        {"qa/compose.yaml": NETWORKS + "  sweeper: {image: example.com/other/app, networks: [back]}\n"},
    ),
    "an account under its old name": (
        {"k8s/account.yaml": ACCOUNT.format("shop"), "k8s/pod.yaml": STOCK_POD + "      serviceAccountName: shop\n"},
        {"k8s/account.yaml": ACCOUNT.format("panel")},
        "k8s/pod.yaml",
        {"k8s/pod.yaml": STOCK_POD + "      serviceAccountName: panel\n"},
    ),
    "a key that a program takes by itself": (
        {SPLIT: JOB.format(AGE, "sops -d a")},
        {SPLIT: JOB.format(AGE, "date"), QA: JOB.format("", "sops -d a")},
        QA,
        {QA: JOB.format(AGE, "sops -d a")},
    ),
    "a Service under its old name": (
        {"k8s/cache.yaml": CLUSTER.format("cache"), "shop/store.py": 'URL = "redis://cache:6379"\n'},
        {"shop/store.py": 'URL = "redis://kv:6379"\n'} | swapped("compose.yaml", "cache", "kv") | both("cache", "kv"),
        "k8s/cache.yaml",
        {"k8s/cache.yaml": CLUSTER.format("kv")},
    ),
}


@pytest.mark.parametrize("name", WITH_MORE)
def test_what_its_siblings_have_is_asked_for(tmp_path, name):
    besides, half, path, rest = WITH_MORE[name]
    project = write(commit(tmp_path, SHOP | besides), half)
    assert new_in(project) == {path}
    assert new_in(write(project, rest)) == set()


def test_what_time_alone_has_broken_is_not_new(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2023-01-01T12:00:00")
    project = commit(tmp_path, SHOP | more(STAGING, "      - uses: actions/upload-artifact@v3\n"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-01-01T12:00:00")
    git(project, "checkout", "-qb", "work")
    commit(project, {"notes.txt": "a"})
    assert audited(project)["defects_found"]
    assert new_in(project) == set()


def test_a_copy_of_an_old_finding_is_not_new(tmp_path):
    stale = "      - run: sh ops/gone.sh\n"
    project = commit(tmp_path, SHOP | more(STAGING, stale))
    assert new_in(write(project, {QA: deploy("qa") + stale})) == set()
    assert QA in new_in(write(project, {QA: deploy("qa") + stale.replace("gone", "lost")}))


def test_a_setting_with_a_default_needs_nothing(tmp_path):
    project = write(commit(tmp_path, SHOP), {"shop/settings.py": SETTINGS + 'URL = os.getenv("HELP_URL", "/help")\n'})
    assert new_in(project) == set()


def test_it_begins_with_what_the_change_needs_and_can_gate_on_it(tmp_path, monkeypatch):
    project = write(commit(tmp_path / "shop", SHOP), BILLING | {PRODUCTION: SHOP[PRODUCTION]})
    sentence = "This change needs BILLING_URL in production before it is merged."
    run = pathway(project, "audit", "--base", "main")
    assert (run.status, run.out.splitlines()[0]) == (0, sentence)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    run = pathway(project, "audit", "--base", "main", "--fail-on", "suspect", "--format", "github")
    assert (run.status, sentence in run.out.splitlines()[0]) == (1, True)
    assert sentence in (tmp_path / "summary").read_text().replace("`", "")
    assert pathway(project, "audit", "--base", "main", "--fail-on", "suspect", "--environment", "staging").status == 0


@pytest.mark.parametrize(
    "entry", ["optional: [BILLING_URL]", "ignore: [{rule: new-setting-not-supplied, reason: set by hand}]"]
)
def test_pathway_yaml_excuses_it(tmp_path, entry):
    project = write(commit(tmp_path, SHOP), BILLING | {PRODUCTION: SHOP[PRODUCTION], "pathway.yaml": entry})
    assert new_in(project) == set()
