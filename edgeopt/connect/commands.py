"""A command from a person, as it comes by MQTT, from the page or from the command line."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from edgeopt.connect.messages import Message

Word = Literal[
    "chatter",
    "undo_chatter",
    "new_edge",
    "measure",
    "withdraw",
    "pause",
    "resume",
    "teach",
    "clear",
]
# How the outcome of a command begins, if it was not carried out.
REFUSED, UNCONFIRMED = "Refused", "Refused until it is confirmed: "
Text = Annotated[str, Field(max_length=200)]


def _word(value: object) -> object:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


class Command(Message):
    """With no `tool`, it is for the one in the spindle. `who` and `via` are the sender's word."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    command: Annotated[Word, BeforeValidator(_word)]
    frequency_hz: Annotated[float, Field(ge=5, le=50_000)] | None = None
    ra_um: Annotated[float, Field(gt=0, le=1000)] | None = None
    rz_um: Annotated[float, Field(gt=0, le=5000)] | None = None
    wear_mm: Annotated[float, Field(ge=0, le=2)] | None = None
    confirmed: bool | None = None
    entry: Text | None = None
    who: Text | None = None
    via: Text | None = None
    id: Text | None = None

    @property
    def results(self) -> dict[str, float]:
        return {name: value for name in ("ra_um", "rz_um") if (value := getattr(self, name))}

    @property
    def measured(self) -> dict[str, float]:
        return self.results | ({} if self.wear_mm is None else {"wear_mm": self.wear_mm})

    @model_validator(mode="after")
    def _require_its_values(self) -> Self:
        if unknown := sorted(self.model_extra or ()):  # a misspelt value must not go unnoticed
            raise ValueError(f"has no field {unknown[0]:.40}")
        if bool(self.measured) != (self.command == "measure"):
            raise ValueError("takes ra_um, rz_um or wear_mm only with measure, which needs one")
        if self.frequency_hz and self.command != "chatter":
            raise ValueError("takes frequency_hz only with chatter")
        if self.entry and self.command != "withdraw":
            raise ValueError("takes an entry only with withdraw")
        return self
