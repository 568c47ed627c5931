"""What the sources add to the ledger's knowledge of secrets, for commands that only read a store."""

from collections.abc import Collection, Mapping

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.errors import InvalidSourcesError, RefusedError
from agentcfg.ledger.state import State
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.secrets.by_path import SecretPath
from agentcfg.store.protocol import Store
from agentcfg.text import names


def sensitive_paths(
    options: Options, store: Store, state: State, keys: Collection[Key]
) -> dict[Key, frozenset[SecretPath]]:
    """Where each of these objects may hold a secret, by the ledger and by today's sources."""
    unrecorded = [key for key in keys if key in state.existing.objects and key not in state.records]
    defined = _defined_objects(options, store, unrecorded) if keys else {}
    return {key: state.sensitive_paths(key, defined.get(key)) for key in keys}


def _defined_objects(
    options: Options, store: Store, unrecorded: Collection[Key]
) -> Mapping[Key, DesiredObject]:
    """The objects that the sources define. Empty without usable sources, or if they can use no secret.

    Sources with errors are refused if nothing else could say: for a gateway's objects that the ledger lacks.
    """
    try:
        if not load_project(options).model.secrets:
            return {}
        return compile_sources(options, read_secrets=False, warnings_per_rule=0).objects
    except InvalidSourcesError as error:
        broken = any(found.severity == "error" and found.rule != "no-sources" for found in error.diagnostics)
        if not (store.gateway and broken and unrecorded):
            return {}
    some = names(unrecorded, 3)
    raise RefusedError(
        f"can't tell where secrets are in {some}: the ledger has no record, and the sources have errors",
        hint="correct what `agentcfg validate` reports, or name the ledger that applied them with --ledger",
    )
