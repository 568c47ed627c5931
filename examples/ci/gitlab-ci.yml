# Copy to .gitlab-ci.yml, and add a nightly pipeline schedule for the default branch.
#
# Variables to set for the project:
#   GITLAB_TOKEN     a project access token with the api scope, which writes the note
#   STORE_URL        scoped to prod and protected; and scoped to prod-plan, one that can only read
#   OPENAI_API_KEY   and your other secrets, scoped to prod and protected

variables:
  # Replace with your copy of agentcfg, pinned to a commit.
  AGENTCFG_SOURCE: git+https://YOUR-GIT-HOST/YOUR-ORG/agentcfg.git@main
  # The environment to deploy. `validate` and `diff` check every environment even so.
  AGENTCFG_ENV: prod

stages: [validate, plan, apply]

default:
  image: python:3.12
  before_script:
    - pip install --quiet "agentcfg[postgres] @ $AGENTCFG_SOURCE"

validate:
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - agentcfg validate --strict --format junit > agentcfg.xml || true
    - agentcfg validate --strict
  artifacts:
    when: always
    reports:
      junit: agentcfg.xml

# The behaviour tests, on the mock engine. A project without any fails here.
test:
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - agentcfg test --env "$AGENTCFG_ENV" --format junit > tests.xml
  artifacts:
    when: always
    reports:
      junit: tests.xml

# For every merge request. A fork has no GITLAB_TOKEN, so its report is in the job's log and artifact.
diff:
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  before_script:
    - pip install --quiet "agentcfg[postgres] @ $AGENTCFG_SOURCE"
    - apt-get update -qq && apt-get install -y -qq jq
  artifacts:
    when: always
    expose_as: agentcfg diff
    paths: [diff.md]
  script:
    - |
      set -o pipefail
      # The first is set only when the pipeline runs on the merged result.
      base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      git merge-base "$base" HEAD > /dev/null 2>&1 || git fetch --quiet --unshallow origin "$CI_COMMIT_SHA" || true
      status=0
      env -u GITLAB_TOKEN agentcfg diff --base "$base" --format markdown > diff.md || status=$?
      # A failure replaces the last good report too.
      [ -s diff.md ] || echo "The diff failed: $CI_JOB_URL" > diff.md
      cat diff.md
      [ -n "${GITLAB_TOKEN:-}" ] || exit "$status"
      marker="<!-- agentcfg job: $CI_JOB_NAME -->"
      printf '\n%s' "$marker" >> diff.md

      api() { curl --fail --silent --show-error --header "PRIVATE-TOKEN: $GITLAB_TOKEN" "$@"; }
      notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      me=$(api "$CI_API_V4_URL/user" | jq .id)
      note=$(api "$notes?per_page=100&sort=asc" | jq --arg marker "$marker" --argjson me "$me" \
        'first(.[] | select(.author.id == $me and (.body | endswith($marker)))).id')
      if [ -n "$note" ]; then
        api --request PUT --data-urlencode body@diff.md "$notes/$note" > /dev/null
      else
        api --data-urlencode body@diff.md "$notes" > /dev/null
      fi
      exit "$status"

# Optional. The job's log shows what only a store can tell, such as drift and missing references.
plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  interruptible: true
  environment:
    name: $AGENTCFG_ENV-plan
    action: verify
  script:
    - env -u GITLAB_TOKEN agentcfg plan --env "$AGENTCFG_ENV" --no-secrets

apply:
  stage: apply
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: agents-$AGENTCFG_ENV
  environment:
    name: $AGENTCFG_ENV
  script:
    # exec, so that a signal to the job's shell reaches agentcfg, which then undoes the apply.
    # It also keeps the exit code: without exec or `|| exit $?`, runners before 19.1 turn a 3 into 1.
    - exec agentcfg apply --env "$AGENTCFG_ENV" --yes
  # 3 means that the plan waits for approval. Once someone has answered, retry the job of the newest commit.
  allow_failure:
    exit_codes: [3]

drift:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  environment:
    name: $AGENTCFG_ENV
    action: verify
  script:
    - agentcfg plan --env "$AGENTCFG_ENV" --detailed-exitcode || exit $?

# Fails when an MCP server's tools differ from agentcfg.lock. It starts the services' programs, so it never runs for a
# merge request. Scope the secrets of your MCP services to prod-tools too, and use an image that has their programs.
tools:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  environment:
    name: $AGENTCFG_ENV-tools
    action: verify
  before_script:
    - pip install --quiet "agentcfg[mcp] @ $AGENTCFG_SOURCE"
  script:
    - unset GITLAB_TOKEN
    - agentcfg lock --check --yes --env "$AGENTCFG_ENV"
