"""A workflow as its CI system would run it: under each trigger, with its token, its tools and its server."""

import json
import random

import pytest

from pathway.formats import evaluation, expression, gitlab_rules
from pathway.model import holes
from pathway.model.value import hole
from tests.cases.parts import CALLER
from tests.projects import NEEDS_DATABASE, PUSH, SERVER, VITE, WORKFLOW, manifest, workflow
from tests.support import audited, breaks, commit, git, pathway, sides, suspects

SHIP = PUSH.format("")
LOGIN = "- uses: docker/login-action@v3\n  with: {registry: ghcr.io, username: me, password: '${{ github.token }}'}"
TAGGED = (
    "- id: meta\n  uses: docker/metadata-action@v5\n  with:\n    images: example.com/web\n    tags: %s\n"
    "- uses: docker/build-push-action@v6\n  with:\n    context: .\n    push: true\n"
    "    tags: ${{ steps.meta.outputs.tags }}"
)
OVER_SSH = "- uses: appleboy/ssh-action@v1\n  env:\n    TAG: ${{ vars.TAG }}\n  with:\n    script: docker pull web:$TAG"
GH = "- run: gh release create v1\n  env:\n    GH_TOKEN: ${{ %s }}"
READS = "permissions:\n  contents: read\n"
RELEASE = "- uses: softprops/action-gh-release@v2"
ON_TAGS = "{push: {tags: ['v*']}}"
BASH = {"build.sh": "#!/bin/bash\nset -euo pipefail\n"}
GORELEASER = "- uses: goreleaser/goreleaser-action@v6\n  with: {args: release %s}\n  env: {GITHUB_TOKEN: a}"
OTHER = ".github/workflows/other.yml"
BOTH = "[push, pull_request]"
FLAG = "\n  workflow_dispatch:\n    inputs:\n      ship: {type: boolean}"


def runs(*steps, on="push", top="", checkout="uses: actions/checkout@v4", **files):
    text = workflow(*steps, top=top).replace("on: push", f"on: {on}", 1)
    return SERVER | {WORKFLOW: text.replace("uses: actions/checkout@v4", checkout)} | files


def on_runner(label, files):
    return files | {WORKFLOW: files[WORKFLOW].replace("ubuntu-latest", label)}


def job(name, step, *keys):
    lines = "".join(f"    {key}\n" for key in keys)
    return f"  {name}:\n{lines}    runs-on: ubuntu-latest\n    steps:\n      - {step}\n"


def after_a_version(needs):
    first = job(
        "version", "{id: s, run: 'echo tag=1 >> $GITHUB_OUTPUT'}", "outputs: {tag: '${{ steps.s.outputs.tag }}'}"
    )
    last = job("deploy", "run: helm upgrade web repo/web --set tag=${{ needs.version.outputs.tag }}", *needs)
    return {WORKFLOW: "on: push\njobs:\n" + first + job("test", "run: ls") + last}


def pushing(tags, more=""):
    return f"- uses: docker/build-push-action@v6\n  with:\n    context: .\n    push: true\n    tags: {tags}{more}"


def handing_on(line):
    return runs(f"- run: |\n    {line}", SHIP)


def merging(name, needs):
    upload = "{uses: actions/upload-artifact@v4, with: {name: %s, path: /tmp/*}}"
    steps = "{uses: actions/download-artifact@v4, with: {pattern: digests-*}}\n      - run: helm upgrade web repo/web"
    jobs = job("amd", upload % "digests-amd") + job("arm", upload % name) + job("merge", steps, f"needs: {needs}")
    return {WORKFLOW: "on: push\njobs:\n" + jobs}


# «broken¦repaired». Where there are no such marks, `fix` has to make the repair.
BROKEN = {
    "a space in an assignment": ("command-refused", handing_on("TAG = 1")),
    "a long flag with one hyphen": ("command-refused", runs("- run: docker build -push -t example.com/web .")),
    "the same for uv": (
        "command-refused",
        runs("- run: pipx install uv && uv build -python 3", SHIP, **{"pyproject.toml": ""}),
    ),
    "two colons in a name": ("image-not-pushed", runs(pushing("example.com/web:a:b"))),
    "a Dockerfile as the context": (
        "file-missing",
        runs(pushing("example.com/web").replace("context: .", "context: Dockerfile")),
    ),
    "a matrix's version that is a number": (
        "toolchain-too-old",
        {
            WORKFLOW: "on: push\njobs:\n"
            + job(
                "deploy",
                "{uses: actions/setup-python@v5, with: {python-version: '${{ matrix.v }}'}}\n      - run: twine upload",
                "strategy: {matrix: {v: [3.9, 3.10]}}",
            )
        },
    ),
    "an expression as JavaScript has it": ("file-refused", runs('- if: github.actor === "me"\n  run: ls', SHIP)),
    "a variable of the runner's in an expression": ("file-refused", runs("- run: ls ${{ GITHUB_SHA }}", SHIP)),
    "a condition that YAML takes for a tag": (
        "file-refused",
        runs("- if: !contains(github.ref, 'a')\n  run: ls", SHIP),
    ),
    "inputs as a list": ("file-refused", runs("- uses: actions/setup-node@v4\n  with:\n    - node-version: 22", SHIP)),
    "a capital in a variable": (
        "image-not-pushed",
        runs(pushing("example.com/${{ github.actor }}/${{ env.IMAGE }}"), top="env:\n  IMAGE: Web\n"),
    ),
    "an output that was written as a variable": (
        "output-missing",
        runs("- id: a\n  run: echo TAG=1 >> $GITHUB_ENV", pushing("example.com/web:v${{ steps.a.outputs.TAG }}")),
    ),
    "one id for two steps": ("file-refused", runs("- id: a\n  run: ls", "- id: a\n  run: ls", SHIP)),
    "a step that lacks its id": (
        "reference-missing",
        runs("- run: echo tag=1 >> $GITHUB_OUTPUT", pushing("example.com/web:v${{ steps.version.outputs.tag }}")),
    ),
    "a tag's switch that is empty on a push": (
        "image-not-pushed",
        runs(
            TAGGED % '"type=sha\\ntype=raw,value=a,enable=${{ inputs.ship«¦ == true» }}"',
            on="\n  push:" + FLAG,
        ),
    ),
    "a script for bash that sh runs": ("wrong-shell", runs("- run: sh build.sh", SHIP, **BASH)),
    "a step for bash that sh runs": ("wrong-shell", runs("- shell: sh\n  run: set -o pipefail", SHIP)),
    "a test for bash on Windows": (
        "wrong-shell",
        on_runner("windows-latest", runs("- run: if [ -d a ]; then ls; fi", RELEASE, on=ON_TAGS)),
    ),
    "a flag of aws in camel case": (
        "command-refused",
        runs("- run: aws ecs update-service --service web --forceNewDeployment"),
    ),
    "a package that Ubuntu has dropped": (
        "command-refused",
        on_runner("ubuntu-«24¦22».04", runs("- run: sudo apt-get install -y libtinfo5", SHIP)),
    ),
    "a release on a branch": ("release-without-tag", runs(RELEASE, on="{push: {«branches: [main]¦tags: [v1]»}}")),
    "a release under one trigger with no tag": (
        "release-without-tag",
        runs(RELEASE + "«¦\n  if: github.ref_type == 'tag'»", on="{push: {branches: [main], tags: ['v*']}}"),
    ),
    "a push from a tag's checkout": ("command-refused", runs(SHIP, "- run: git push«¦ origin HEAD:main»", on=ON_TAGS)),
    "GitHub's token at Docker Hub": (
        "not-granted",
        runs("- uses: docker/login-action@v3\n  with:\n    username: me\n    password: ${{ github.token }}", SHIP),
    ),
    "a dispatch that may only read": (
        "not-granted",
        runs(SHIP, "- uses: peter-evans/repository-dispatch@v3\n  with: {event-type: a}", top=READS),
    ),
    "a mapping in a name": (
        "expression-misread",
        on_runner(
            "ubuntu-latest\n    strategy: {matrix: {app: [{name: web}]}}",
            runs(TAGGED.replace("/web", "/${{ matrix.app«¦.name» }}") % "latest"),
        ),
    ),
    "a plus in a tag": ("image-not-pushed", runs("- run: docker build --push -t example.com/web:1«+¦-»2 .")),
    "an action at latest": ("file-refused", runs(SHIP, checkout="uses: actions/checkout@«latest¦v4»")),
    "a field that a push lacks": (
        "image-not-pushed",
        runs("- run: docker build --push -t example.com/web:${{ github.«event.number¦sha» }} .", on=BOTH),
    ),
    "the ref of a pull request as a tag": (
        "image-not-pushed",
        runs("- run: docker build --push -t example.com/web:$GITHUB_REF_NAME .", on=f"«{BOTH}¦release»"),
    ),
    "a prefix that is empty on a pull request": (
        "image-not-pushed",
        runs(TAGGED % "type=sha,prefix=«{{branch}}¦sha»-", on="{push: {branches: [main]}, pull_request: {}}"),
    ),
    "no tag on a push to a branch": (
        "image-not-pushed",
        runs(TAGGED % "type=semver,pattern={{version}}", on="{push: {«branches: [main], ¦»tags: ['v*']}}"),
    ),
    "a login that a pull request skips": (
        "image-not-pushed",
        runs(
            LOGIN + "«\n  if: github.event_name == 'push'¦»", "- run: docker build --push -t ghcr.io/me/web .", on=BOTH
        ),
    ),
    "no owner at ghcr.io": ("image-not-pushed", runs(LOGIN, "- run: docker build --push -t ghcr.io/web .")),
    "a capital in a name": (
        "image-not-pushed",
        runs("- run: docker build --push -t $I:1 .", top="env: {I: a.io/Web}\n"),
    ),
    "a tag's condition on a branch": (
        "condition-never-true",
        runs(SHIP + "\n  if: startsWith(github.ref, 'refs/tags/')", on="{push: {«branches¦tags»: ['v*']}}"),
    ),
    "a shell test of the short ref": (
        "condition-never-true",
        runs(f'- run: |\n    if [ "$GITHUB_REF_NAME" = refs/heads/main ]; then\n      {SHIP[7:]}\n    fi'),
    ),
    "a boolean against a text": ("condition-never-true", runs(SHIP + "\n  if: inputs.ship == 'true'", on=FLAG)),
    "a called workflow that asks for more": (
        "not-granted",
        SERVER
        | {
            WORKFLOW: CALLER.replace("jobs:", READS + "jobs:"),
            ".github/workflows/build.yml": runs(SHIP, on="workflow_call", top="permissions: {packages: write}\n")[
                WORKFLOW
            ],
        },
    ),
    "a release with a token that only reads": ("not-granted", runs(GH % "github.token", top=READS)),
    "an identity with no block": (
        "not-granted",
        runs("- run: npm publish --provenance", **{"package.json": '{"repository": "a/b"}'}),
    ),
    "gh with no repository": ("ci-variable-missing", runs(GH % "github.token", checkout="run: ls")),
    "a push with no credentials": (
        "not-granted",
        runs("- run: git push", SHIP, checkout="uses: actions/checkout@v4\n        with: {persist-credentials: false}"),
    ),
    "a commit with no author": ("command-refused", runs("- run: git commit -am release", SHIP)),
    "git with no checkout": (
        "not-fetched",
        runs("- run: git push --tags && helm push a.tgz oci://a.io", checkout="run: ls"),
    ),
    "a tool that no step sets up": ("program-missing", runs("- name: Look\n  run: uv --version", SHIP)),
    "two versions of pnpm": (
        "command-refused",
        runs(
            "- uses: pnpm/action-setup@v4\n  with:\n    version: 9",
            SHIP,
            **{"package.json": '{"packageManager": "pnpm@10.1.0"}'},
        ),
    ),
    "a modern Yarn with no Corepack": (
        "command-refused",
        runs("- run: yarn --version", SHIP, **{"package.json": '{"packageManager": "yarn@4.1.0"}'}),
    ),
    "a Terraform that is too old": (
        "toolchain-too-old",
        runs(
            "- uses: hashicorp/setup-terraform@v3\n  with:\n    terraform_version: 1.5.7",
            "- run: terraform init && terraform apply",
            **{"main.tf": 'terraform {\n  required_version = ">= 1.9.0"\n}\n'},
        ),
    ),
    "a comma in a variable": ("command-refused", runs('- run: gcloud run deploy --set-env-vars "HOSTS=a.io,b.io"')),
    "a path where aws takes JSON": (
        "command-refused",
        runs("- run: aws ecs register-task-definition --cli-input-json task.json", **{"task.json": "{}"}),
    ),
    "a build with no context": ("command-refused", runs("- run: docker build -t example.com/web «¦.»", SHIP)),
    "a folder to publish that is not there": (
        "file-missing",
        runs("- run: aws s3 sync «build¦site» s3://shop", **{"site/index.html": ""}),
    ),
    "a job with no needs": ("output-missing", after_a_version([])),
    "a job that needs one other": ("output-missing", after_a_version(["needs: test"])),
    "a job with a list of needs": ("output-missing", after_a_version(["needs: [test]"])),
    "a job with a block of needs": ("output-missing", after_a_version(["needs:", "  - test"])),
    "a file for the server that has moved": (
        "file-missing",
        runs("- uses: appleboy/scp-action@v1\n  with: {source: «¦ops/»up.sh, target: /srv}", **{"ops/up.sh": ""}),
    ),
    "a variable that an action does not send": ("not-exported", runs(OVER_SSH)),
    "a variable in a quoted here-document": (
        "not-exported",
        runs("- run: |\n    ssh host <<«'EOF'¦EOF»\n    docker pull web:$TAG\n    EOF", top="env: {TAG: v1}\n"),
    ),
    "a container on the server": (
        "runtime-variable-missing",
        runs(
            SHIP,
            "- run: ssh host 'docker run -d «¦-e DATABASE_URL=$URL »registry.example.com/web'",
            **{"server.js": NEEDS_DATABASE},
        ),
    ),
    "a Compose file that is sent to the server": (
        "runtime-variable-missing",
        runs(
            SHIP,
            "- run: scp stack.yaml host:/srv/shop/ && ssh host 'cd /srv/shop && docker compose -f stack.yaml up -d'",
            **{
                "server.js": NEEDS_DATABASE,
                "stack.yaml": "services:\n  web:\n    image: registry.example.com/web\n«¦    env_file: .env\n»",
            },
        ),
    ),
}
SUSPECT = {
    "a release that ships by a script": (
        "reference-missing",
        runs("- run: fastlane v${{ github.event.«pull_request.number¦release.tag_name» }}", on="release"),
    ),
    "a redirection inside the quotes": ("not-handed-on", handing_on('echo "A=$(date) >> $GITHUB_ENV"')),
    "an assignment with no echo": ("not-handed-on", handing_on("A=$(date +%s) >> $GITHUB_ENV")),
    "the runner's file with no dollar": ("not-handed-on", handing_on("echo A=1 >> GITHUB_ENV")),
    "the runner's file in the plural": ("not-handed-on", handing_on("echo a=1 >> $GITHUB_OUTPUTS")),
    "the runner's file as PowerShell names it": ("not-handed-on", handing_on("echo a=1 >> $env:GITHUB_OUTPUT")),
    "the old command in the new file": ("not-handed-on", handing_on('echo "::set-output name=a::1" >> $GITHUB_OUTPUT')),
    "a space in a name that is handed on": ("not-handed-on", handing_on('echo "A = 1" >> $GITHUB_ENV')),
    "a brace left over": ("expression-misread", runs(SHIP, top="env:\n  A: ${{ github.sha }} }}\n")),
    "an echo after the name": ("not-handed-on", handing_on("A=echo $(date) >> $GITHUB_ENV")),
    "a dash in a block of tags": ("image-not-pushed", runs(pushing("|\n      - example.com/web:1"))),
    "a bare tag beside a whole name": ("image-not-pushed", runs(pushing("|\n      example.com/web:1\n      latest"))),
    "a command that the runner has switched off": ("not-handed-on", handing_on('echo "«::set-env name=A::¦»1"')),
    "a pattern in single brackets": ("condition-never-true", handing_on('if [ "$(date)" == *rc* ]; then ls; fi')),
    "a test with no spaces": ("condition-always-true", handing_on('if [ "$HOME"=="a" ]; then ls; fi')),
    "a misspelt start of a ref": ("condition-never-true", handing_on("ls ${GITHUB_REF#ref/tags/}")),
    "a dash for two hyphens": ("command-refused", handing_on("ls «\u2013¦--»all")),
    "a field that github lacks": ("reference-missing", runs(pushing("example.com/web:a${{ github.sh }}"))),
    "a text that is tested alone": (
        "condition-always-true",
        runs(
            "- if: env.SHIP\n  run: helm upgrade web repo/web",
            top="env:\n  SHIP: ${{ github.ref == 'refs/heads/main' }}\n",
        ),
    ),
    "a job that does not wait for an upload": ("artifact-missing", merging("digests-arm", "amd")),
    "an upload that a pattern just misses": ("artifact-missing", merging("digest-arm", "[amd, arm]")),
    "a branch's name as a tag": (
        "image-not-pushed",
        runs(pushing("example.com/web:${{ github.ref_name }}"), on="«push¦{push: {branches: [main]}}»"),
    ),
    "two images under one tag": (
        "image-not-pushed",
        runs(
            pushing("example.com/web:1", "\n    platforms: linux/amd64"),
            pushing("example.com/web:1«¦-arm»", "\n    platforms: linux/arm64"),
        ),
    ),
    "a push after an action that takes no password": (
        "image-not-pushed",
        runs("- uses: someone/lint@v1«¦\n  with: {password: a}»", pushing("me/web")),
    ),
    "a login of gh beside its token": (
        "command-refused",
        runs("- run: |\n    gh auth login\n    ls\n  env: {GH_TOKEN: '${{ github.token }}'}", SHIP),
    ),
    "zip on Windows": (
        "program-missing",
        on_runner("«windows¦ubuntu»-latest", runs("- run: zip a.zip Dockerfile", RELEASE, on=ON_TAGS)),
    ),
    "a go that is kept too old": (
        "toolchain-too-old",
        runs(
            "- uses: actions/setup-go@v6\n  with: {go-version: 1.24.x}",
            GORELEASER % "",
            on=ON_TAGS,
            **{"go.mod": "module a\ngo 1.25.1\n"},
        ),
    ),
    "GoReleaser on a branch": (
        "release-without-tag",
        runs(GORELEASER % "«¦--snapshot»", on="{push: {branches: [main]}}"),
    ),
    "a crate in C for musl": (
        "program-missing",
        runs(
            "- run: rustup target add x86_64-unknown-linux-musl",
            "- run: cargo build --target x86_64-unknown-linux-musl",
            SHIP,
            **{
                "Cargo.toml": '[package]\nname = "a"\n',
                "src/main.rs": "fn main() {}\n",
                "Cargo.lock": '[[package]]\nname = "ring"\n',
            },
        ),
    ),
    "a server that the runner does not know": (
        "command-refused",
        runs("- run: ssh «¦-o StrictHostKeyChecking=accept-new »${{ secrets.HOST }} uptime"),
    ),
    "a private key that all can read": (
        "command-refused",
        runs('- run: echo "${{ secrets.KEY }}" > key«¦; chmod 600 key»; ssh -i key -o StrictHostKeyChecking=no a ls'),
    ),
    "a secret that is read as a variable": (
        "name-unknown",
        runs("- run: ping ${{ secrets.HOST }}", "- run: ping ${{ vars.HOST }}", SHIP),
    ),
    "a misspelt secret": (
        "name-unknown",
        runs("- run: ping ${{ secrets.HOST }} ${{ secrets.HOST }} ${{ secrets.HSOT }}", SHIP),
    ),
    "an input that an action insists on": (
        "command-refused",
        runs("- uses: actions/setup-java@v4\n  with: {java-version: 21«¦, distribution: temurin»}", SHIP),
    ),
    "an upload from the root of what was built in a folder": (
        "file-missing",
        {f"web/{name}": text for name, text in VITE.items()}
        | {
            "web/src/main.ts": "",
            WORKFLOW: workflow(
                "- run: yamllint . && cd web && npm i && npm run build", "- run: aws s3 sync ./dist s3://a"
            ),
        },
    ),
    "a file that only a tag's run makes": (
        "file-missing",
        runs(
            "- run: echo 1 > stamp«\n  if: github.ref_type == 'tag'¦»",
            SHIP,
            Dockerfile=SERVER["Dockerfile"] + "COPY stamp .\n",
        ),
    ),
    "a program that comes through an artifact": (
        "not-executable",
        runs(
            "- uses: actions/download-artifact@v4",
            SHIP,
            Dockerfile='FROM scratch\nCOPY «¦--chmod=755 »out/web /web\nENTRYPOINT ["/web"]\n',
        ),
    ),
    "a misspelt action": ("name-unknown", runs("- uses: docker/setup-qemu-actions@v3", SHIP)),
    "a misspelt runner": ("name-unknown", on_runner("ubuntu-lastest", runs(SHIP))),
    "a variable of bash on Windows": (
        "wrong-shell",
        on_runner("windows-latest", runs("- run: echo a=1 >> $GITHUB_OUTPUT", RELEASE, on=ON_TAGS)),
    ),
    "a filter with the whole ref": ("never-started", runs(SHIP, on="{push: {branches: [refs/heads/main]}}")),
    "a filter as a regular expression": ("never-started", runs(SHIP, on="{push: {tags: ['«^v.¦v»*']}}")),
    "an empty text after &&": ("expression-misread", runs(PUSH.format("${{ vars.A && «''¦'-q'» || '--pull' }}"))),
    "a text that is compared with nothing": (
        "condition-always-true",
        runs(SHIP + "\n  if: vars.A == 'a' || «¦vars.A == »'b'"),
    ),
    "two lines in a variable": (
        "command-refused",
        runs('- run: echo "NOTES=$(«cat¦head -1» notes)" >> $GITHUB_ENV', SHIP, notes="one\ntwo\n"),
    ),
    "several tags as one word": (
        "command-refused",
        runs(TAGGED % '"«type=sha\\n¦»latest"', "- run: docker pull ${{ steps.meta.outputs.tags }}"),
    ),
    "a variable that is read in the step that hands it on": (
        "not-exported",
        runs("- run: |\n    echo V=1 >> $GITHUB_ENV\n«¦- run: |\n»    helm upgrade web repo/web --version=v$V"),
    ),
    "JSON that loses its quotes": ("command-refused", runs("""- run: echo «"¦'»{"a":1}«"¦'» > a.json""", SHIP)),
    "build arguments with a comma between them": (
        "build-arg-not-passed",
        runs(TAGGED % "latest" + '\n    build-args: "AA=1«,BB=2¦»"'),
    ),
    "several platforms that are loaded": (
        "command-refused",
        runs(
            "- uses: docker/setup-buildx-action@v3",
            TAGGED % "latest" + "\n    load: true\n    platforms: linux/amd64«,linux/arm64¦»",
        ),
    ),
    "an action's path outside the working directory": (
        "file-missing",
        runs(
            "- run: pipx run hatch build",
            "- uses: actions/upload-artifact@v4\n  with:\n    path: dist",
            top="defaults: {run: {working-directory: web}}\n",
            **{"web/a.py": ""},
        ),
    ),
    "an action that reads a file with no checkout": (
        "not-fetched",
        runs("- uses: peter-evans/dockerhub-description@v4", checkout="run: ls", **{"README.md": ""}),
    ),
    "a new file before GoReleaser": (
        "command-refused",
        runs("- run: echo a > notes.md", GORELEASER % "--clean", on=ON_TAGS, **{".gitignore": "«dist¦notes.md»\n"}),
    ),
    "a flag that GoReleaser has dropped": ("command-refused", runs(GORELEASER % "--rm-dist", on=ON_TAGS)),
    "a flag that npm keeps": (
        "command-refused",
        runs("- run: npm run build --mode prod", SHIP, **{"package.json": manifest("ls", {})}),
    ),
    "a token that npm is not told of": (
        "not-granted",
        runs(
            "- uses: actions/setup-node@v4«¦\n  with: {registry-url: 'https://example.com'}»",
            "- run: npm publish\n  env: {NODE_AUTH_TOKEN: '${{ secrets.NPM }}'}",
            **{"package.json": "{}"},
        ),
    ),
    "another Compose file than the one that is sent": (
        "file-missing",
        runs(
            "- run: scp compose.prod.yml host:/srv",
            "- run: ssh host docker compose -f /srv/compose.live.yml up -d",
            **{"compose.prod.yml": "services: {db: {image: redis}}\n"},
        ),
    ),
    "a branch that the other workflows do not have": (
        "never-started",
        runs(SHIP, on="{push: {branches: [master]}}", **{OTHER: runs(on="{push: {branches: [main]}}")[WORKFLOW]}),
    ),
    "a path filter with a dot": ("never-started", runs(SHIP, on="{push: {paths: [./server.js]}}")),
    "the end of a workflow that is not there": (
        "never-started",
        runs(SHIP, on="{workflow_run: {workflows: [«Test¦CI»]}}", **{OTHER: "name: CI\n" + workflow()}),
    ),
    "a release that starts nothing": (
        "never-started",
        runs(GH % "«github.token¦secrets.PAT»", **{OTHER: runs(SHIP, on="release")[WORKFLOW]}),
    ),
    "text outside the braces": ("condition-always-true", runs(SHIP + "\n  if: «${{ vars.A }}¦vars.A» == 'x'")),
    "a tag that is looked for in one commit": ("not-fetched", runs("- run: git describe --tags", SHIP)),
    "an input that is left empty": (
        "image-not-pushed",
        runs(
            "- run: docker build --push -t example.com/web:${{ inputs.tag }} .",
            on="{workflow_dispatch: {inputs: {tag: {required: «false¦true»}}}}",
        ),
    ),
    "a job whose need is skipped": (
        "condition-never-true",
        {
            WORKFLOW: f"on: {BOTH}\njobs:\n"
            + job("test", "run: ls", "if: github.event_name == 'pull_request'")
            + job(
                "deploy",
                "run: helm push a.tgz oci://a.io",
                "needs: test",
                "if: «¦always() && »github.event_name == 'push'",
            )
        },
    ),
    "a library that is not built first": (
        "file-missing",
        {f"web/{name}": text for name, text in VITE.items()}
        | {
            "package.json": '{"workspaces": ["web", "lib"]}',
            "web/package.json": manifest("vite build", {"vite": "6.4.1", "lib": "*"}),
            "web/src/main.ts": 'import { price } from "lib";\nprice();\n',
            "lib/package.json": json.dumps({"name": "lib", "main": "dist/index.js", "scripts": {"build": "tsup"}}),
            ".gitignore": "dist\n",
            WORKFLOW: workflow(
                "- run: npm install «¦&& npm run build -w lib »&& cd web && npm run build",
                "- run: aws s3 sync web/dist s3://a",
            ),
        },
    ),
    "GitLab rules that exclude each other": (
        "condition-never-true",
        SERVER
        | {
            ".gitlab-ci.yml": f"deploy:\n  script: [{SHIP[7:]}]\n  rules:\n"
            '    - if: $CI_COMMIT_BRANCH == "main" «&&¦||» $CI_COMMIT_TAG\n'
        },
    ),
}
HARMLESS = {
    "several names in one echo": handing_on('echo "A=1\n    B=2" >> $GITHUB_ENV'),
    "a variable for the command that prints": handing_on("TZ=UTC date +A=%s >> $GITHUB_ENV"),
    "a ref in the API's address": handing_on("curl https://example.com/git/ref/tags/v1"),
    "one of two lines in an output": runs(
        '- run: echo "a=$([ -n "$CI" ] && echo y || echo n)" >> $GITHUB_OUTPUT', SHIP
    ),
    "a push in another repository": runs(
        SHIP, "- run: git clone https://example.com/tap.git && cd tap && git push", top=READS, on=ON_TAGS
    ),
    "an apostrophe in a container's args": runs(SHIP, "- uses: some/chat@v1\n  with: {args: It's out}"),
    "a builder from a step that is gone": runs(
        "- id: build\n  run: echo version=1 >> $GITHUB_OUTPUT",
        TAGGED % "latest" + "\n    builder: ${{ steps.buildx.outputs.name }}",
    ),
    "a step for Linux in a job on Windows": on_runner(
        "windows-latest", runs("- if: runner.os == 'Linux'\n  run: export A=1", RELEASE, on=ON_TAGS)
    ),
    "a line end that echo does not make": runs('- run: echo "A=one\\ntwo" >> $GITHUB_ENV', SHIP),
    "a tag of two variables and a suffix": runs(
        "- run: docker build -t a.io/b:c-arm . && docker push $NAME:$TAG-arm", top="env: {NAME: a.io/b, TAG: c}\n"
    ),
    "the ref of a merged pull request": runs(
        "- run: docker build --push -t example.com/web:$GITHUB_REF_NAME .", on="{pull_request: {types: [closed]}}"
    ),
    "a push only from the default branch": runs(
        "- run: docker build --push -t example.com/web:$GITHUB_REF_NAME .\n"
        "  if: github.ref_name == github.event.repository.default_branch",
        on=BOTH,
    ),
    "a push that a setting decides": runs(
        LOGIN + "\n  if: github.event_name == 'push'",
        "- uses: docker/build-push-action@v6\n  with: {context: ., tags: ghcr.io/me/web, push: '${{ vars.PUSH }}'}",
        on=BOTH,
    ),
    "a field that is read only where it exists": runs(
        "- run: docker build --push -t example.com/web:${{ github.event.number }} .\n  if: github.event.pull_request",
        on=BOTH,
    ),
    "a tag that a script chooses by the event": runs(
        '- run: |\n    if [ "$GITHUB_EVENT_NAME" = push ]; then TAG=new; else TAG=${{ github.event.number }}; fi\n'
        "    docker build --push -t example.com/web:$TAG .",
        on=BOTH,
    ),
    "an output that only another trigger writes": runs(
        "- id: s\n  run: |\n    echo a=1 >> $GITHUB_OUTPUT\n"
        "    if [[ $GITHUB_REF == refs/tags/* ]]; then echo b=1 >> $GITHUB_OUTPUT; fi",
        PUSH.format("--label b=${{ steps.s.outputs.b }}"),
        on="{push: {branches: [main]}}",
    ),
    "a branch that the filter's pattern allows": runs(
        SHIP + "\n  if: github.ref == 'refs/heads/release/2'", on="{push: {branches: ['release/**']}}"
    ),
    "a step that is switched off": runs(SHIP, SHIP + "\n  if: false && github.ref == 'main'"),
    "the payload's boolean against a text": runs(SHIP + "\n  if: github.event.inputs.ship == 'true'", on=FLAG),
    "a release with another token": runs(GH % "secrets.PAT", top=READS),
    "a server's own files and variables": runs(
        "- run: ssh host 'cd $APP && . ./env && ./up.sh $TAG'", top="env: {TAG: v}\n"
    ),
}


def side(files, group):
    return {name: sides(text)[group - 1] for name, text in files.items()}


@pytest.mark.parametrize("name", [*BROKEN, *SUSPECT])
def test_it_is_reported_until_it_is_repaired(tmp_path, name):
    (rule, files), reported = (BROKEN[name], breaks) if name in BROKEN else (SUSPECT[name], suspects)
    project = commit(tmp_path, side(files, 1))
    assert {found for found, _, _ in reported(project)} == {rule}
    if side(files, 2) == files:
        assert pathway(project, "fix", "--unsafe", "--suspects").status == 0
    else:
        commit(project, side(files, 2))
    assert (breaks(project), suspects(project)) == (set(), set())


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_looks_broken_is_left_alone(tmp_path, name):
    project = commit(tmp_path, HARMLESS[name])
    assert (breaks(project), suspects(project)) == (set(), set())


def test_a_break_under_two_triggers_is_one_finding_that_names_them(tmp_path):
    files = runs(
        "- run: docker build --push -t example.com/web:${{ github.head_ref }} .", on="[release, pull_request, schedule]"
    )
    (found,) = audited(commit(tmp_path, files))["defects_found"]
    assert "on a release or a scheduled run, the image's name has an empty tag" in found


def test_a_capital_in_the_owner_is_proven_only_by_the_remote(tmp_path):
    project = commit(tmp_path, runs("- run: docker build --push -t example.com/${{ github.repository }} ."))
    found = {("image-not-pushed", WORKFLOW, "tag")}
    assert (breaks(project), suspects(project)) == (set(), set())
    commit(project, {"README.md": "git clone https://github.com/Shop/web\n"})
    assert (breaks(project), suspects(project)) == (set(), found)
    git(project, "remote", "add", "origin", "git@github.com:Shop/web.git")
    assert breaks(project) == found
    assert not breaks(commit(project, runs("- run: docker build --push -t example.com/${GITHUB_REPOSITORY,,} .")))


def test_a_branch_that_is_gone_is_a_suspect_only_where_nothing_else_starts_the_workflow(tmp_path):
    project = commit(tmp_path, runs(SHIP, on="{push: {branches: [old]}}"))
    git(project, "remote", "add", "origin", "git@github.com:shop/web.git")
    git(project, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(project, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    assert suspects(project) == {("never-started", WORKFLOW, "old")}
    assert not suspects(commit(project, runs(SHIP, on="{push: {branches: [old]}, workflow_dispatch: {}}")))


def test_a_tag_filter_is_held_against_the_projects_tags(tmp_path):
    project = commit(tmp_path, runs(SHIP, on=ON_TAGS))
    git(project, "tag", "1.2.0")
    assert suspects(project) == {("never-started", WORKFLOW, "v*")}
    assert pathway(project, "fix", "--unsafe", "--suspects").status == 0
    assert "tags: ['*']" in (project / WORKFLOW).read_text()


@pytest.mark.parametrize(("born", "is_suspect"), [("2024-05-01", True), ("2021-05-01", False)])
def test_a_new_step_may_lack_a_right_in_a_repository_whose_token_only_reads(tmp_path, monkeypatch, born, is_suspect):
    with monkeypatch.context() as then:
        then.setenv("GIT_COMMITTER_DATE", f"{born}T12:00:00")
        project = commit(tmp_path, SERVER)
    assert bool(suspects(commit(project, runs(GH % "github.token")))) is is_suspect


def test_secrets_that_are_not_inherited_are_one_finding_with_a_fix(tmp_path):
    login = "- uses: docker/login-action@v3\n  with: {username: '${{ secrets.USER }}', password: '${{ secrets.PASS }}'}"
    called = runs(login, SHIP, on="workflow_call")[WORKFLOW]
    project = commit(tmp_path, SERVER | {WORKFLOW: CALLER, ".github/workflows/build.yml": called})
    assert len(audited(project)["defects_found"]) == 1
    assert pathway(project, "fix", "--unsafe").status == 0
    assert (project / WORKFLOW).read_text() == CALLER + "    secrets: inherit\n"


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("true == 'true'", "false"),
        ("'A' == 'a' && 0x10 == ' 16 '", "true"),
        ("!'false'", "false"),
        ("null || format('{{{0}}}', 1.50)", "{1.5}"),
        ("join(fromJSON('[{\"a\": 1}, {\"a\": 2}, {}]').*.a, '+')", "1+2"),
        ("case(1 > 2, 'a', contains('abc', 'B'), 'b', 'c')", "b"),
    ],
)
def test_an_expression_has_githubs_types(text, result):
    assert evaluation.as_value(evaluation.evaluate(expression.parse(text), lambda _: None, "x")).text == result


def test_what_is_told_of_a_text_with_a_hole_holds_for_any_filling():
    chance = random.Random(7)

    def word():
        return "".join(chance.choices("ab/[", k=chance.randrange(4)))

    for _ in range(3000):
        start, filling, end, other = word(), word(), word(), word() + word()
        assert holes.equals(start + hole("x") + end, other) in (None, start + filling + end == other)
        assert holes.starts_with(start + hole("x") + end, other) in (None, (start + filling + end).startswith(other))


def test_no_jumble_of_tokens_breaks_an_evaluator():
    chance = random.Random(7)
    tokens = ["(", ")", "[", "]", ".", "*", ",", "!", "==", "=~", "<", "&&", "||", "'a'", "/a/", "1", "a", "$A", "null"]
    tokens += [f"{name}(" for name in expression.FUNCTIONS]
    for _ in range(20_000):
        text = " ".join(chance.choices(tokens, k=chance.randrange(1, 7)))
        assert evaluation.is_true(evaluation.evaluate(expression.parse(text), lambda _: [1.0], "x")) in (
            True,
            False,
            None,
        )
        assert gitlab_rules.holds(text, hole) in (True, False, None)


@pytest.mark.parametrize(
    "step", ["- run: docker build --push -t example.com/%s .", pushing("example.io/%s")], ids=["script", "action"]
)
def test_a_capital_from_the_repository_is_repaired(tmp_path, step):
    project = commit(tmp_path, runs(step % "${{ github.repository }}"))
    git(project, "remote", "add", "origin", "https://github.com/Acme/web.git")
    assert breaks(project)
    assert pathway(project, "fix", "--unsafe").status == 0
    assert not breaks(project)


@pytest.mark.parametrize(("name", "expected"), [("", {"image-not-pushed"}), ("ghcr.io/", set())])
def test_an_image_that_is_named_as_the_repository_goes_to_docker_hub(tmp_path, name, expected):
    files = runs(LOGIN, f"- run: docker build --push -t {name}${{{{ github.repository }}}}:1 .")
    assert {rule for rule, _, _ in breaks(commit(tmp_path, files))} == expected


@pytest.mark.parametrize(("axis", "expected"), [("", {"never-started"}), ("part: [a, b], ", set())])
def test_an_include_that_the_next_one_overwrites_is_a_suspect(tmp_path, axis, expected):
    strategy = (
        f"    strategy: {{matrix: {{{axis}os: [x, y], include: [{{part: a, n: 1}}, {{part: b, n: 2}}]}}}}\n    steps:"
    )
    files = runs(SHIP)
    files[WORKFLOW] = files[WORKFLOW].replace("    steps:", strategy)
    assert {rule for rule, _, _ in suspects(commit(tmp_path, files))} == expected


@pytest.mark.parametrize(("step", "expected"), [("meta", {"image-not-pushed"}), ("debug", set())])
def test_two_images_that_take_one_steps_tags_overwrite_each_other(tmp_path, step, expected):
    first = TAGGED % "type=sha"
    second = (TAGGED % "type=sha,suffix=-debug").replace("id: meta", "id: debug").replace("steps.meta", f"steps.{step}")
    files = runs(first, second + "\n    file: debug.Dockerfile", **{"debug.Dockerfile": "FROM nginx:1.27\n"})
    assert {rule for rule, _, _ in suspects(commit(tmp_path, files))} == expected


@pytest.mark.parametrize(("suffix", "expected"), [("-a", {"image-not-pushed"}), ("-b", set())])
def test_each_use_of_a_composite_action_has_tags_of_its_own(tmp_path, suffix, expected):
    action = """\
inputs: {file: {}, suffix: {}}
runs:
  using: composite
  steps:
    - uses: docker/metadata-action@v5
      id: meta
      with: {images: example.com/web, flavor: "suffix=${{ inputs.suffix }}"}
    - uses: docker/build-push-action@v6
      with: {context: ., file: "${{ inputs.file }}", push: true, tags: "${{ steps.meta.outputs.tags }}"}
"""
    use = "- uses: ./.github/actions/image\n  with: {file: %s, suffix: %s}"
    files = {".github/actions/image/action.yml": action, "debug.Dockerfile": "FROM nginx:1.27\n"}
    files = runs(use % ("Dockerfile", "-a"), use % ("debug.Dockerfile", suffix), **files)
    assert {rule for rule, _, _ in suspects(commit(tmp_path, files))} == expected
