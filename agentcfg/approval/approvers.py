"""Who may approve: nobody who asked for the plan and, where the gate has signers, only those."""

import unicodedata
from dataclasses import asdict
from pathlib import Path

from agentcfg.approval.registry import Registry
from agentcfg.approval.request import APPROVE, Result, StoredRequest
from agentcfg.data.hashes import canonical
from agentcfg.errors import RefusedError, UsageError
from agentcfg.ledger.ledger import Ledger
from agentcfg.plan.model import Plan
from agentcfg.source.signatures import sign, signer_names
from agentcfg.text import quote


def check_approver(registry: Registry, entry: StoredRequest, name: str, key: Path | None) -> None:
    """Refuse an approval that can't count, as far as that shows before anything is signed."""
    if _signers(registry, entry) is None:
        if key:
            raise UsageError(
                "this request takes no signature", hint="leave --key out, or set `approval.signers`"
            )
        if not _letters(name):
            raise UsageError("the approver's name has no letter or digit", hint="give a name with --as")
        _refuse_requester(registry, entry, [name])
    elif not key:
        raise RefusedError(
            "this gate has `signers`, so a name alone approves nothing",
            hint="add --key with your SSH key",
            rule="signature-required",
        )


def approval_by(registry: Registry, entry: StoredRequest, name: str, key: Path | None, note: str) -> Result:
    """An approval in this name or, with a key, signed and in the signer's name. Raises if it can't count."""
    check_approver(registry, entry, name, key)
    if not key:
        return Result("success", APPROVE, name, "command", note)
    content = statement(registry.ledger, entry, entry.request.plan_id, note)
    signature = sign(key, content)
    if not (names := signer_names(_signers(registry, entry) or (), signature, content)):
        raise RefusedError(
            f"the key {quote(str(key), 200)} is not listed under a name among the signers for this plan",
            hint="a new signer counts once a plan that adds them is approved and applied",
            rule="unlisted-signer",
        )
    _refuse_requester(registry, entry, names)
    return Result("success", APPROVE, names[0], "command", note, signature)


def approval_fault(registry: Registry, entry: StoredRequest, plan: Plan) -> str | None:
    """Why a stored approval does not count for the plan. With signers, no part of its row is trusted."""
    result, names = entry.result, [entry.result.by or ""]
    if plan.approval and plan.approval.signers:
        if not result.signature:
            return "its approval is not signed"
        content = statement(registry.ledger, entry, plan.id, result.note)
        names = signer_names(plan.approval.allowed, result.signature, content)
        if result.by not in names:
            return "its signature is not that of a listed signer for this request"
    elif result.channel == "telegram-executor":
        return None
    return "it was approved by someone who asked for it" if _requester(registry, entry, names) else None


def _signers(registry: Registry, entry: StoredRequest) -> tuple[str, ...] | None:
    """Who may sign, by both the request and the ledger's gate. None if a name is enough."""
    gate, asked = registry.ledger.gates().approval, entry.request.signers
    if not (gate and gate.signers):
        return asked
    return tuple(line for line in gate.allowed if asked is None or line in asked)


def _refuse_requester(registry: Registry, entry: StoredRequest, names: list[str]) -> None:
    if requester := _requester(registry, entry, names):
        raise RefusedError(
            f"{quote(requester)} asked for this plan's approval, and so can't give it",
            hint="someone else must approve it",
            rule="self-approval",
        )


def _requester(registry: Registry, entry: StoredRequest, names: list[str]) -> str | None:
    """A requester of the plan, now or earlier, who has one of these names in any spelling."""
    asked = (name for each in registry.of_plan(entry.request.plan_id) for name in each.requesters)
    return next((one for one in asked if any(_same_person(one, name) for name in names)), None)


def _same_person(one: str, other: str) -> bool:
    """Whether the names are alike, or one is the other's e-mail address."""
    first, second = _letters(one), _letters(other)
    return first in (second, _mailbox(other)) or second == _mailbox(one)


def _mailbox(name: str) -> str | None:
    return _letters(name.rpartition("@")[0]) or None


def _letters(name: str) -> str:
    """The name's letters and digits, without case, accents, spacing, punctuation or invisible characters."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def statement(ledger: Ledger, entry: StoredRequest, plan_id: str, note: str) -> bytes:
    """What an approver signs. It counts the plan's applies so far, so a signature works only once."""
    applies = sum(applied.plan_id == plan_id for applied in ledger.history())
    signed = [ledger.gates().ledger_id, plan_id, applies, asdict(entry.request), entry.created_at, note]
    return canonical(signed).encode()
