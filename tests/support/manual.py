"""Reading the manual's pages, and following one as its reader would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path


def blocks(page):
    """Each fenced block: its language, the rest of its first line, and its text."""
    return re.findall(r"^```(\w*) ?(.*)\n((?s:.*?))^```$", page.read_text("utf-8"), re.MULTILINE)


def patch(path, diff):
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-")
    text = path.read_text("utf-8")
    assert text.count(before) == 1, before
    path.write_text(text.replace(before, after), "utf-8")


def shows(shown, output):
    """Whether the output has these whole lines, in this order. `...` stands for any lines, or part of one."""
    printed = iter(output.splitlines())
    patterns = (
        ".*".join(map(re.escape, line.split("..."))) for line in shown.splitlines() if line.strip(" .")
    )
    return all(any(re.fullmatch(pattern, line) for line in printed) for pattern in patterns)


def exit_code(shown):
    """The exit code that goes with the output that a page shows."""
    if re.search(r"Waiting for approval| waiting: ", shown):
        return 3
    return 1 if re.search(r"error\[|\d failed| held: ", shown) else 0


class Reader:
    """Applies a page's `diff FILE` blocks, saves `yaml FILE` and `json FILE`, and runs `console`.

    `addresses` has the URL to use for each port of localhost. PLAN_ID stands for the last one printed.
    """

    def __init__(self, ws, addresses=None):
        self.ws, self.addresses = ws, addresses or {}
        self.plan_id = self.assignments = ""
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "*",
            "XDG_CACHE_HOME": str(ws.root.parent / "cache"),
            "GIT_CONFIG_GLOBAL": str(
                ws.write("../gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n")
            ),
        }

    def follow(self, page, part=slice(None)):
        for language, file, written in blocks(page)[part]:
            text = re.sub(r"http://localhost:(\d+)", lambda address: self.addresses[address[1]], written)
            if language == "diff":
                patch(self.ws.root / file, text)
            elif language in ("yaml", "json") and file:
                self.ws.write(file, text)
            elif language == "console":
                for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$\n].*\n|\n)*)", text):
                    code, output = self.run(command.replace("PLAN_ID", self.plan_id))
                    self.plan_id = next(
                        iter(re.findall(r"(?m)^(?:Plan id: )?([0-9a-f]{32})\b", output)), self.plan_id
                    )
                    assert code == exit_code(shown), f"{command}\n{output}"
                    assert shows(shown.replace("PLAN_ID", self.plan_id), output), f"{command}\n{output}"

    def run(self, command):
        """A command's exit code and output. agentcfg runs in this process unless it needs a shell."""
        program, *words = shlex.split(command)
        if program == "cd":
            self.ws.root = (self.ws.root / words[0]).resolve()
        elif "=" in program:
            self.assignments += f"{command}\n"
        elif program == "export":
            name, _, value = words[0].partition("=")
            self.env[name] = value.replace("$PWD", str(self.ws.root))
        elif program == "agentcfg" and not re.search(r"[$|>]", command):
            result = self.ws.run(*words, env=self.env)
            return result.code, result.text
        else:
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", self.assignments + command],
                cwd=self.ws.root,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
            return done.returncode, done.stdout + done.stderr
        return 0, ""
