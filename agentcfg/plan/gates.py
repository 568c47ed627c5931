"""The gates, `approval`, `protect` and policies. The stricter of the ledger's and the project file's hold."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from agentcfg.data.scalars import format_duration
from agentcfg.diff.model import Change, Risk
from agentcfg.errors import RefusedError
from agentcfg.ledger.records import ApprovalGate, Gates
from agentcfg.model.environment import Environment
from agentcfg.model.globs import covers
from agentcfg.model.names import Symbol, renamed
from agentcfg.model.policy import Policy
from agentcfg.model.project import ON_REQUEST, Approval, Requirement, RiskRule, Settings, TelegramExecutor
from agentcfg.plan.safeguards import lowered_safeguards, safeguards
from agentcfg.secrets.by_value import SENSITIVE, hide_url_credentials
from agentcfg.text import Message, quote, series

_strictness = get_args(Requirement).index
_TIME_TO_ANSWER = 600 * 10**9


def _active(approval: Approval | None) -> Approval | None:
    return approval if approval and approval.require != "never" else None


def has_gates(settings: Settings) -> bool:
    """Whether the settings ask for an approval or protect an id."""
    return bool(_active(settings.approval) or settings.protect)


def _without_credentials(channel: TelegramExecutor | None) -> TelegramExecutor | None:
    if channel is None:
        return None
    return channel.model_copy(update={name: hide_url_credentials(text) for name, text in channel})


def _written_channel(environment: Environment) -> TelegramExecutor | None:
    """The chat's settings with `vars` filled in, so that a new value changes the gate. Others stay."""
    approval = environment.settings.approval
    if approval is None or (channel := approval.telegram_executor) is None:
        return None
    return channel.model_copy(update={name: environment.with_vars(text) for name, text in channel})


def wanted_gates(
    environment: Environment, remembered: Gates, succeeded: Collection[str], policies: Mapping[str, str]
) -> Gates:
    """What the sources ask for. Other projects keep what they set, unless this one succeeds them."""
    settings, replaced = environment.settings, {environment.project, *succeeded}
    protect = {project: globs for project, globs in remembered.protect.items() if project not in replaced}
    if settings.protect:
        protect[environment.project] = tuple(sorted(set(settings.protect)))
    digests = {project: each for project, each in remembered.policies.items() if project not in replaced}
    if policies or environment.project in remembered.policies:
        digests[environment.project] = dict(policies)
    kept = {project: each for project, each in remembered.safeguards.items() if project not in replaced}
    kept[environment.project] = safeguards(environment)
    return Gates(_wanted_approval(environment), protect, policies=digests, safeguards=kept)


def _wanted_approval(environment: Environment) -> ApprovalGate | None:
    if not (approval := _active(environment.settings.approval)):
        return None
    risks = approval.risks if approval.require == "risky" else None
    filled = {
        "telegram_executor": _without_credentials(_written_channel(environment)),
        "risks": risks and tuple(sorted(set(risks))),
        "allowed": environment.signers(),
    }
    return ApprovalGate(**dict(approval) | filled)


def stricter(remembered: Gates, wanted: Gates) -> Gates:
    """Gates that are as strict as both."""
    protect = {
        project: tuple(sorted({*remembered.protect.get(project, ()), *wanted.protect.get(project, ())}))
        for project in (*remembered.protect, *wanted.protect)
    }
    policies = wanted.policies | {
        project: wanted.policies.get(project, {}) | old for project, old in remembered.policies.items()
    }
    approval = _stricter_approval(remembered.approval, wanted.approval)
    return Gates(approval, protect, policies=policies, safeguards=remembered.safeguards)


def without_sources(environment: Environment, remembered: Gates) -> Gates:
    """The gates for a command that reads only the project file. None of the ledger's is loosened."""
    return stricter(remembered, wanted_gates(environment, remembered, (), {}))


def without_store_policies(gates: Gates) -> Gates:
    """What a plan that still waits for approval may tighten: it must not bind other projects' objects."""
    policies = {
        project: {name: checks for name, checks in own.items() if (project, name) not in gates.store_policies}
        for project, own in gates.policies.items()
    }
    return replace(gates, policies=policies)


def _stricter_approval(old: ApprovalGate | None, new: ApprovalGate | None) -> ApprovalGate | None:
    """A list of signers that gains anyone stays as it was, so that someone is left to approve the change."""
    if not (old and new):
        return old or new
    listing = new if new.signers and not (old.signers and _added_signers(old, new)) else old
    held = {rule for gate in (old, new) for rule in (_held_risks(gate) if gate.risks is None else gate.risks)}
    is_default = old.risks is None or (new.risks is None and not held & ON_REQUEST)
    strictest = {
        "require": max(old.require, new.require, key=_strictness),
        "timeout": min(old.timeout, new.timeout),
        "risks": None if is_default else tuple(sorted(held)),
        "signers": listing.signers,
        "allowed": listing.allowed,
        "emergency": old.emergency and new.emergency,
    }
    return old.model_copy(update=strictest)


def _held_risks(approval: Approval) -> list[str]:
    rules = get_args(RiskRule)
    held = {*rules} - ON_REQUEST if approval.risks is None else {"gate-loosened", *approval.risks}
    return [rule for rule in rules if rule in held]


def named_risks(*approvals: Approval | None) -> set[str]:
    """The rules that any of these names under `risks`."""
    return {rule for approval in approvals if approval for rule in approval.risks or ()}


def _added_signers(old: ApprovalGate, new: ApprovalGate) -> list[str]:
    return [line for line in new.allowed if line not in old.allowed]


def in_force_for(gates: Gates, wanted: Gates, *, changes_objects: bool) -> Gates:
    """The gates for a plan that loosens them.

    If it changes objects, a signer must be in the project's file too, so the ledger alone can't name one.
    If not, there is time enough to answer in: else a timeout that is too short could never be raised.
    """
    approval, new = gates.approval, wanted.approval
    if approval and not changes_objects:
        least = min(new.timeout, _TIME_TO_ANSWER) if new else _TIME_TO_ANSWER
        approval = approval.model_copy(update={"timeout": max(approval.timeout, least)})
    elif approval and new and new.signers:
        in_both = tuple(line for line in approval.allowed if line in new.allowed)
        approval = approval.model_copy(update={"allowed": in_both})
    return replace(gates, approval=approval)


def approval_in_force(gates: Gates, environment: Environment) -> ApprovalGate | None:
    """The gates' approval, ready for use. The ledger keeps no credential, so the file must supply it."""
    approval, written = gates.approval, _written_channel(environment)
    if approval is None or (channel := approval.telegram_executor) is None:
        return approval
    if approval.signers:  # a chat can't sign
        return approval.model_copy(update={"telegram_executor": None})
    if _without_credentials(written) == channel:
        return approval.model_copy(update={"telegram_executor": written})
    if any(SENSITIVE in text for _, text in channel):
        return approval.model_copy(update={"telegram_executor": None})
    return approval


def needs_approval(approval: Approval | None, changes: Sequence[Change], gate_risks: Sequence[Risk]) -> bool:
    """Whether the gate holds a plan with these changes and these risks to the gates."""
    if approval is None:
        return False
    rules = {risk.rule for change in changes for risk in change.risks}
    held = rules if approval.risks is None else rules.intersection(approval.risks)
    return bool(gate_risks or held or (approval.require == "always" and changes))


def check_emergency(approval: Approval | None) -> None:
    """Raise unless the gate in force lets a rollback skip it."""
    if approval and not approval.emergency:
        raise RefusedError(
            "--emergency is not allowed: the project file and the ledger must both have `approval.emergency`",
            hint="leave it out to ask for approval; `agentcfg disable` switches objects off without one",
            rule="emergency-not-allowed",
        )


def loosenings(remembered: Gates, wanted: Gates, changes: Iterable[Change] = ()) -> tuple[Risk, ...]:
    """Each way in which `wanted` is weaker. A policy may follow the objects that the changes rename."""
    if moves := {Symbol(*each.key): each.renamed_to.id for each in changes if each.renamed_to}:
        policies = {
            project: {name: _following(checks, moves, wanted) for name, checks in own.items()}
            for project, own in remembered.policies.items()
        }
        remembered = replace(remembered, policies=policies)
    messages = list(_approval_loosenings(remembered.approval, wanted.approval))
    if lost := [old for old in remembered.globs if not any(covers(new, old) for new in wanted.globs)]:
        messages.append(Message("`protect` no longer covers {}", series([quote(glob) for glob in lost])))
    for name, now in remembered.lost_policies(wanted).items():
        wording = "policy {} is edited" if now else "policy {} is removed, or no longer an error"
        messages.append(Message(wording, quote(name), edited=bool(now)))
    messages += lowered_safeguards(remembered, wanted)
    return tuple(Risk("gate-loosened", message) for message in messages)


def _following(checks: str, moves: Mapping[Symbol, str], wanted: Gates) -> str:
    """A policy's checks with the new ids, if a wanted policy has just those."""
    if Policy.from_checks(checks) is None:
        return checks
    moved = json.dumps(renamed("Policy", json.loads(checks), moves), sort_keys=True)
    return moved if any(moved in own.values() for own in wanted.policies.values()) else checks


def _approval_loosenings(old: ApprovalGate | None, new: ApprovalGate | None) -> Iterator[str]:
    if old is None:
        return
    require = new.require if new else "never"
    if _strictness(require) < _strictness(old.require):
        yield Message("`approval.{}` goes from {} to {}", "require", old.require, require)
    if new and new.timeout > old.timeout:
        was, now = format_duration(old.timeout), format_duration(new.timeout)
        yield Message("`approval.{}` grows from {} to {}", "timeout", was, now)
    if new and new.telegram_executor and new.telegram_executor != old.telegram_executor:
        verb = Message("changes" if old.telegram_executor else "is added")
        yield Message("`approval.{}` {}, so other people may be able to approve", "telegram_executor", verb)
    if new:
        yield from _signer_loosenings(old, new)
    if new and new.require == "risky":
        if lost := [f"`{rule}`" for rule in _held_risks(old) if rule not in _held_risks(new)]:
            yield Message("`approval.{}` no longer holds {}", "risks", series(lost, limit=len(lost)))
        elif old.risks is None and new.risks is not None:
            yield Message("`approval.{}` is set, so risks that later versions find need no approval", "risks")
    if new and new.emergency and not old.emergency:
        yield Message("`approval.{}` is turned on, so a rollback can skip the approval", "emergency")


def _signer_loosenings(old: ApprovalGate, new: ApprovalGate) -> Iterator[str]:
    if old.signers and not new.signers:
        yield Message("`approval.{}` is removed, so a name alone can approve", "signers")
    elif old.signers:
        for line in _added_signers(old, new):
            names, _, key = line.rsplit(" ", 2)
            wording = "`approval.{}` gains {}, with the key that ends in {}"
            yield Message(wording, "signers", quote(names, 200), key[-16:])
