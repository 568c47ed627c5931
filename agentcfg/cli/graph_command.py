"""`agentcfg graph`."""

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import print_document, print_lines
from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.render.graph.formats import graph_dot, graph_mermaid, graph_tree
from agentcfg.render.graph.outline import agent_outline


@click.command("graph")
@click.argument("agent_id", metavar="ID")
@project_options()
@format_option("tree", "mermaid", "dot")
def command(agent_id: str, options: Options, output_format: str) -> None:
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
