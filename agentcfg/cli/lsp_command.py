"""`agentcfg lsp`."""

import gc
import logging
import os
import signal

import click

from agentcfg.cli.output import Exit
from agentcfg.errors import missing_extra
from agentcfg.interrupts import on_stop_signals


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, help="The default. Some editors pass it.")
def command() -> Exit:
    """Serve an editor, as a language server on stdin and stdout.

    It shows the findings of `validate` for unsaved buffers, with their fixes, and offers completion, hover,
    definitions, references, renames and formatting. It reads no secret, opens no store and writes no file.

    \b
    Examples:
      agentcfg lsp
    """
    try:
        from agentcfg.lsp.server import Server
    except ImportError:
        raise missing_extra("lsp", "the language server needs pygls") from None
    if not os.environ.get("AGENTCFG_DEBUG"):  # pygls logs whole messages, and a buffer may hold a credential
        logging.disable()
    gc.set_threshold(20_000, 3, 3)  # unlike a command, each check leaves the last one's cycles behind
    server = Server()
    # There is nothing to clean up. A handler would run only once the event loop wakes, and it may never.
    with on_stop_signals(signal.SIG_DFL):
        server.start_io(stdout=os.fdopen(os.dup(1), "wb"))  # a copy, since pygls closes it
    return Exit.OK if server.was_shut_down else Exit.FAILED
