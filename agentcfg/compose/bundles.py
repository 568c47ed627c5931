"""The gateway's own file. Each item of its sections becomes an entry."""

from collections.abc import Iterator
from typing import Any

from agentcfg.compose.entries import Entry
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import BUNDLE
from agentcfg.model.kinds import BY_SECTION, KindSpec
from agentcfg.model.versions import PREVIEW, GatewayVersion
from agentcfg.schema.check import schema_findings
from agentcfg.schema.explain import MIGRATE_HINT
from agentcfg.source.builder import plain_text
from agentcfg.source.reader import Document
from agentcfg.text import did_you_mean, nearest, quote

GONE_SECTIONS = {
    "builtinRoutes": "move each route to `agentRoutes` with its `agent_id`, and remove this section",
    "cliAuthAuthenticators": "remove this section, and give the providers their credentials in another way",
    "providerTypes": "remove this section",
}
"""The sections of v0.4 whose content `migrate` can't convert, and what to do instead."""
_SCHEMA = "compiled-bundle"
_KEYS = ("apiVersion", "kind", *BY_SECTION)
_EXTENSIONS = "extensions"
_PREVIEW_SECTIONS = {
    "connectors": "mcpServices",
    "providerModels": "managedModels",
    "logicalModels": "llmRoutes",
}
_LEGACY = ("acpServices", "acpRoutes", *GONE_SECTIONS)


def bundle_entries(document: Document) -> list[Entry]:
    """An entry for each object in a bundle's sections."""
    return [
        Entry(BY_SECTION[section].document, document, item, (section, index))
        for section, items in document.data.items()
        if section in BY_SECTION and isinstance(items, list)
        for index, item in enumerate(items)
        if isinstance(item, dict)
    ]


def frame_findings(document: Document) -> list[Finding]:
    """What is wrong with a bundle apart from its objects: its header, and its sections' names and types."""
    data = {key: value for key, value in document.data.items() if value is not None}
    if "kind" not in data and "agents" not in data:
        hint = f"add `kind: {BUNDLE}` if it is one; an agent takes no `apiVersion`"
        return [Finding("missing-key", ("kind",), "this has an `apiVersion` but no `kind`", hint)]
    known = {key: plain_text(_outline(value)) for key, value in data.items() if key in _KEYS}
    return [*_stray_sections(document.data), *schema_findings(_SCHEMA, known)]


def manual_step(section: str, items: Any) -> str | None:
    """What a person must do about a section of v0.4, or None if `migrate` takes care of it."""
    # An export lists the disabled authenticators too.
    if section == "cliAuthAuthenticators" and isinstance(items, list):
        items = [item for item in items if not (isinstance(item, dict) and item.get("enabled") is False)]
    return GONE_SECTIONS.get(section) if items else None


def _outline(section: Any) -> Any:
    """A section without the content of its objects."""
    return (
        [{} if isinstance(item, dict) else item for item in section] if isinstance(section, list) else section
    )


def _stray_sections(data: dict[str, Any]) -> Iterator[Finding]:
    for section in data:
        if section in _LEGACY:
            message = f"`{section}` is a section of gateway v0.4, which v0.5 refuses"
            hint = manual_step(section, data[section]) or MIGRATE_HINT
            yield Finding("legacy-format", (section,), message, hint, at_key=True)
        elif section in _PREVIEW_SECTIONS:
            message, hint = (
                f"the section {quote(section)} is skipped",
                f"{PREVIEW}: use `{_PREVIEW_SECTIONS[section]}`",
            )
            yield Finding("unknown-section", (section,), message, hint, at_key=True)
        elif section not in _KEYS and section != _EXTENSIONS:
            match = nearest(section, (name for name in _KEYS if name not in data))
            hint = (
                did_you_mean(section, match) if match else "it may be for a later version; agentcfg skips it"
            )
            message = f"a bundle has no section {quote(section)}"
            # Skipping a misspelt `agents` would look like deleting them all.
            meant = BY_SECTION.get(match or "")
            rule = "unknown-key" if meant and _holds_objects(data[section], meant) else "unknown-section"
            yield Finding(rule, (section,), message, hint, at_key=True)


def later_sections(document: Document, version: GatewayVersion) -> Iterator[Finding]:
    """The sections of a bundle that came after this version."""
    if _EXTENSIONS in document.data and not version.has_extensions:
        message = f"gateway {version} has no section {quote(_EXTENSIONS)}"
        hint = "it came with gateway v0.7: set `gateway.version`, or remove it"
        yield Finding("unknown-section", (_EXTENSIONS,), message, hint, at_key=True)


def _holds_objects(items: Any, spec: KindSpec) -> bool:
    return isinstance(items, list) and any(
        isinstance(item, dict) and spec.telling_key in item for item in items
    )
