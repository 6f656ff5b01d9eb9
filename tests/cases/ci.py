"""A workflow's own wiring."""

from tests.cases.parts import ACTION, CALLED, CALLER, FIX, GITLAB, OUTPUTS, PUBLISH, PUSHED, TWO_JOBS, URL, Break
from tests.projects import PUSH, SERVER, SHIPPED, VITE, WORKFLOW, workflow

BROKEN = {
    "nothing in CI": Break(
        files=VITE | {WORKFLOW: workflow("- run: npm run build", PUBLISH)},
        rule="ci-variable-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "shell syntax in an input": Break(
        files=SHIPPED | {WORKFLOW: workflow(f"{ACTION}    build-args: {URL}=$A", top="env: {A: x}\n")},
        rule="shell-syntax-not-expanded",
        at=WORKFLOW,
        repair=FIX,
    ),
    "undeclared output": Break(
        files={WORKFLOW: TWO_JOBS % ("", "v1")},
        rule="output-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "secret in an output": Break(
        files={WORKFLOW: TWO_JOBS % (OUTPUTS, "${{ secrets.R }}/v1")},
        rule="output-holds-secret",
        at=WORKFLOW,
        repair={WORKFLOW: TWO_JOBS % (OUTPUTS, "v1")},
    ),
    "reusable workflow": Break(
        files=SHIPPED | {WORKFLOW: CALLER, ".github/workflows/build.yml": CALLED},
        rule="secret-not-passed",
        at=WORKFLOW,
        repair={WORKFLOW: CALLER + "    secrets: inherit\n"},
    ),
    "GitLab artifact": Break(
        files=VITE | {"Dockerfile": "FROM nginx\nCOPY dist /srv\n", ".gitlab-ci.yml": GITLAB % ""},
        rule="artifact-missing",
        at=".gitlab-ci.yml",
        repair={".gitlab-ci.yml": GITLAB % "  artifacts: {paths: [dist]}\n"},
    ),
    "a step id that does not exist": Break(
        files=SERVER
        | {
            WORKFLOW: workflow(
                "- id: pick\n  run: echo tag=1 >> $GITHUB_OUTPUT",
                "- run: release ${{ steps.picked.outputs.tag }}",
                PUSH.format(""),
            )
        },
        rule="reference-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "an output that the action does not give": Break(
        files=SERVER
        | {
            WORKFLOW: workflow(
                "- id: meta\n  uses: docker/metadata-action@v5",
                "- run: release ${{ steps.meta.outputs.tag }}",
                PUSH.format(""),
            )
        },
        rule="output-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "an env name that nothing sets": Break(
        files=SERVER
        | {
            WORKFLOW: workflow(
                "- run: docker login ${{ env.REGISTRY_URL }}", PUSH.format(""), top="env: {REGISTRY_URI: x}\n"
            )
        },
        rule="reference-missing",
        at=WORKFLOW,
        repair=FIX,
    ),
    "an input that is not declared": Break(
        files=SERVER | {WORKFLOW: workflow("- run: curl a.example/${{ inputs.version }}", PUSH.format(""))},
        rule="reference-missing",
        at=WORKFLOW,
        repair={WORKFLOW: workflow("- run: curl a.example/${{ inputs.version || 'next' }}", PUSH.format(""))},
        is_suspect=True,
    ),
    "an expression with no dollar sign": Break(
        files=SERVER | {WORKFLOW: workflow("- run: release --to {{ vars.STAGE }}", PUSH.format(""))},
        rule="expression-not-evaluated",
        at=WORKFLOW,
        repair=FIX,
    ),
    "a misspelt input of an action": Break(
        files=SERVER | {WORKFLOW: workflow(ACTION + "    context: .\n    build_args: A=1")},
        rule="input-unknown",
        at=WORKFLOW,
        repair=FIX,
    ),
    "a condition on a value that is never written": Break(
        files=SERVER
        | {
            WORKFLOW: workflow(
                "- id: d\n  run: if diff a b; then echo new=0 >> $GITHUB_OUTPUT; else echo new=1 >> $GITHUB_OUTPUT; fi",
                PUSH.format("") + "\n  if: steps.d.outputs.new == 'true'",
            )
        },
        rule="condition-never-true",
        at=WORKFLOW,
        repair=FIX,
    ),
    "a condition on a ref with no prefix": Break(
        files=SERVER | {WORKFLOW: workflow(PUSH.format("") + "\n  if: github.ref == 'main'")},
        rule="condition-never-true",
        at=WORKFLOW,
        repair=PUSHED,
    ),
    "a condition on an event that never comes": Break(
        files=SERVER | {WORKFLOW: workflow(PUSH.format("") + "\n  if: github.event_name == 'release'")},
        rule="condition-never-true",
        at=WORKFLOW,
        repair=PUSHED,
    ),
    "a secret for a login that is not handed on": Break(
        files=SERVER
        | {
            WORKFLOW: CALLER,
            ".github/workflows/build.yml": workflow(
                "- uses: docker/login-action@v3\n  with: {password: '${{ secrets.PASS }}'}", PUSH.format("")
            ).replace("on: push", "on: workflow_call"),
        },
        rule="secret-not-passed",
        at=WORKFLOW,
        repair={WORKFLOW: CALLER + "    secrets: inherit\n"},
    ),
}
