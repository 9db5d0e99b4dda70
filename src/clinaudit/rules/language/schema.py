"""The shape of a protocol file. Its JSON Schema is generated from these models."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, WithJsonSchema

from clinaudit.errors import quoted
from clinaudit.tables import label_text

MAX_RULES = 1000
MAX_ITEMS = 200
MAX_AXES = 6


def _label(value: object) -> str:
    text = label_text(value) if isinstance(value, str | int | float) else None
    if text is None:
        raise ValueError(
            f"{quoted(value)} is not a label. Write a word or a number that is not blank, "
            "'NA' or 'null'; to abstain, leave the rule out."
        )
    return text


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _missing_code(value: object) -> object:
    return "" if value is None else str(value) if isinstance(value, bool) else value


_SCALAR = {"type": ["string", "number", "boolean"]}
_ONE_OR_MORE = WithJsonSchema({"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]})

Label = Annotated[str, BeforeValidator(_label), WithJsonSchema(_SCALAR)]
Spellings = Annotated[list[Label], BeforeValidator(_as_list), Field(min_length=1), _ONE_OR_MORE]
MissingCode = Annotated[FiniteFloat | str, BeforeValidator(_missing_code)]
Text = Annotated[str, BeforeValidator(lambda x: str(x) if isinstance(x, int | float) else x)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class FeatureEntry(_Strict):
    unit: Text | None = None
    """Shown beside thresholds; nothing is converted."""
    missing: Annotated[list[MissingCode], BeforeValidator(_as_list), _ONE_OR_MORE] = []
    """Values that mean 'not recorded', such as 0 or 999."""
    formula: str | None = None
    """Derives the feature from others, such as 'AST / ALT'."""


class AxisEntry(_Strict):
    feature: Text | None = None
    """The column, derived feature or earlier score that is banded."""
    cuts: list[FiniteFloat] | None = Field(None, min_length=1, max_length=200)
    """Rising cut points; n cuts make n + 1 bands."""
    closed: Literal["left", "right"] = "left"
    """'left' puts a value on a cut in the band above, 'right' in the band below."""
    categories: list[Spellings] | None = Field(None, min_length=1, max_length=200)
    """One band for each category, or for each list of its spellings."""
    condition: str | None = Field(None, alias="if")
    """Two bands: the condition is false, or true."""


class ItemEntry(AxisEntry):
    name: Text | None = None
    by: list[AxisEntry] | None = Field(None, min_length=1, max_length=MAX_AXES)
    """Several axes, for a look-up table; 'points' is then nested, the first axis outermost."""
    points: Annotated[object, WithJsonSchema({"type": ["number", "array"]})]
    """The points of each band; after 'if', one number for when the condition is true."""


class ScoreEntry(_Strict):
    unit: Text | None = None
    labels: dict[FiniteFloat, Text] = {}
    """Other wordings for some totals, such as 30: '>=30'."""
    items: list[ItemEntry] = Field(min_length=1, max_length=MAX_ITEMS)


class RuleEntry(_Strict):
    name: Text | None = None
    condition: str = Field(alias="if")
    """A condition such as 'BMI >= 30 and Sex == "f"'."""
    then: Label
    """The outcome, spelt as in the column of true outcomes."""


class ProtocolFile(_Strict):
    """A clinical protocol for clinaudit."""

    format: Annotated[Literal[1], BeforeValidator(lambda x: 1 if x == "1" else x)]
    """The version of this file format."""
    name: Text | None = None
    source: Text | None = None
    """Where the protocol was published."""
    description: Text | None = None
    ordered: bool = False
    """Whether the first rule that matches wins. Otherwise rules must not disagree."""
    eligible: str | None = None
    """Whom the protocol is for; it abstains for anyone else."""
    labels: dict[Label, Text] = Field({}, max_length=MAX_RULES)
    """The words that reports use for coded outcomes, such as 1: diabetes."""
    features: dict[Text, FeatureEntry | None] = Field({}, max_length=MAX_RULES)
    scores: dict[Text, ScoreEntry] = Field({}, max_length=20)
    """Points scores. Rules, and later scores, use their totals by name."""
    rules: list[RuleEntry] = Field([], max_length=MAX_RULES)
    otherwise: Label | None = None
    """The outcome where no rule applies. Without it, the protocol abstains there."""
