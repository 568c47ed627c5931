"""`agentcfg compile` and `graph`: the commands that show what the sources compile to."""

import os
import re
from dataclasses import replace
from pathlib import Path

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import WARNINGS_SHOWN, print_lines, print_result, print_warnings
from agentcfg.compiler import compile_sources
from agentcfg.compiler.build import Build
from agentcfg.compiler.explain import explain_object
from agentcfg.compose.project import Options
from agentcfg.data.system_text import to_system
from agentcfg.errors import AgentNotFoundError, UsageError
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key
from agentcfg.queries.access import source_reach
from agentcfg.reach.groups import fleet_groups
from agentcfg.render.agent_graph import outline
from agentcfg.render.fleet_graph import fleet_picture, fleet_text
from agentcfg.render.graph import graph_dot, graph_mermaid, graph_tree, tree_picture
from agentcfg.render.objects import objects_json, objects_yaml, origin_json, origins_text
from agentcfg.rewrite.bundle import to_bundle
from agentcfg.text import quote, suggest
from agentcfg.yamledit.writer import dump_yaml


@click.command("compile")
@project_options()
@format_option("yaml", "json", "bundle")
@click.option("--explain", is_flag=True, help="Show where each value came from.")
@click.option("--show-secrets", is_flag=True, help="Print sensitive values in clear.")
def compile_objects(options: Options, output_format: str, explain: bool, show_secrets: bool) -> None:
    """Print the objects as the gateway would store them.

    The bundle format is a file for the gateway's own CLI, in which secrets stay `${NAME}`.

    \b
    Examples:
      agentcfg compile --env prod
      agentcfg compile --env prod --explain agents/support.yaml
      agentcfg compile --env prod --format bundle > gateway.bundle.yaml
    """
    as_bundle = output_format == "bundle"
    if explain and as_bundle:
        raise UsageError("a bundle has no place for --explain", hint="leave out one of the two")
    builds: list[Build] = []
    desired = compile_sources(
        options, read_secrets=show_secrets and not as_bundle, warnings_per_rule=WARNINGS_SHOWN, builds=builds
    )
    print_warnings(desired.warnings, desired.more_warnings)
    if as_bundle:
        print_result(dump_yaml(to_bundle(desired, show_secrets=show_secrets)))
        return
    shown = {
        key: item.wire if show_secrets else item.masked()
        for key, item in desired.objects.items()
        if desired.selected is None or key in desired.selected
    }
    origins = [row for key, wire in shown.items() if explain for row in explain_object(builds[0], key, wire)]
    if output_format == "json":
        print_result(objects_json(shown) | ({"origins": list(map(origin_json, origins))} if explain else {}))
    else:
        print_result(origins_text(origins) if explain else objects_yaml(shown))


@click.command("graph")
@click.argument("agent_id", metavar="[ID|GLOB]", default="*", required=False)
@project_options()
@format_option("tree", "mermaid", "dot")
def graph(agent_id: str, options: Options, output_format: str) -> None:
    """Draw the fleet, or one agent's topology, models and tools.

    Without an ID, or with a glob, it draws callers, routes, agents, services and providers, and groups
    those that are alike. With an ID, each node shows what it really gets, after inheritance. Tools after
    "runs" need no approval, and those after "asks first" do. It reads no store and no secret.

    \b
    Examples:
      agentcfg graph --env prod --format dot | dot -Tsvg -o fleet.svg
      agentcfg graph 'shop-*' --env prod
      agentcfg graph support --env prod
      agentcfg graph support agents/ --format mermaid
    """
    if re.search(r"/|^\.\.?$|\.(ya?ml|json)$", agent_id) and os.path.lexists(path := to_system(agent_id)):
        agent_id, options = "*", replace(options, paths=(Path(path), *options.paths))
    desired = compile_sources(options, read_secrets=False, warnings_per_rule=0)
    chosen = desired.objects if desired.selected is None else desired.selected
    named = desired.objects.get(Key("agent", agent_id))
    if named and (root := outline(named.masked(), desired.catalog)):
        lines, picture = graph_tree(root), tree_picture(root)
    elif agents := {key for key in chosen if key.kind == "agent" and fits_any(key.id, [agent_id])}:
        groups = fleet_groups(
            source_reach(desired), agents, whole=agent_id == "*" and desired.selected is None
        )
        lines, picture = fleet_text(groups), fleet_picture(groups)
    else:
        known = [agent.id for agent in desired.agents]
        raise AgentNotFoundError(
            f"there is no agent {quote(agent_id)} in environment {quote(desired.environment.name)}",
            hint=suggest(agent_id, known) if known else "the sources define no agent there",
        )
    if output_format == "tree":
        print_lines(lines)
    else:
        print_result("\n".join(graph_mermaid(picture) if output_format == "mermaid" else graph_dot(picture)))
