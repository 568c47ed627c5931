"""Reading the sources or a store for `access`. The model of reach gets masked objects only."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from agentcfg.compiler import compile_sources, load_environment
from agentcfg.compose.project import Options
from agentcfg.errors import StoreError, UsageError
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.desired import Desired
from agentcfg.model.kinds import AGENT_KINDS, KINDS, Key, Kind
from agentcfg.reach.access import Access, Filters, access_rows, check_filters
from agentcfg.reach.fleet import Reach

if TYPE_CHECKING:
    from agentcfg.ledger.state import State
    from agentcfg.store.protocol import Store


class AccessAnswer(NamedTuple):
    """The rows, and what they can't show."""

    rows: list[Access]
    notices: list[str]


def find_access(options: Options, filters: Filters, origin: str) -> AccessAnswer:
    """The access that the filters ask for, in the `sources` or the `store`."""
    if origin == "store":
        return _in_store(options, filters)
    if options.store or options.ledger:
        raise UsageError("a store is named, but the sources would be read", hint="add `--from store`")
    return _in_sources(options, filters)


def _in_sources(options: Options, filters: Filters) -> AccessAnswer:
    reach = source_reach(compile_sources(options, read_secrets=False, warnings_per_rule=0))
    notices = check_filters(reach, filters)
    return AccessAnswer([row.access for row in access_rows(reach, filters)], notices)


def source_reach(desired: Desired) -> Reach:
    """The reach in the masked sources. What they lack may be another project's, so it is taken to exist."""
    objects = {k: item.masked() if item.secret_paths else item.value for k, item in desired.objects.items()}
    return Reach(objects, known_kinds(objects), catalog=desired.catalog)


def known_kinds(keys: Iterable[Key]) -> set[Kind]:
    """The kinds of which these are all. Services may be kept elsewhere, and so may keys if none is here."""
    return {"agent", *(key.kind for key in keys if key.kind == "virtual_key")}


def _in_store(options: Options, filters: Filters) -> AccessAnswer:
    """Access in all that the store holds, whoever owns it, with the apply that granted each power."""
    from agentcfg.ledger.state import read_state
    from agentcfg.ledger.target import open_target
    from agentcfg.queries.grants import granted_since

    with open_target(load_environment(options)) as target:
        store = target.store
        if target.is_absent():
            hint = "the first apply creates it; `--from sources` needs no store"
            raise StoreError(f"{store.identity} does not exist yet", hint=hint)
        state = read_state(target, lambda _: AGENT_KINDS)
        reach, unknown = stored_reach(options, store, state)
        notices = [*check_filters(reach, filters), *unknown]
        return AccessAnswer(list(granted_since(target.ledger, access_rows(reach, filters))), notices)


def stored_reach(options: Options, store: "Store", state: "State") -> tuple[Reach, list[str]]:
    """The reach in a store's masked objects, and a notice for each kind that could not be listed."""
    from agentcfg.queries.known_secrets import sensitive_paths

    existing, wires = state.existing, state.existing.known_wires
    paths = sensitive_paths(options, store, state, wires)
    objects = {key: key.spec.mask(wire, paths[key]) for key, wire in wires.items()}
    # Another project's record counts only where the owner has none.
    anyones = {key.id: each.tools[min(each.tools)] for key, each in state.last.items() if each.tools}
    catalog = ToolCatalog(anyones | state.owners_catalog())
    notices = [f"The {KINDS[kind].noun}s are not known: {why}." for kind, why in existing.unlisted.items()]
    return Reach(objects, {*existing.inventory, *known_kinds(objects)}, catalog=catalog), notices
