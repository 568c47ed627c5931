"""Lets two earlier releases write the stores that `old_stores.py` opens.

    python -m tests.support.make_old_stores FORMAT_1_PROGRAM FORMAT_2_PROGRAM FOLDER [STORY...]

Each program is the `agentcfg` of a virtual environment with the `postgres` extra: that of commit e974d98,
and that of 38e2701. It needs git, ssh-keygen and PostgreSQL's server. Every run has other times and ids.
What is in tests/data stands for stores in use, so add a story there but never replace one.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.every_kind import every_kind
from tests.support.gateway_double import GatewayDouble
from tests.support.git import commit
from tests.support.old_stores import LITERAL, SECRETS, by_key, gateway_state
from tests.support.postgres import Postgres, _programs

FOREVER = "876000h"
POLICY = {
    "kind": "Policy",
    "id": "described",
    "message": "Describe it.",
    "require": {"required": ["description"]},
}
HOTFIX = """
import json, sys
from agentcfg import Manager
with Manager(sys.argv[1]) as manager:
    agent = json.loads(sys.argv[2])
    manager.update(agent["id"], agent) if sys.argv[3] == "update" else manager.create(agent)
"""


class Story:
    """Two projects, `shop` and `desk`, in one repository and with one store."""

    def __init__(self, root, programs, database, gateway, key):
        self.root, self.programs, self.database, self.gateway = root, programs, database, gateway
        self.key = key
        """The approver's private key, which is not kept."""
        self.format = 1
        self.sources = {"shop": {}, "desk": {}}
        self.settings = {"shop": {}, "desk": {}}
        self.entries, self._objects = [], {}
        store = gateway.url if gateway else database
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), **SECRETS}
        self.env |= {"SHOP_STORE": store, "SHOP_LEDGER": database}

    def define(self, *documents, project="shop"):
        for document in documents:
            name = document.get("id") or document.get("upstream_model") or document["kind"]
            self.sources[project][document.get("kind", "Agent"), name] = document

    def edit(self, name, project="shop", /, **fields):
        self.sources[project]["Agent", name] |= fields

    def drop(self, name, kind="Agent"):
        del self.sources["shop"][kind, name]

    def configure(self, *projects, **settings):
        for project in projects:
            self.settings[project] |= settings

    def write(self):
        """Write the project files and the sources, and commit them."""
        for project, documents in self.sources.items():
            if documents:
                (self.root / project).mkdir(exist_ok=True)
                settings = {
                    "name": project,
                    "sources": ["objects.yaml"],
                    "store": "${SHOP_STORE}",
                    "prune": True,
                }
                settings |= {"ledger": "${SHOP_LEDGER}"} if self.gateway else {}
                lines = [f"{k}: {json.dumps(v)}\n" for k, v in (settings | self.settings[project]).items()]
                (self.root / project / "agentcfg.yaml").write_text("".join(lines))
                text = "---\n".join(f"{json.dumps(document)}\n" for document in documents.values())
                (self.root / project / "objects.yaml").write_text(text)
                if self.gateway:
                    self.gateway.provide(*documents.values())
        commit(self.root, "*.yaml")

    def start(self, *words, project="shop"):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [self.programs[self.format], *words, "--format", "json"]
        return subprocess.Popen(command, cwd=self.root / project, env=self.env, text=True, **pipes)

    def run(self, *words, project="shop", code=0):
        process = self.start(*words, project=project)
        out, err = process.communicate()
        assert process.returncode == code, f"{words}: exit {process.returncode}\n{out}{err}"
        return json.loads(out)

    def change(self, *words, by="ann", project="shop"):
        """Run a command that makes a history entry."""
        self.run(*words, "--yes", "--as", by, project=project)
        self.note_entry()

    def apply(self, *words, **options):
        self.write()
        self.change("apply", *words, **options)

    def ask(self, *words):
        """Open a request, and return its plan's id."""
        return self.run("apply", *words, "--yes", "--as", "ann", code=3)["plan_id"]

    @property
    def get(self):
        return ("get", "--all-kinds") if self.format == 2 else ("get",)

    def note_entry(self):
        objects = by_key(self.run(*self.get, "--show-secrets"))
        keys = sorted(objects.keys() | self._objects.keys())
        changed = {key: objects.get(key) for key in keys if objects.get(key) != self._objects.get(key)}
        self.entries.append({"number": len(self.entries) + 1, "objects": changed})
        self._objects = objects

    def by_hand(self, agent, action="update"):
        """Write an agent into the store, behind the projects' backs."""
        if self.gateway:
            self.gateway.put_agent(agent)
        else:
            python = Path(self.programs[self.format]).with_name("python")
            words = [python, "-c", HOTFIX, self.database, json.dumps(agent), action]
            subprocess.run(words, cwd=self.root / "shop", check=True)

    def hotfix(self, name, **fields):
        self.by_hand(self.sources["shop"]["Agent", name] | fields)

    def printed(self):
        """What the release prints for each command that only reads."""
        history = self.run("history")["applies"]
        assert len(history) == len(self.entries), history
        commands = [" ".join(self.get), " ".join([*self.get, "--show-secrets"]), "history"]
        commands += ["approvals list", "approvals list --all", "plan"]
        requests = self.run("approvals", "list", "--all")["requests"]
        commands += dict.fromkeys(f"approvals show {request['plan_id']}" for request in requests)
        if self.format == 2:
            commands += [f"history --number {entry['number']}" for entry in reversed(history)]
            commands += ["history agent/support --changes", "access --from store"]
        pairs = [("shop", command) for command in commands] + [("desk", "plan")] * bool(self.sources["desk"])
        return [
            {"project": project, "command": command, "json": self.run(*command.split(), project=project)}
            for project, command in pairs
        ]


def plain(name, description="First", **acp):
    return acp_agent(name, **acp) | {"description": description}


def talker(name, route, description="First", **builtin):
    return builtin_agent(name, route=route, **builtin) | {"description": description}


def other_kinds():
    """Objects of the six kinds that format 2 added. Only the provider's key is a named secret."""
    documents = [
        each for each in every_kind(LITERAL) if each.get("kind", "Agent") not in ("Agent", "AgentRoute")
    ]
    documents[0]["api_key"] = "${MAIN_KEY}"
    return documents


def begin(story):
    """Entries 1 to 5: both projects, an edit, a deletion, and a hotfix that is overwritten."""
    roots = {"CODER_ROOT": "/srv/work/code", "WRITER_ROOT": "/srv/work/text"}
    story.configure("shop", secrets=list(SECRETS)[: story.format], vars=roots, protect=["support"])
    story.define(
        talker("support", "llm-support", system_prompt="Help.\nThe shop's code is ${SHOP_CODE}."),
        agent_route(id="way-in"),
        plain("coder", cwd="${CODER_ROOT}", env={"TOKEN": LITERAL}),
        plain("writer", cwd="${WRITER_ROOT}"),
        *map(plain, ("billing", "greeter", "patched", "retired", "shared")),
        agent_route("retired"),
        POLICY,
    )
    if story.format == 2:
        story.define(*other_kinds())
    story.apply()
    story.define(plain("triage"), project="desk")
    story.apply(project="desk", by="dee")
    story.edit("support", description="Second")
    story.apply(by="bob")
    story.drop("retired")
    story.drop("AgentRoute", "AgentRoute")
    story.apply()
    story.hotfix("patched", description="Overwritten hotfix")
    story.edit("patched", description="Second")
    story.apply()
    story.by_hand(plain("stray"), "create")


def incidents(story):
    """What only format 2 can hold. It ends with a rollback in `desk` whose sources are not corrected."""
    story.define(plain("shared"), project="desk")
    story.write()
    story.run("apply", "--yes", "--as", "dee", project="desk")
    if len(story.run("history")["applies"]) > len(story.entries):
        story.note_entry()
    story.change("disable", "agent/coder", "--reason", "slow", by="cy")
    story.edit("support", description="Bad")
    story.apply()
    story.change("enable", "agent/coder", by="cy")
    story.change("rollback", by="cy")
    story.edit("support", description="Third")
    story.apply()
    story.drop("billing")
    story.configure("shop", released=["agent/billing"])
    story.apply()
    story.change("disable", "agent/greeter", "mcp_service/web", "--reason", "rude", by="cy")
    story.edit("triage", "desk", description="Bad")
    story.apply(project="desk", by="dee")
    story.change("rollback", project="desk", by="cy")


def approvals(story, *, signed=False):
    """A gate, a request in each of four states, a last change, a hotfix that stays, and two saved plans."""
    gate, approver = {"require": "risky", "timeout": FOREVER}, ("--as", "bob")
    if story.format == 2:
        gate |= {"risks": ["root-widened"], "emergency": True}
    if signed:
        key = story.key
        for project in ("shop", "desk"):
            line = f"bob@example.com {key.with_suffix('.pub').read_text().strip()}\n"
            (story.root / project / "allowed_signers").write_text(line)
        gate, approver = gate | {"signers": "allowed_signers"}, ("--key", key)
    story.configure("shop", "desk", approval=gate)
    story.apply()

    story.run("approvals", "reject", story.ask("--var", "CODER_ROOT=/"), "--as", "bob", "--note", "Too wide")
    story.settings["shop"]["vars"]["WRITER_ROOT"] = "/srv/work"
    story.write()
    story.run("approvals", "approve", story.ask(), *approver, "--note", "Fine")
    story.change("apply")
    story.edit("support", name="Support desk")
    story.apply()
    story.hotfix("patched", description="Hotfix")

    for name, state in (("writer", "approved"), ("coder", "pending")):
        words = ("--target", name, "--var", f"{name.upper()}_ROOT=/srv")
        story.run("plan", *words, "--out", story.root / f"{state}.plan")
        plan_id = story.ask(*words)
        if state == "approved":
            story.run("approvals", "approve", plan_id, *approver, "--note", "Go on")


def format_1(story):
    begin(story)
    approvals(story)


def format_2(story):
    story.format = 2
    begin(story)
    incidents(story)
    approvals(story, signed=not story.gateway)


def upgraded(story):
    """Entries 1 to 5 are in format 1. Some of the objects are never written again."""
    begin(story)
    story.format = 2
    story.configure("shop", secrets=list(SECRETS))
    story.define(*other_kinds())
    story.apply()
    incidents(story)
    approvals(story)


def killed(story):
    """Entry 3 swaps two agents' LLM routes, among other things, and is killed as one of its writes lands."""
    story.configure("shop", secrets=["SHOP_CODE"])
    prompt = {"system_prompt": "The shop's code is ${SHOP_CODE}."}
    story.define(
        talker("support", "one", **prompt), talker("sales", "two"), *map(plain, ("early", "late", "old"))
    )
    story.apply()
    story.edit("support", description="Second")
    story.apply()
    story.define(talker("support", "two", "Bad", **prompt), talker("sales", "one", "Bad"))
    story.define(plain("early", "Bad"), plain("late", "Bad"), plain("added", "Bad"))
    story.drop("old")
    story.write()

    def kill(request):
        process.kill()
        process.wait()

    story.gateway.fail(kill, when=lambda request: b"agentcfg-parked" in request.body)
    process = story.start("apply", "--yes", "--as", "ann")
    process.communicate()
    assert process.returncode == -9
    story.note_entry()


def killed_in_format_2(story):
    story.format = 2
    killed(story)


def literal(story):
    """Entry 2 changes only a literal sensitive value of `coder`, and the description of `writer`."""
    story.format = 2
    for text in ("good", "bad"):
        story.define(acp_agent("coder", env={"MODE": text}))
        story.define(acp_agent("writer", env={"MODE": "same"}) | {"description": text})
        story.apply()


TELLERS = {
    "format-1-history/store": format_1,
    "format-1-history/gateway": format_1,
    "format-1-history/killed": killed,
    "format-2/store": format_2,
    "format-2/gateway": format_2,
    "format-2/killed": killed_in_format_2,
    "format-2/literal-store": literal,
    "format-2/upgraded-store": upgraded,
    "format-2/upgraded-gateway": upgraded,
}


def dump(url):
    """The database as plain statements, without the settings and comments of pg_dump."""
    command = [_programs() / "pg_dump", "--inserts", "--no-owner", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return "".join(
        f"{line}\n" for line in lines if line and not line.startswith(("--", "SET ", "SELECT ", "\\"))
    )


def keep(story, folder, engine):
    out = folder / engine
    out.mkdir(parents=True)
    for name, lines in (("printed", story.printed()), ("entries", story.entries)):
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        (out / f"{name}.jsonl").write_text(text.replace(str(story.root), ".."))  # as `desk` names the file
    if engine == "sqlite":
        shutil.copyfile(story.root / "shop/store.db", out / "store.db")
    else:
        (out / "dump.sql").write_text(dump(story.database))
    if story.gateway:
        members = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in gateway_state(story.gateway).items())
        (out / "gateway.json").write_text("{\n" + ",\n".join(members) + "\n}\n")
    for plan in story.root.glob("*.plan"):
        shutil.copyfile(plan, out / plan.name)
    ignore = shutil.ignore_patterns("store.db*")
    for project in (project for project in story.sources if story.sources[project]):
        shutil.copytree(story.root / project, folder / project, dirs_exist_ok=True, ignore=ignore)


def make(name, programs, folder, server):
    with tempfile.TemporaryDirectory() as keys:
        key = Path(keys, "key")
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        for engine in ("sqlite", "postgres"):
            database = server.new_database() if engine == "postgres" else "../shop/store.db"
            with (
                tempfile.TemporaryDirectory() as root,
                nullcontext() if name.endswith("store") else GatewayDouble() as gateway,
            ):
                story = Story(Path(root), programs, database, gateway, key)
                TELLERS[name](story)
                keep(story, folder / name, engine)


def main(first, second, folder, *names):
    programs = {1: str(Path(first).absolute()), 2: str(Path(second).absolute())}
    with tempfile.TemporaryDirectory() as scratch:
        server = Postgres(_programs(), Path(scratch))
        server.start()
        try:
            for name in names or TELLERS:
                make(name, programs, Path(folder), server)
        finally:
            server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
