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
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/pathway"
        "$RUNNER_TEMP/pathway/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        flags=(--format github --no-record)
        if [ -n "$BASE" ]; then flags+=("--base=$BASE"); fi
        if [ "$STRICT" = true ]; then flags+=(--strict); fi
        "$RUNNER_TEMP/pathway/bin/pathway" audit "${flags[@]}" -- "$PROJECT"
