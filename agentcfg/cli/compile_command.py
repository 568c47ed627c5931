"""`agentcfg compile`."""

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import WARNINGS_SHOWN, print_document, print_json, print_lines, print_warnings
from agentcfg.compiler.explain import explain_object
from agentcfg.compiler.run import build_sources
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.render.objects import objects_json, objects_yaml
from agentcfg.render.origins import origin_json, origins_text
from agentcfg.rewrite.bundle import to_bundle
from agentcfg.yamledit.writer import dump_yaml


@click.command("compile")
@project_options()
@format_option("yaml", "json", "bundle")
@click.option("--explain", is_flag=True, help="Show where each value came from.")
@click.option("--show-secrets", is_flag=True, help="Print sensitive values in clear.")
def command(options: Options, output_format: str, explain: bool, show_secrets: bool) -> None:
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
