"""Making repositories with the real git."""

import subprocess

_SETTINGS = (
    "user.name=t",
    "user.email=t@example.com",
    "protocol.file.allow=always",
    "maintenance.auto=false",
)


def git(root, *words):
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *map(str, words)]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout.strip()


def commit(root, *paths):
    """Commit these paths, or everything, and return the commit's id. The first call makes the repository."""
    if not (root / ".git/HEAD").exists() and not (root / ".git").is_file():
        git(root, "init", "--initial-branch=main")
    git(root, "add", "-A", *paths)
    git(root, "commit", "--allow-empty", "-m", "A step")
    return git(root, "rev-parse", "HEAD")
