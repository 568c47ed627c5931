name: agentcfg
description: Validate, test, plan and apply AI agent definitions, and show what a pull request changes.
branding:
  icon: shield
  color: blue

inputs:
  command:
    description: validate, diff, test, plan, apply, drift or lock.
    required: true
  environment:
    description: The agentcfg environment. Without it, validate, diff and lock take them all.
    default: ""
  working-directory:
    description: The project's folder.
    default: .
  args:
    description: More arguments for agentcfg, such as --strict or --fail-on-risk. Quotes group words; nothing is expanded.
    default: ""
  base:
    description: For diff. A revision that the checkout has. Without it, the pull request's base is fetched.
    default: ""
  no-secrets:
    description: For plan. Compare secrets only by their names, so that the job needs none.
    default: "true"
  comment:
    description: For diff and plan. Keep one comment on the pull request up to date.
    default: "true"
  fail-when-waiting:
    description: For apply. Fail the step while the plan waits for approval.
    default: "true"
  allow-older-commit:
    description: For apply. Apply a commit that lacks the last one applied, and takes back some of its changes.
    default: "false"
  sarif-file:
    description: For validate. Also write the findings to this SARIF file.
    default: ""
  github-token:
    description: The token that fetches the base and writes the comment. That needs write access to pull requests.
    default: ${{ github.token }}

outputs:
  result:
    description: valid, passed, unchanged, changes, applied, waiting, drift or failed.
    value: ${{ steps.run.outputs.result }}
  exit-code:
    description: The exit code of agentcfg.
    value: ${{ steps.run.outputs.exit-code }}
  report:
    description: The path of a Markdown file with the plan, or with what the command printed.
    value: ${{ steps.run.outputs.report }}

# Inputs reach the scripts through env alone. Written into a script, a branch name could run as code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install agentcfg
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_COMMAND: ${{ inputs.command }}
      # -I keeps a pip.py or venv.py in the repository under review from being run.
      run: |
        . "$GITHUB_ACTION_PATH/action/python.sh"
        install() {
          "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
            --constraint "$GITHUB_ACTION_PATH/constraints.txt" "${GITHUB_ACTION_PATH}[$1]"
        }
        if [ ! -x "$venv/bin/agentcfg" ]; then
          "$PYTHON" -I -m venv "$venv"
          install postgres
        fi
        if [ "$INPUT_COMMAND" = lock ] && ! "$venv/bin/python" -I -c "import mcp" 2> /dev/null; then
          install mcp
        fi

    # This step and the last are apart, so that the token is never in an environment that a project file can read.
    - id: base
      name: Fetch the base
      if: ${{ inputs.command == 'diff' && inputs.base == '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        . "$GITHUB_ACTION_PATH/action/python.sh"
        "$venv/bin/python" -I "$GITHUB_ACTION_PATH/action/base.py"

    - id: run
      name: Run agentcfg
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PULL_REQUEST_BASE: ${{ steps.base.outputs.base }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_NO_SECRETS: ${{ inputs.no-secrets }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_FAIL_WHEN_WAITING: ${{ inputs.fail-when-waiting }}
        INPUT_ALLOW_OLDER_COMMIT: ${{ inputs.allow-older-commit }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      # exec, because a runner that cancels the job signals only this shell's process.
      run: |
        . "$GITHUB_ACTION_PATH/action/python.sh"
        exec "$venv/bin/python" -I "$GITHUB_ACTION_PATH/action/run.py"

    - name: Comment on the pull request
      if: ${{ !cancelled() && steps.run.outputs.comment == 'true' }}
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        REPORT: ${{ steps.run.outputs.report }}
      run: |
        . "$GITHUB_ACTION_PATH/action/python.sh"
        "$venv/bin/python" -I "$GITHUB_ACTION_PATH/action/comment.py"
