"""Random commands, faults and hotfixes. Whenever a command exits 0, what it said is true of the store.

`AGENTCFG_FUZZ_SCALE=20` runs twenty times as many seeds. A failure prints its seed and steps.
"""

import json
import math
import random
import signal
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from agentcfg import Manager
from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit
from tests.support.incident_model import NAMES, Content, Model, Outcome, Seen
from tests.support.strategies import SCALE

GATEWAY_SEEDS = (7153, 7217, *range(3 * SCALE - 2))
"""The first two roll back past a killed `rotate`, and past a killed rollback that a hotfix followed."""
POSTGRES_SEEDS = range(24, 24 + SCALE)
"""The first starts a rollback behind a rollback to a number."""
STEPS = 20
AGENTS = ("sales", "support", "extra")
ROWS = "SELECT id, body FROM agentcfg_objects"
FIXED = [
    {"kind": "Provider", "id": "main", "provider_type": "openai"},
    *(
        {
            "kind": "LLMRoute",
            "id": name,
            "protocol": "openai",
            "match_policy": {"path_prefix": f"/llm/{name}"},
            "target_policy": {"provider_target": {"provider_id": "main"}},
            "auth_policy": {"require_virtual_key": True},
        }
        for name in ("one", "two")
    ),
]


def document(name, content):
    if name == "key":
        base = {"kind": "VirtualKey", "id": name, "allowed_route_ids": ["one", "two"]}
    else:
        base = builtin_agent(name, route=content.route) if content.route else acp_agent(name)
    return base | {"description": content.description}


def selector(name):
    return f"{'virtual_key' if name == 'key' else 'agent'}/{name}"


@dataclass
class Step:
    """A command line, and what tells the model of its outcome."""

    words: tuple
    judge: Callable[[Outcome], None]


class Run:
    def __init__(self, scene, seed):
        self.scene, self.gateway, self.random = scene, scene.gateway, random.Random(seed)
        self.model, self.log, self.last_entry = Model(), [], 0
        self.numbers = count(1)
        self.sources = {"sales": Content("v0", "one"), "support": Content("v0", "two")}
        self.sources |= {"extra": None, "key": Content("v0")}
        self.succeeded = 0

    def objects(self):
        """The agents and the key by id, read without agentcfg."""
        if self.gateway:
            with self.gateway.lock:
                return self.gateway.agents | self.gateway.virtual_keys
        return {name: json.loads(body) for name, body in self.rows()}

    def rows(self):
        if postgres := self.scene.postgres:
            [(table,)] = postgres.sql("SELECT to_regclass('agentcfg_objects')", self.scene.store)
            return postgres.sql(ROWS, self.scene.store) if table else []
        if not Path(self.scene.store).exists():
            return []
        with closing(sqlite3.connect(self.scene.store)) as connection:
            return connection.execute(ROWS).fetchall()

    def look(self):
        objects = {name: item for name, item in self.objects().items() if name in NAMES}
        contents = dict.fromkeys(NAMES) | {
            name: Content(item["description"], *item.get("routes", {}).get("llm_route_ids", ()))
            for name, item in objects.items()
        }
        off = frozenset(name for name, item in objects.items() if item.get("disabled"))
        return Seen(contents, off, objects.get("key", {}).get("key"))

    def some(self, names):
        return self.random.sample(names, min(len(names), self.random.randint(1, 2)))

    def text(self, prefix="v"):
        return f"{prefix}{next(self.numbers)}"

    def edit_sources(self):
        sources = self.sources
        for name in self.some([name for name in NAMES if sources[name]]):
            sources[name] = sources[name]._replace(description=self.text())
        if self.random.random() < 0.4:
            routes = sources["support"].route, sources["sales"].route
            for name, route in zip(("sales", "support"), routes, strict=True):
                sources[name] = sources[name]._replace(route=route)
        if self.random.random() < 0.3:
            sources["extra"] = None if sources["extra"] else Content(self.text())
        self.commit()

    def correct_sources(self):
        """Commit what the last rollback left, as a revert would."""
        if all(
            self.model.applied[name] and not self.model.applied[name].parked
            for name in ("sales", "support", "key")
        ):
            self.sources = dict(self.model.applied)
            self.commit()

    def commit(self):
        self.log.append(f"commit {self.sources}")
        documents = [document(name, content) for name, content in self.sources.items() if content]
        self.scene.ws.write("agents/all.yaml", "\n---\n".join(map(json.dumps, FIXED + documents)))
        commit(self.scene.ws.root)

    def hotfix(self):
        contents = self.look().contents
        for name in self.some([name for name in AGENTS if contents[name] and not contents[name].parked])[:1]:
            content = (
                None if self.random.random() < 0.3 else contents[name]._replace(description=self.text("h"))
            )
            self.log.append(f"hotfix {name}: {content}")
            if content:
                self.scene.hotfix(name, description=content.description)
            elif self.gateway:
                del self.gateway.agents[name]
            else:
                with Manager(self.scene.store) as manager:
                    manager.delete(name)
            self.model.hotfix(name, content)

    def step(self, name):
        model, contents = self.model, self.look().contents
        if name in ("apply", "sync"):
            sources, sync = dict(self.sources), name == "sync"
            allowed = not sync and bool(model.maybe_rolled_back) and self.random.random() < 0.3
            words = self.scene.sync_words if sync else ("apply", "--yes", "--allow-overwrite-drift")
            words += ("--allow-mass-delete", *["--allow-undo-rollback"] * allowed)
            return Step(words, lambda outcome: model.apply(sources, outcome, sync=sync, allowed=allowed))
        if name == "rollback":
            number = self.random.choice(list(model.entries)) if self.random.random() < 0.3 else None
            words = ("rollback", *([number] if number else []), "--allow-mass-delete", "--yes")
            return Step(words, lambda outcome: model.rollback(number, outcome))
        if name == "rotate":
            return Step(
                ("rotate", "virtual_key/key", "--yes"), model.rotate if self.gateway else self.judge_refusal
            )
        if name == "enable":
            there = [each for each in sorted(model.off | model.maybe_off) if contents[each]]
            if names := self.some([each for each in there if not contents[each].parked]):
                words = ("enable", *map(selector, names), "--yes")
                return Step(words, lambda outcome: model.enable(set(names), outcome))
        names = self.some([each for each in NAMES if contents[each]])
        words = ("disable", *map(selector, names), "--reason=test", "--lock-timeout=10ms", "--yes")
        return Step(words, lambda outcome: model.disable(set(names), outcome))

    @staticmethod
    def judge_refusal(outcome):
        assert outcome.code != 0
        assert outcome.before == outcome.after

    def judge(self, step, before, result, *, disturbed=False, alone=True):
        after = self.look()
        printed = json.loads(result.out) if result.code >= 0 and result.out else {}
        errors = [each for each in printed.get("diagnostics", ()) if each["severity"] == "error"]
        words = " ".join(map(str, step.words[: 1 if step.words[0] == "sync" else None]))
        self.log.append(f"{words}: exit {result.code} {[each['message'] for each in errors]}\n      {after}")
        assert result.code in (0, 1, 64, -signal.SIGKILL) and "Traceback" not in result.err, result.text
        rotating = self.model.rotating or step.words[0] == "rotate"
        step.judge(Outcome(before, after, result.code, disturbed, [each["rule"] for each in errors]))
        deleted = step.words[0] == "rollback" and self.model.may_delete_key and after.secret is None
        assert rotating or deleted or before.secret in (None, after.secret), "the key's secret has changed"
        if alone:
            self.model.check_always(after)
            number = self.scene.ws.run("history", "--limit=1", "--format=json", code=0).json["applies"][0][
                "number"
            ]
            if result.code == 0 and number > self.last_entry:
                self.model.note_entry(number, after)
            self.last_entry = number
        self.succeeded += result.code == 0
        return result.code

    def plainly(self, step):
        return self.judge(step, self.look(), self.scene.ws.run(*step.words, "--format=json"))

    def with_errors(self, step):
        write, times, lands = (
            self.random.randint(1, 3),
            self.random.choice([1, math.inf]),
            self.random.random() < 0.2,
        )
        self.log.append(f"a 500 at write {write}, {times} times; it lands: {lands}")
        before = self.look()
        self.gateway.log.clear()
        self.gateway.fail(500, write=write, times=times, lands=lands)
        result = self.scene.ws.run(*step.words, "--format=json")
        self.gateway.faults.clear()
        return self.judge(step, before, result, disturbed=len(self.gateway.writes) >= write)

    def killed(self, step):
        before, write, lands = self.look(), self.random.randint(1, 3), self.random.random() < 0.5
        if self.gateway and self.random.random() < 0.6:
            self.log.append(f"a kill at write {write}; it lands: {lands}")
            command = self.scene.held_at(write, *step.words, "--format=json")
            result = command.kill(lands=lands) if command.stalls() else command.finish()
        else:
            write = self.random.randint(1, 7)
            self.log.append(f"a kill at SQL write {write}")
            result = self.scene.start(*step.words, "--format=json", trip=(write, "SIGKILL")).finish()
        return self.judge(step, before, result, disturbed=result.code < 0)

    def overlapped(self, step):
        """Start a second command while the first is held at a write."""
        before, write = self.look(), self.random.randint(1, 3)
        first = self.scene.held_at(write, *step.words, "--format=json")
        if not first.stalls():
            return self.judge(step, before, first.finish())
        name = self.random.choice(["disable", "disable", "rollback", "rollback", "apply", "rotate"])
        if name == "disable" and step.words[0] in ("enable", "disable"):
            name = "rollback"
        other = self.step(name)
        self.log.append(f"held at write {write}, while {other.words} starts")
        meanwhile = self.look()
        second = self.scene.start(*other.words, "--format=json")
        if self.gateway and name == "disable":  # it goes on without the lock
            second.until(lambda: False)
        if not second.waits_for_lock():
            self.judge(other, meanwhile, second.finish(), disturbed=True, alone=False)
            self.last_entry = math.inf  # the newest entry may be that of either
            return self.judge(step, before, first.finish(), disturbed=True)
        second.send(signal.SIGSTOP)  # so that the store can be seen between the two
        kills = self.random.random() < 0.3
        self.judge(step, before, first.kill() if kills else first.finish(), disturbed=kills)
        if step.words[0] == name == "rollback":
            self.model.join_rollback()
        self.judge(other, self.look(), second.finish(), disturbed=name == "disable")  # its object may be gone
        return 0

    def play(self):
        self.commit()
        for _ in range(2):
            self.plainly(self.step("apply"))
            self.edit_sources()
        weights = {"apply": 4, "sync": 3, "rollback": 5, "disable": 2, "enable": 2, "rotate": 1}
        ways = [self.plainly, self.plainly, self.killed, self.overlapped]
        ways += [self.with_errors] if self.gateway else []
        for _ in range(STEPS):
            if self.random.random() < 0.25:
                self.hotfix()
            [name] = self.random.choices(list(weights), weights.values())
            if name in ("apply", "sync"):
                if self.model.maybe_rolled_back and self.random.random() < 0.5:
                    self.correct_sources()
                if self.random.random() < 0.7:
                    self.edit_sources()
            step = self.step(name)
            if self.random.choice(ways)(step):
                self.check_drift()
                if self.random.random() < 0.6:
                    self.plainly(step)
        self.check_drift()

    def check_drift(self):
        changes = self.scene.plan("--allow-mass-delete")["changes"]
        self.model.check_drift({change["id"] for change in changes if change["drift"]})


@pytest.mark.parametrize(
    ("store", "seed"),
    [("on_gateway", seed) for seed in GATEWAY_SEEDS]
    + [("on_sqlite", seed) for seed in range(SCALE)]
    + [("on_postgres", seed) for seed in POSTGRES_SEEDS],
)
def test_a_command_that_exits_0_has_told_the_truth(request, store, seed):
    run = Run(request.getfixturevalue(store), seed)
    try:
        run.play()
    except Exception as error:
        error.add_note("\n  ".join([f"Seed {seed}, {store}:", *run.log]))
        raise
    assert run.succeeded > STEPS / 4
