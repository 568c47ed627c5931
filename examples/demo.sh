#!/bin/sh
# A tour of the example project, in a scratch copy. `make demo` runs it with agentcfg on the PATH.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$(dirname "$0")/support-platform" "$scratch/project"
cd "$scratch/project"
rm -rf .agentcfg

# The copy is a repository of its own, which none of the user's git settings reach.
unset $(git rev-parse --local-env-vars)
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init --quiet
git config user.name alice
git config user.email alice@example.com
echo .agentcfg/ >.gitignore
git add .
git commit --quiet --message "Define the agents"

say() {
  printf '\n# %s\n' "$*"
}

run() {
  printf '$ agentcfg %s\n' "$*"
  agentcfg "$@" 2>&1
}

# Shows only the last line of a command's output, unless it fails.
run_briefly() {
  printf '$ agentcfg %s | tail -n 1\n' "$*"
  agentcfg "$@" >../output 2>&1 || { cat ../output; exit 1; }
  tail -n 1 ../output
}

echo "# Check the example project, and apply it to a local SQLite store."
run validate --env dev
run_briefly apply --env dev --yes --as alice

say "Bob upgrades the ticket server, and locks its tools. What does that change?"
git show HEAD:services/tickets.yaml | sed 's|tickets\]|tickets, --upgraded]|' >services/tickets.yaml
run lock tickets --yes
run diff --base HEAD --env dev

say "He applies it all the same. Who can now delete a ticket, and since when?"
run_briefly apply --env dev --yes --as bob
run access --env dev --tool tickets/delete_ticket --from store

say "Alice takes his apply back."
run_briefly rollback --env dev --yes --as alice
