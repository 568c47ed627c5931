"""The project file, `agentcfg.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.json_schema import WithJsonSchema

from agentcfg.data.scalars import NOT_BLANK
from agentcfg.data.trees import KeyPath
from agentcfg.model.base import Duration, Frozen
from agentcfg.model.versions import parse_version
from agentcfg.secrets.marks import VARIABLE_NAME

PROJECT_FILE = "agentcfg.yaml"
AUTH_VARIABLE = "AGW_ADMIN_BASIC_AUTH"
VARIABLE_PATTERN = f"^{VARIABLE_NAME}$"
ENVIRONMENT_PATTERN = "^[A-Za-z0-9][A-Za-z0-9_.-]*$"

Level = Literal["off", "warning", "error"]
Requirement = Literal["never", "risky", "always"]
RiskRule = Literal[
    "gate-loosened", "secret-exposed", "approval-removed", "undoes-rollback", "older-commit", "route-opened",
    "root-widened", "provider-added", "runtime-changed", "tool-added", "tool-changed", "key-widened",
    "drift-overwritten", "drift-accepted", "enabled", "limit-raised", "deleted", "model-changed",
    "prompt-changed",
]  # fmt: skip
"""The rules of risks, the gravest first."""
ON_REQUEST: frozenset[RiskRule] = frozenset({"model-changed", "prompt-changed"})
"""The risks that are reported only where `approval.risks` names them."""
Variables = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "propertyNames": {"pattern": VARIABLE_PATTERN}})
]


def _positive(nanoseconds: int) -> int:
    if nanoseconds <= 0:
        raise ValueError("must be more than zero")
    return nanoseconds


def _version(written: object) -> str:
    return str(parse_version(str(written)))


def is_gateway(location: str) -> bool:
    """Whether a store, with its variables filled in, is a gateway's URL."""
    return location.strip().lower().startswith(("http://", "https://"))


class TelegramExecutor(Frozen):
    """A telegram-executor that asks for approval in a chat."""

    url: str = Field(description="The executor's base URL.")
    listen: str = Field(description="The `host:port` on which `apply` waits for the answer.")
    callback_url: str = Field(description="The URL by which the executor reaches that listener.")


class Approval(Frozen):
    """The approval gate."""

    require: Requirement = Field("never", description="`risky` holds plans that have a risk; `always`, all.")
    timeout: Annotated[Duration, AfterValidator(_positive)] = Field(
        3600 * 10**9, description="How long a request, and its approval, lasts. Default `1h`."
    )
    telegram_executor: TelegramExecutor | None = Field(None, description="Also ask in a Telegram chat.")
    risks: tuple[RiskRule, ...] | None = Field(
        None,
        description="With `risky`, the risks that need approval. `gate-loosened` always does. "
        "Default: all but `model-changed` and `prompt-changed`.",
    )
    signers: str = Field(
        "", description="An OpenSSH allowed-signers file in the project. Only their signatures then approve."
    )
    emergency: bool = Field(False, description="Allow a rollback to skip the approval in an emergency.")


class GatewaySettings(Frozen):
    """A gateway's version, and how to reach it. But for `version`, text may read any `${VARIABLE}`."""

    version: Annotated[str, BeforeValidator(_version), WithJsonSchema({"type": ["string", "number"]})] = (
        Field("", description="The version that sources are checked for, such as 0.6 or 0.7.3. Default 0.5.")
    )
    basic_auth: str = Field(
        "", description="`user:password` for the Admin API. Default: `AGW_ADMIN_BASIC_AUTH`.", repr=False
    )
    headers: dict[str, str] = Field({}, description="Extra headers for the Admin API.", repr=False)
    ca_file: str = Field("", description="A PEM file of the authorities to trust.")
    client_cert: str = Field("", description="A PEM client certificate, for mutual TLS.")
    client_key: str = Field("", description="The certificate's key, if it is in a file of its own.")
    timeout: Duration = Field(30 * 10**9, description="The limit for each request. Default `30s`.")
    turns_url: str = Field("", description="The listener that serves turns, for `test --engine gateway`.")
    virtual_key: str = Field("", description="The key's secret value, for routes that need one.", repr=False)


class Settings(Frozen):
    """The settings of one environment. At the top of the project file, they are defaults for all."""

    store: str = Field(
        "",
        description="A SQLite path, a `postgresql://` URL or a gateway's `http(s)://` URL. "
        "Default `.agentcfg/<environment>.db`.",
        repr=False,
    )
    ledger: str = Field(
        "",
        description="Required for a gateway: the SQLite path or `postgresql://` URL of its ledger.",
        repr=False,
    )
    gateway: GatewaySettings | None = Field(None, description="A gateway's version, credentials and TLS.")
    vars: Variables = Field({}, description="Values for `${NAME}` in sources. They are not secret.")
    prune: bool = Field(False, description="Delete objects that the project owns and no longer defines.")
    manage: tuple[str, ...] = Field(
        (), description="What the project owns besides the objects in its ledger, each as `KIND/GLOB`."
    )
    protect: tuple[str, ...] = Field((), description="What is never deleted: globs of ids, or `KIND/GLOB`.")
    released: tuple[str, ...] = Field(
        (), description="What it no longer owns, and does not delete: globs of ids, or `KIND/GLOB`."
    )
    external: tuple[str, ...] = Field(
        (), description="What the sources name and others own: globs of ids, or `KIND/GLOB`."
    )
    max_deletes: int = Field(5, ge=0, description="More deletions need `--allow-mass-delete`. Default 5.")
    approval: Approval | None = Field(None, description="When a second person must agree to an apply.")


class ProjectFile(Settings):
    """An agentcfg project."""

    name: str = Field(
        pattern=NOT_BLANK, description="The owner that the ledger records for the project's objects."
    )
    sources: tuple[str, ...] = Field(
        (".",), min_length=1, description="Folders and files to compile. Default: the project's folder."
    )
    shared: tuple[Annotated[str, Field(pattern=NOT_BLANK)], ...] = Field(
        (), description="Folders in the same git repository whose templates and policies the project uses."
    )
    exclude: tuple[str, ...] = Field(
        (), description="Files and folders that are not sources, as in a `.gitignore`."
    )
    secrets: tuple[Annotated[str, Field(pattern=VARIABLE_PATTERN)], ...] = Field(
        (), description="The only names that sources may read from the process environment."
    )
    factories: tuple[str, ...] = Field((), description="The `custom` topologies compiled into the gateway.")
    rules: dict[str, Level] = Field({}, description="Levels for lints, by rule id.")
    environments: dict[str, Settings] = Field(
        {},
        description="The environments, by name. Without any, there is one named `default`.",
        json_schema_extra={"propertyNames": {"pattern": ENVIRONMENT_PATTERN}},
    )

    def blocks(self) -> dict[KeyPath, Settings]:
        """The settings at the top of the file and those of each environment, by their paths."""
        return {(): self, **{("environments", name): own for name, own in self.environments.items()}}
