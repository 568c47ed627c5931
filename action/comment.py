"""The action's last step: keeps one comment on the pull request in step with the diff or plan."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import httpx2

from agentcfg.diagnostics import Diagnostic, Severity
from agentcfg.net import ProxySettingError, http_client
from agentcfg.render.github import diagnostics_github

PAGE = 100


def pull_request() -> int | None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))
    number: int | None = event.get("pull_request", {}).get("number")
    return number


def step_marker() -> str:
    """Not the plan's own marker: a failed plan has none, and two steps' plans may have the same."""
    folder = os.path.normpath(os.environ["INPUT_WORKING_DIRECTORY"])
    where = folder, os.environ["INPUT_ENVIRONMENT"], os.environ["INPUT_ARGS"].split()
    name = "action diff" if os.environ["INPUT_COMMAND"].strip() == "diff" else "action"
    return f"<!-- agentcfg {name}: {hashlib.sha256(repr(where).encode()).hexdigest()[:16]} -->"


def is_rate_limited(response: httpx2.Response) -> bool:
    """GitHub answers 403 both for a rate limit and for missing rights."""
    headers = response.headers
    limited = headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers
    return response.status_code in (403, 429) and (limited or "rate limit" in response.text.lower())


def own_comments(api: httpx2.Client, url: str) -> Iterator[dict[str, Any]]:
    """Anyone can post a marker, and could then edit the plan in their comment."""
    me = api.get("/user")  # The token of a workflow or an app has no user.
    if is_rate_limited(me):
        me.raise_for_status()
    login = me.json()["login"] if me.is_success else None
    for page in count(1):
        comments = api.get(url, params={"per_page": PAGE, "page": page}).raise_for_status().json()
        for comment in comments:
            author = comment.get("user") or {}
            if author.get("login") == login if login else author.get("type") == "Bot":
                yield comment
        if len(comments) < PAGE:
            return


def put_comment(api: httpx2.Client, number: int, report: str) -> None:
    issues = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    marker = step_marker()
    body = {"body": f"{report}\n{marker}"}
    for comment in own_comments(api, f"{issues}/{number}/comments"):
        if comment["body"].strip().endswith(marker):
            api.patch(f"{issues}/comments/{comment['id']}", json=body).raise_for_status()
            return
    api.post(f"{issues}/{number}/comments", json=body).raise_for_status()


def complain(severity: Severity, cause: str, hint: str) -> int:
    message = f"the report is in the job's summary, but not on the pull request: {cause}"
    print(diagnostics_github([Diagnostic("agentcfg", severity, message, hint)]), end="")
    return int(severity == "error")


def main() -> int:
    number = pull_request()
    if number is None:
        return 0
    token = os.environ["INPUT_GITHUB_TOKEN"].strip()
    if not token:
        return complain("error", "the input github-token is empty", "leave it out, or set comment to false")
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    url = os.environ["GITHUB_API_URL"]
    try:
        with http_client(httpx2.Client, url, base_url=url, headers=headers, timeout=30) as api:
            put_comment(api, number, Path(os.environ["REPORT"]).read_text(encoding="utf-8"))
    except httpx2.HTTPStatusError as error:
        cause = f"GitHub answered {error.response.status_code}"
        if is_rate_limited(error.response):
            cause += ", for a rate limit"
        elif error.response.status_code in (403, 404):
            hint = "the job needs `pull-requests: write`, which a pull request from a fork never has"
            return complain("warning", cause, hint)
        return complain("error", cause, "run the job again; a comment that is there may be out of date")
    except ProxySettingError as error:
        return complain("error", str(error), error.hint)
    except httpx2.HTTPError:
        return complain("error", "GitHub did not answer", "run the job again")
    return 0


if __name__ == "__main__":
    sys.exit(main())
