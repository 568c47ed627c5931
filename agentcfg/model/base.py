"""What the models share: field types that normalize, and the wire form.

A model is normalized by construction and can't be changed. It checks types only: whether the values make
sense is for `agentcfg.rules`, which reports every problem where pydantic would stop at some.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NoReturn, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.json_schema import WithJsonSchema

from agentcfg.data import scalars
from agentcfg.data.trees import Wire
from agentcfg.model.versions import GatewayVersion
from agentcfg.secrets.marks import MARK_START


class FrozenMap(dict[str, str]):
    """A string map that can't be changed, so that a model holding one can be shared."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this mapping is read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, str]]]:
        return type(self), (dict(self),)


def _sorted_map(values: Mapping[str, str]) -> Mapping[str, str]:
    return FrozenMap(sorted(values.items()))


def lower(text: str) -> str:
    """The text in the gateway's lower case. A text with a secret's mark stays as it is, to keep the name."""
    if MARK_START in text:
        return text
    # Python alone would make two characters of a dotted I, and give a word's last sigma another form.
    return text.replace("\u0130", "i").replace("\u03a3", "\u03c3").lower()


def _nanoseconds(value: object) -> object:
    return scalars.parse_duration(value) if isinstance(value, str) else value


_INT64 = {"type": "integer", "minimum": scalars.INT64_MIN, "maximum": scalars.INT64_MAX}
_FLOAT32 = {"exclusiveMinimum": -scalars.FLOAT32_OVERFLOW, "exclusiveMaximum": scalars.FLOAT32_OVERFLOW}
RFC3339 = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$"

# pydantic trims Unicode's White_Space, which is the gateway's set too.
Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Lowered = Annotated[Trimmed, AfterValidator(lower)]
IdList = Annotated[tuple[Trimmed, ...], AfterValidator(scalars.id_list)]
StringMap = Annotated[Mapping[str, str], AfterValidator(_sorted_map)]
TrimmedKeyMap = Annotated[Mapping[Trimmed, str], AfterValidator(_sorted_map)]
Int64 = Annotated[int, WithJsonSchema(_INT64)]
Float32 = Annotated[float, AfterValidator(scalars.float32), WithJsonSchema({"type": "number", **_FLOAT32})]
Nanoseconds = Annotated[
    int,
    BeforeValidator(_nanoseconds),
    WithJsonSchema({**_INT64, "type": ["integer", "string"], "pattern": scalars.DURATION_PATTERN}),
]
Duration = Annotated[
    int,
    BeforeValidator(_nanoseconds),
    WithJsonSchema({"type": "string", "pattern": scalars.DURATION_PATTERN}),
]
"""A duration, written as `90s` or `1h30m` and held as nanoseconds."""
Timestamp = Annotated[datetime, WithJsonSchema({"type": "string", "format": "date-time", "pattern": RFC3339})]


def choice(default: str, choices: tuple[str, ...], description: str, *, any_case: bool = False) -> Any:
    """A text field with known values. Editors offer them; a rule checks them, after normalization."""
    keyword = "x-choices-any-case" if any_case else "x-choices"
    return Field(default, description=description, json_schema_extra={keyword: list(choices)})


def always(value: str) -> Any:
    """A text field that the gateway overwrites with `value`, whatever is written."""
    description = f"The gateway always stores `{value}`."
    return Field(value, description=description, json_schema_extra={"x-always": [value]})


def among(choices: tuple[str, ...]) -> Any:
    """Known values for the items of a list, as `choice` gives them for a text field."""
    return Field(json_schema_extra={"x-choices": list(choices)})


class Frozen(BaseModel):
    """A document, or a part of one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)


class WireModel(Frozen):
    """A part of a gateway object. Fields are declared in the gateway's output order."""

    ALWAYS: ClassVar[tuple[str, ...]] = ()
    """Keys that are written even when empty. Blocks and floats are written whenever they are present."""

    def to_wire(self) -> Wire:
        """The gateway's JSON form, without timestamps."""
        wire: Wire = {}
        for name, value in self.__dict__.items():
            kind = type(value)
            if kind is str or kind is int or kind is bool:
                if value or name in self.ALWAYS:
                    wire[name] = value
            elif value is None or kind is datetime:
                continue
            elif kind is tuple or kind is list:
                if value:
                    wire[name] = [item if isinstance(item, str) else item.to_wire() for item in value]
            elif kind is float:
                wire[name] = int(value) if value.is_integer() and abs(value) < 2**53 else value
            elif isinstance(value, dict):
                if value:
                    wire[name] = dict(value)
            else:
                wire[name] = value.to_wire()
        return wire


class GatewayObject(WireModel):
    """A whole object, of one of the kinds in `agentcfg.model.kinds`."""

    if TYPE_CHECKING:  # each kind declares it, at its place in the gateway's order
        id: str = ""

    def in_dialect(self, version: GatewayVersion) -> Self:
        """The object as this version stores it. Construction does only what every version does."""
        return self
