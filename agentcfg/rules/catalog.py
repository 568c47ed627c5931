"""Every rule that a finding can name. Its page, with examples, is what `agentcfg explain` prints."""

from typing import NamedTuple

from agentcfg.diagnostics import Severity


class Rule(NamedTuple):
    """One rule. The project file can set the level of a lint, and `severity` is then its default."""

    id: str
    severity: Severity
    summary: str
    contract: tuple[str, ...]
    """The rule's numbers in `tests/data/conformance.jsonl`, such as A12. `explain` accepts them too."""
    fixed: bool = False
    """Whether it is an error that the project file can't lower."""
    may_be_meant: bool = False
    """Whether an ignore comment silences it even as an error, since only the author can tell a slip."""


def _error(rule_id: str, summary: str, contract: str = "") -> Rule:
    return Rule(rule_id, "error", summary, tuple(contract.split()), fixed=True)


def _lint(rule_id: str, summary: str, contract: str = "", *, may_be_meant: bool = False) -> Rule:
    return Rule(rule_id, "warning", summary, tuple(contract.split()), may_be_meant=may_be_meant)


def _strict_lint(rule_id: str, summary: str, *, may_be_meant: bool = False) -> Rule:
    """A lint that is an error by default, since what is applied would not be what the source seems to say."""
    return Rule(rule_id, "error", summary, (), may_be_meant=may_be_meant)


_ALL = (
    # Files
    _error("no-sources", "The sources are missing, or define no object"),
    _error("unreadable-file", "A file or folder can't be read"),
    _error("bad-link", "A link is broken, loops or leaves the project"),
    _error("nested-project", "Another project file lies among the sources"),
    _error("bad-encoding", "A file is not valid UTF-8, UTF-16 or UTF-32"),
    _error("yaml-syntax", "A file is not valid YAML"),
    _error("json-syntax", "A .json file is not valid JSON"),
    _error("unknown-tag", "A value has a YAML tag outside the core schema"),
    _error("duplicate-key", "A key is given twice", "L03 L06"),
    _error("limit-exceeded", "A file is too large, too deep, or expands too far"),
    # Shape
    _error("unknown-kind", "A document's kind is not known"),
    _error("legacy-format", "A document is written for gateway v0.4", "L01"),
    _error("unknown-key", "A key is not known, so the gateway would drop it", "L01 L02"),
    _error("wrong-type", "A value has the wrong type", "A01 A02"),
    _error("invalid-value", "A value is not allowed", "A02 A03 A04 A08 A10 A15 A20 A26 A33 A47"),
    _error(
        "missing-key",
        "A required value is missing or blank",
        "A05 A06 A07 A09 A10 A11 A22 A23 A24 A27 A38 A44 A55 A57 A60 A62",
    ),
    _error("negative-number", "A count or a limit is negative", "A16 A29 A43 A46 A48 A53 A64 A65"),
    # Composition
    _error("unknown-template", "`extends` names no template"),
    _error("template-cycle", "Templates extend each other in a circle"),
    _error("unknown-environment", "A document names an environment that the project lacks"),
    _error("unknown-variable", "`${NAME}` is neither a var nor a declared secret"),
    _error("unfilled-placeholder", "A var or a secret is written in another tool's way, so is not filled in"),
    _error("missing-secret", "A secret that the command needs is not set"),
    _error(
        "misplaced-secret", "A secret would become part of an id, an expanded file or a locked tool's name"
    ),
    _error("bad-include", "`$file` or `$skill` names something that can't be included"),
    _error("bad-directive", "`$replace`, `$append` or `$remove` is misused"),
    _error("unmatched-remove", "`$remove` matches no item"),
    _error("bad-rule-level", "The project sets a level for an unknown rule, or lowers an error"),
    _error("invalid-policy", "A policy's schema or id can't be used"),
    # One agent
    _error("foreign-runtime", "A block belongs to another runtime, so the gateway would drop it", "L04"),
    _error("reserved-id", "An id can't be addressed in the gateway's Admin API"),
    _error("relative-path", "A working directory or a root is not absolute", "A12 A13 L05"),
    _error("cwd-outside-roots", "No allowed root holds the working directory", "A14"),
    _error("bad-env-entry", "An `env` entry can't be given to a process", "A17 A18 A19"),
    _error("wrong-adapter", "The Codex adapter is not `codex-acp`", "A21"),
    _error("unlisted-route", "A model's route is not in `routes.llm_route_ids`", "A25"),
    _error("unlisted-service", "A tool's service is not in `resources.mcp_service_ids`", "A28"),
    _error("blank-tool-list", "A list of blank tool names would grant every tool", "L13"),
    _error("planexecute-retry", "A `planexecute` node has or inherits a model with `retry`", "A30 A40 M01"),
    _error("no-model-route", "A node inherits a model that has no route", "M02"),
    _error("topology-too-deep", "Topologies nest more than 4 deep", "A31"),
    _error("misplaced-setting", "A setting is refused where it stands", "A32 A34 A36 A37 A41 A42 A49"),
    _error("missing-sub-agents", "A topology that needs children has none", "A35"),
    _error("unknown-factory", "A custom topology's factory is not declared", "A39"),
    _error(
        "duplicate-name", "Two items of a list, such as sub-agents or skills, share a name", "A45 A56 A61"
    ),
    _error("bad-auto-approve", "An auto-approve entry names no tool of the agent", "A50 A51"),
    _error("empty-middleware", "An enabled middleware has nothing to work with", "A52 A54 A59"),
    _error("content-too-large", "Documents or skills total more than 1 MiB", "A58 A63"),
    _error("bad-card-url", "The gateway would refuse an http agent's `card_url`"),
    _error("removed-key", "The declared gateway version refuses a key that earlier ones took"),
    # Models and LLM routes
    _error("reversed-enabled", "The gateway would enable or disable a managed model against what is written"),
    _error("foreign-target", "A key belongs to the other type of target, so the gateway would drop it"),
    _error("two-providers", "A direct LLM route names two different providers"),
    _error("bad-default-model", "An LLM route's default model is unknown, or is not the only default"),
    # Across objects
    _error("bad-a2a-route", "An `a2a` route lacks a host, GET and POST, or an http agent"),
    _error("ambiguous-routes", "Two routes tie, which gateway v0.7.3 refuses"),
    _error("duplicate-id", "Two documents share an id", "X01"),
    _error("route-conflict", "Two agents claim one LLM or MCP route", "X02"),
    _error("unknown-agent", "An agent route leads to no agent", "X03 X04"),
    _error("unknown-model", "An agent asks a logical LLM route for a model that it does not offer"),
    _error("model-without-tools", "An agent has tools, and its model can't call any"),
    _error("dangling-reference", "A bundle's agent refers to something that the bundle lacks", "X05 M03"),
    # The lock file
    _error("bad-lock", "The lock file is damaged, in a merge conflict, or from a newer agentcfg"),
    _error("stale-lock", "A service's settings differ from those that were locked"),
    _error("unknown-tool", "A tool's name or glob fits none of its service's tools"),
    _error("tool-clash", "Two tools of one node have the same name, by the lock file"),
    _lint("unlocked-service", "The lock file has no entry for an MCP service"),
    _lint("unpinned-server", "A server is started from a package or an image without a version"),
    # Tests
    _error("test-invalid", "A test can't be run as written"),
    _error("test-no-checks", "A test checks nothing"),
    _error("test-unknown-agent", "A test names no agent"),
    _error("test-cannot-pass", "A test needs a tool, skill or sub-agent that its agent lacks"),
    _lint("test-unknown-name", "A test mentions a tool or skill that its agent lacks"),
    _lint("test-misleading", "A check passes on the mock for another reason than it seems to"),
    # Lints
    _lint("literal-credential", "A credential is written in a source"),
    _lint("empty-secret", "A secret is set, but empty"),
    _lint("untrimmed-secret", "A secret of one line has white space around it", may_be_meant=True),
    _lint(
        "skipped-source", "A source in a skill's folder, or a submodule that is not checked out, is not read"
    ),
    _lint("misspelt-kind", "A selector starts with what looks like a kind, but is none"),
    _strict_lint(
        "misspelt-power",
        "A policy forbids what looks like a tool or provider in use, but is none",
        may_be_meant=True,
    ),
    _strict_lint("cut-text", "A `#` or a comma cuts a text short"),
    _strict_lint("bare-key", "A key with nothing under it removes a setting"),
    _strict_lint("empty-tool-list", "An empty list of tools allows every tool"),
    _lint("doubtful-include", "An included file may hold a merge conflict"),
    _strict_lint("unfilled-var", "A var in an included file is not filled in"),
    _lint("doubtful-skill", "A SKILL.md departs from the Agent Skills specification"),
    _lint("unsent-skill-file", "A skill names a file that does not reach the agent"),
    _lint("unused-var", "Nothing uses a `--var`"),
    _lint("open-route", "A route needs no key"),
    _lint("unusable-model", "Every candidate of an agent's model is disabled"),
    _lint("tied-routes", "Two routes match the same requests equally well"),
    _lint("overwritten-protocol", "The gateway would replace a route's `protocol` or `kind`"),
    _lint("unknown-section", "A bundle has a section that the gateway would drop"),
    _lint("undefined-reference", "The sources name an object that they do not define", "L20"),
    _lint("awkward-id", "An id needs escaping in a URL", "L17"),
    _lint("negative-idle-ttl", "A negative `idle_ttl` acts as never", "L07"),
    _lint("unused-codex", "A `codex` block has no effect on `opencode`", "L08"),
    _lint("blank-override-key", "A blank `config_overrides` key is skipped", "L09"),
    _lint("invalid-endpoint", "An address is not a URL", "L10"),
    _lint("http-not-runnable", "The gateway's version can run no turns on an http agent", "M12"),
    _lint("sampling-range", "`temperature` or `top_p` is outside what models take", "L11"),
    _lint("routeless-model", "A model block without a route is ignored", "L12"),
    _lint("unused-iterations", "`max_iterations` has no effect on this kind", "L14"),
    _lint("unused-node-setting", "A prompt, generation or tools has no effect on this kind", "L15"),
    _lint("unused-middleware", "A middleware has no effect under this root kind", "L16"),
    _lint("middleware-not-enabled", "A middleware has settings, but no `enabled`"),
    _lint("unused-permission", "A permission setting has no effect", "L19"),
    _lint("repeated-service", "A node selects one service twice", "L18"),
    _lint("tool-name-clash", "Two tools of one node have the same name", "M09"),
    _lint("missing-description", "A head can't tell when to use a sub-agent", "M07"),
    _lint("unbounded-loop", "A loop runs until the turn times out", "M08"),
    _lint("unresolved-import", "An `@import` names no document", "M10"),
    _strict_lint("empty-route-list", "An empty `allowed_route_ids` allows every route"),
    _lint("untrimmed-value", "A name has white space around it, which the gateway keeps"),
    _lint("doubtful-number", "A number is negative, or is a 0 that stands for the default"),
    _lint("other-transport", "A setting of an MCP service is for another transport"),
    _lint("unstartable-command", "Only a shell could start an MCP service's command"),
    _lint("unmatchable-route", "No request has a route's host, prefix or method"),
    _lint("foreign-placeholder", "Another tool's placeholder would be used as text"),
    _lint("doubled-part", "A value repeats what the gateway adds to it"),
    _lint("qualified-tool", "A tool's name has its service in front"),
    _lint("no-permissions", "An agent has tools and no `permissions`, so it never asks"),
)

RULES = {rule.id: rule for rule in _ALL}
