"""Masking known secrets in text that another program wrote."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote_from_bytes

from agentcfg.data.scalars import well_formed
from agentcfg.data.system_text import from_system
from agentcfg.secrets.by_value import SENSITIVE, hide_literals, hide_url_credentials
from agentcfg.secrets.marks import spell

SHORTEST_SECRET = 6
"""A shorter value is masked only as a whole word: `DEBUG=1` must not eat every number."""
_AS_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}

_LONGEST_ERROR = 300
_BEFORE_AN_ID = r'agent|route|factory|service|provider|field|credential|configured:|routes "[^"]*" and'
_QUOTED = rf'(\b(?:{_BEFORE_AN_ID}) )?"(?:[^"\\]|\\.)*"?'
_ASSIGNED = r"(?<=\w=)\S+"
_LIKE_A_TOKEN = r"(?<![\w+/-])(?:[sv]k-[\w-]+|(?=[A-Za-z_+/-]*\d)[\w+/-]{16,}=*)"
VALUES_FROM_FILES: set[str] = set()
"""All that this process has read from env files and secret files. It serves only for masking."""
_HOLE = "\0"
"""Stands for a masked value between the steps of `mask_gateway_error`, so that none masks the mask."""


def _spellings(value: str) -> set[str]:
    """The forms in which a secret may come back from another program."""
    forms = {value, value.strip()}
    if len(value) >= SHORTEST_SECRET:
        raw = value.encode(errors="replace")
        forms |= {quote_from_bytes(raw, safe=""), b64encode(raw).decode().rstrip("=")}
    for _ in range(2):  # JSON may hold JSON text
        forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
        forms |= {form.translate(_AS_GO_ESCAPES) for form in forms}
    return forms - {""}


def _longest_first(values: Iterable[str]) -> list[str]:
    """Every spelling of the values, in the order to mask them: one may be a part of another."""
    return sorted({form for value in values for form in _spellings(value)}, key=len, reverse=True)


def _pattern(form: str) -> str:
    return re.escape(form) if len(form) >= SHORTEST_SECRET else rf"(?<!\w){re.escape(form)}(?!\w)"


class Redactor:
    """Masks the given values, in their usual encodings too, and literal credentials."""

    def __init__(self, values: Iterable[str]) -> None:
        self._forms = _longest_first(well_formed(from_system(value)) for value in values if value.strip())
        self._pattern = re.compile("|".join(map(_pattern, self._forms)), re.IGNORECASE)

    def text(self, text: str) -> str:
        """The masked text. Shorten a text only after this, or half of a secret would get through."""
        return hide_literals(None, spell(self.known(text)))

    def known(self, text: str) -> str:
        """The text with only the given values masked."""
        text = well_formed(from_system(text))
        return self._pattern.sub(SENSITIVE, text) if self._forms else text

    def cut_text(self, text: str) -> str:
        """As `text`, and also masks the start of a secret at the end of a text that broke off."""
        text = self.text(text)
        starts = (form[:size] for form in self._forms for size in range(SHORTEST_SECRET, len(form)))
        start = max(filter(text.endswith, starts), key=len, default="")
        return text.removesuffix(start) + SENSITIVE if start else text

    def may_go_on(self, text: str) -> bool:
        """Whether a text that ends in white space may end inside a secret, so that it can't be masked yet."""
        starts = (form[: gap.end()] for form in self._forms for gap in re.finditer(r"\s", form))
        in_key = text.rfind("-----BEGIN") >= 0 and text.count("-----", text.rfind("-----BEGIN")) < 4
        return in_key or any(text[-len(start) :].lower() == start.lower() for start in starts)

    def data(self, value: Any) -> Any:
        """A masked copy of JSON data: its texts, keys and numbers."""
        if isinstance(value, dict):
            return {self.text(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        return value if self.known(json.dumps(value)) == json.dumps(value) else SENSITIVE


def mask_gateway_error(text: str, private: Iterable[str]) -> str:
    """A gateway's error text, shortened, with only its own words and the ids that it names left to read.

    It may repeat anything that was sent or is stored, so all that looks like a value is masked too.
    """
    # A secret may be only a part of some field.
    values = {value for value in (*os.environ.values(), *VALUES_FROM_FILES) if len(value) >= SHORTEST_SECRET}
    for form in _longest_first(values.union(private)):
        if form in text:
            text = re.sub(_pattern(form), _HOLE, text)
    text = text[: _LONGEST_ERROR * 10]
    shown, end = [], 0
    for quoted in re.finditer(_QUOTED, text):
        shown += [_mask_tokens(text[end : quoted.start()]), quoted[0] if quoted[1] else _HOLE]
        end = quoted.end()
    text = hide_url_credentials("".join(shown) + _mask_tokens(text[end:])).replace(_HOLE, SENSITIVE)
    return text if len(text) <= _LONGEST_ERROR else text[:_LONGEST_ERROR] + "..."


def _mask_tokens(text: str) -> str:
    return re.sub(_LIKE_A_TOKEN, _HOLE, re.sub(_ASSIGNED, _HOLE, text))
