"""Holding one environment's objects to its policies."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from agentcfg.compiler.build import Build
from agentcfg.compose.entries import Entry, duplicate_id
from agentcfg.compose.project_sources import has_own_project
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import DOCUMENTS
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key
from agentcfg.model.policy import Policy
from agentcfg.reach.fleet import Reach
from agentcfg.rules.policies import NamesInUse, ReadyPolicy, prepare_policy
from agentcfg.schema.check import decode, rests_on
from agentcfg.text import quote, suggest


def enforce_policies(build: Build) -> dict[str, str]:
    """Report what breaks a policy, leaving out objects with errors. Returns each error policy's checks."""
    # Secrets stay marks, so `forbid` judges alike with and without them. A store may have further objects.
    reach = Reach(
        {key: built.marked for key, built in build.objects.items()}, known=(), catalog=build.catalog
    )
    levels = (
        (ready, build.report.level(ready.policy.id, ready.policy.severity))
        for ready in _prepare(build, reach)
    )
    policies = {ready.policy.id: (ready, level) for ready, level in levels if level}
    for key, built in build.objects.items():
        if built.sound and (covering := [ready for ready, _ in policies.values() if ready.covers(key)]):
            _enforce(build, key, covering, reach)
    return {name: ready.policy.checks() for name, (ready, level) in policies.items() if level == "error"}


def _enforce(build: Build, key: Key, policies: list[ReadyPolicy], reach: Reach) -> None:
    built = build.objects[key]
    wire = built.value.to_wire()
    waiting = [*built.unit.expanded.secrets] if built.value is built.marked else []

    def lacks_secret(finding: Finding) -> bool:
        return rests_on(built.as_written(finding), waiting)

    for ready in policies:
        for where, finding in ready.breaches(key, wire, reach, lacks_secret):
            owner = build.objects[where]
            related = tuple((owner.unit.written_path(path, wire), label) for path, label in finding.related)
            written = owner.as_written(finding)._replace(related=related)
            build.report.in_unit(owner.unit, written, severity=ready.policy.severity)


def _unmatched_agents(build: Build, policy: Policy) -> Iterator[Finding]:
    """A finding for each glob of `agents` that fits no agent of any environment."""
    index = build.sources.index
    ids = {key.id for key in build.objects if key.kind == "agent"}
    ids |= {entry.id for entry in index.entries if entry.kind == "Agent" and entry.id}
    for position, glob in enumerate(policy.agents):
        if not any(fits_any(name, [glob]) for name in ids) and not index.may_define(glob):
            hint = suggest(glob, ids, "correct it, or give the policy the `only_in` of its agents")
            yield Finding("invalid-policy", ("agents", position), f"no agent matches {quote(glob)}", hint)


def _prepare(build: Build, reach: Reach) -> list[ReadyPolicy]:
    policies, in_use = [], cache(lambda: NamesInUse(reach))
    seen: dict[str, Entry] = {}
    for entry in build.units.entries("Policy"):
        unit = build.units.compose(entry)
        decoded = decode(DOCUMENTS["Policy"].schema, Policy, unit.expanded.data, unit.expanded.unknown)
        for path, names in unit.expanded.secrets.items():
            message = f"a policy can't use the secret `${{{names[0]}}}`"
            hint = "if it is no secret, set it in `vars` or with --var; write `$${` for a literal `${`"
            decoded.add([Finding("invalid-policy", path, message, hint)])
            decoded.unknown.append(path)
        policy, project, file = decoded.value, build.sources.project, entry.document.file.path
        is_for_store = bool(policy and policy.scope == "store")
        if policy and is_for_store and has_own_project(project, file):
            policy = policy.model_copy(update={"scope": "project"})  # that project binds the store
        ready = prepare_policy(policy) if policy and not decoded.unknown else None
        if isinstance(ready, ReadyPolicy):
            policies.append(replace(ready, leaves_doubts=is_for_store))
            is_for_several = is_for_store or project.is_shared(file)
            decoded.add(() if is_for_several else _unmatched_agents(build, ready.policy))
            decoded.add(in_use().near_misses(forbid) if (forbid := ready.policy.forbid) else ())
        elif ready:
            decoded.add([ready])
        for finding in decoded.findings:
            build.report.in_unit(unit, finding)
        if unit.id and (first := seen.setdefault(unit.id, entry)) is not entry:
            build.report.add([duplicate_id(f"policy {quote(unit.id)}", entry, first)])
    return policies
