"""What `run` shows. All that a model or a tool says is masked, and stays text."""

import json
import re
from collections.abc import Iterator

from agentcfg.evals.engines.collectors import Event, ToolCall
from agentcfg.outputs.reports import RunOutput
from agentcfg.render.lines import Line, clip, paint
from agentcfg.secrets.redaction import Redactor
from agentcfg.text import escape_hidden

_RESULT_CHARACTERS = 2_000
_LAST_WORD = re.compile(r"(?<!\S)\S*\Z")


class AnswerStream:
    """Gives out a message word by word, and holds back what may turn out to be a part of a secret."""

    def __init__(self, hide: Redactor) -> None:
        self._hide = hide
        self._pending = self._shown = ""
        self._started = False

    def add(self, fragment: str) -> str:
        """The text that can be printed now."""
        self._pending, self._started = self._pending + fragment, self._started or bool(fragment)
        if not re.search(r"\s", fragment) or self._hide.may_go_on(words := _LAST_WORD.sub("", self._pending)):
            return ""
        if words.rpartition("\n")[2].lstrip().startswith("::"):  # the whole line tells if it is a CI command
            return ""
        text = self._unshown(self._hide.text(words))
        if words.endswith("\n"):
            self._pending, self._shown = self._pending[len(words) :], ""
        return text

    def end(self, whole: str = "") -> str:
        """The rest of the message. `whole` is used if no fragment came."""
        rest = self._pending if self._started else whole
        text = self._unshown(self._hide.cut_text(rest))
        self._pending, self._shown, self._started = "", "", False
        return text + ("\n" if rest and not rest.endswith("\n") else "")

    def _unshown(self, masked: str) -> str:
        painted = "\n".join(paint(line.removesuffix("\r").expandtabs(4)) for line in masked.split("\n"))
        text, self._shown = painted[len(self._shown) :], painted
        return text


def event_lines(event: Event, hide: Redactor) -> Iterator[Line]:
    """A call, or how it ended."""
    text = hide.text(event.data)
    if event.type == "tool_call":
        yield [("-> ", "cyan"), escape_hidden(text)]
    elif event.type == "permission" and text.endswith(" denied"):
        yield [("<- ", "cyan"), (text, "yellow")]
    elif event.type == "tool_result":
        for number, line in enumerate(clip(text, _RESULT_CHARACTERS).splitlines()):
            yield [("   " if number else "<- ", "cyan"), (line.expandtabs(4), "dim")]


def question_text(call: ToolCall, hide: Redactor) -> str:
    """The question about a call, with all of its arguments."""
    detail = json.dumps(call.arguments, ensure_ascii=False) if call.arguments else call.title
    return paint(escape_hidden(hide.text(f"Allow {call.name} {detail}".rstrip()))) + "? [y/N] "


def closing_lines(output: RunOutput) -> Iterator[Line]:
    """The notes, and then tokens and cost."""
    yield ""
    for note in output["notes"]:
        yield [("note: ", "yellow"), note]
    read, written, cost = output["input_tokens"], output["output_tokens"], output["cost_usd"]
    if read is None and any(turn["error"] for turn in output["turns"]):
        return  # it would read as a part of the failure
    tokens = "tokens unknown" if read is None else f"{read:,} tokens in, {written:,} out"
    price = "cost unknown" if cost is None else "under $0.0001" if cost < 1e-4 else f"about ${cost:.4f}"
    yield [(f"{output['model']} on {output['engine']}: {tokens}, {price}.", "dim")]
