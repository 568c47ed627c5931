"""`agentcfg compile` and `graph`: the commands that show what the sources compile to."""

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import WARNINGS_SHOWN, print_document, print_json, print_lines, print_warnings
from agentcfg.compiler import compile_sources
from agentcfg.compiler.explain import explain_object
from agentcfg.compiler.run import build_sources
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.render.graph import agent_outline, graph_dot, graph_mermaid, graph_tree
from agentcfg.render.objects import objects_json, objects_yaml, origin_json, origins_text
from agentcfg.rewrite.bundle import to_bundle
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
    build, desired = build_sources(
        options, read_secrets=show_secrets and not as_bundle, warnings_per_rule=WARNINGS_SHOWN
    )
    print_warnings(desired.warnings, desired.more_warnings)
    if as_bundle:
        print_document(dump_yaml(to_bundle(desired, show_secrets=show_secrets)))
        return
    shown = {
        key: item.wire if show_secrets else item.masked()
        for key, item in desired.objects.items()
        if desired.selected is None or key in desired.selected
    }
    origins = [row for key, wire in shown.items() if explain for row in explain_object(build, key, wire)]
    if output_format == "json":
        print_json(objects_json(shown) | ({"origins": list(map(origin_json, origins))} if explain else {}))
    elif explain:
        print_lines(origins_text(origins))
    else:
        print_document(objects_yaml(shown))


@click.command("graph")
@click.argument("agent_id", metavar="ID")
@project_options()
@format_option("tree", "mermaid", "dot")
def graph(agent_id: str, options: Options, output_format: str) -> None:
    """Draw an agent's topology, models and tools.

    Each node shows what it really gets, after inheritance. Tools after "runs" need no approval, and those
    after "asks first" do. Only the sources are read: no store, and no secret.

    \b
    Examples:
      agentcfg graph support --env prod
      agentcfg graph support agents/ --format mermaid
      agentcfg graph support --format dot | dot -Tsvg -o support.svg
    """
    root = agent_outline(compile_sources(options, read_secrets=False, warnings_per_rule=0), agent_id)
    if output_format == "tree":
        print_lines(graph_tree(root))
    else:
        print_document("\n".join(graph_mermaid(root) if output_format == "mermaid" else graph_dot(root)))
