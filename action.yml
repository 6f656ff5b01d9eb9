name: pathway audit
description: Fail a pull request that stops a value or a file from reaching production.
branding:
  icon: git-commit
  color: green
inputs:
  path:
    description: The project's root.
    default: .
  base:
    description: Fail only on breaks that this commit does not have. Empty fails on every break.
    default: ${{ github.event.pull_request.base.sha }}
  strict:
    description: Fail on notes and unverified entries too.
    default: "false"
  fail-on:
    description: The least that fails the check, broken or suspect.
    default: broken
  verify:
    description: Also build and start the services that the change touches. This runs the pull request's code.
    default: "false"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PROJECT: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        STRICT: ${{ inputs.strict }}
        FAIL_ON: ${{ inputs.fail-on }}
        VERIFY: ${{ inputs.verify }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/pathway"
        python="$RUNNER_TEMP/pathway/bin/python"
        if [ "${RUNNER_OS:-}" = Windows ]; then python="$RUNNER_TEMP/pathway/Scripts/python.exe"; fi
        "$python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
        flags=(--format github)
        if [ -n "$BASE" ]; then flags+=("--base=$BASE"); fi
        if [ "$STRICT" = true ]; then flags+=(--strict); fi
        gate=("${flags[@]}")
        if [ "${FAIL_ON:-broken}" != broken ]; then gate+=("--fail-on=$FAIL_ON"); fi
        status=0
        "$python" -I -X utf8 -m pathway audit "${gate[@]}" --no-record -- "$PROJECT" || status=$?
        if [ "${VERIFY:-}" = true ]; then
          "$python" -I -X utf8 -m pathway verify "${flags[@]}" "-C$PROJECT" || status=$?
        fi
        exit "$status"
