"""The action's step before `diff`: names the pull request's base, and fetches what the checkout lacks."""

import base64
import json
import os
import subprocess
from pathlib import Path

DEPTHS = (2, 100, 2**31 - 1)
"""The last is git's number for all history."""


def git(*arguments: str) -> str:
    """What git prints, or nothing if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", errors="replace")
    return "" if done.returncode else done.stdout.strip()


def pull_request_base() -> str:
    """The commit that the checkout was merged onto, since the event's own base may be an older one."""
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
    if not (request := event.get("pull_request")):
        return ""
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0]  # a shallow log hides the parents
    parents = [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]
    return str(parents[0] if parents[1:] == [request["head"]["sha"]] else request["base"]["sha"])


def use_token(token: str) -> None:
    """Give it to git for this process alone. The empty value drops a header that the checkout has kept."""
    key = f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader"
    credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for number, value in enumerate(("", f"Authorization: Basic {credentials}"), count):
        os.environ.update({f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value})
    os.environ["GIT_CONFIG_COUNT"] = str(count + 2)


def main() -> None:
    """If a fetch fails, `diff` says what is missing."""
    base = pull_request_base()
    if token := os.environ["INPUT_GITHUB_TOKEN"].strip():
        use_token(token)
    shallow = git("rev-parse", "--is-shallow-repository") == "true"
    for depth in [[f"--depth={depth}"] for depth in DEPTHS] if shallow else [[]]:
        if base and not git("merge-base", base, "HEAD"):
            git("fetch", "--no-tags", *depth, "origin", base, git("rev-parse", "HEAD"))
    if Path(git("rev-parse", "--git-common-dir"), "lfs/objects").is_dir():  # checked out with `lfs: true`
        git("lfs", "fetch", "origin", git("merge-base", base, "HEAD") or "HEAD")
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.write(f"base={base}\n")


if __name__ == "__main__":
    main()
