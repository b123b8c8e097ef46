"""TOML files that people write by hand, such as plans and policies, checked against a model."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from hideleaf.spec.canonical import spell
from hideleaf.spec.errors import PlanError
from hideleaf.spec.output import PathName

MAX_SETTINGS_BYTES = 4 << 20
Model = TypeVar("Model", bound=BaseModel)
ListedValue = Annotated[
    str, BeforeValidator(lambda v: spell(v) if isinstance(v, int | float) else v)
]
"""A cell's value in a list, where a number needs no quotes."""


class Settings(BaseModel):
    """Strict by design: a typo must never release a column in the clear."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    descriptive: ClassVar[set[str]] = set()
    """Settings that do not bear on protection, which the fingerprint leaves out."""

    def stored(self) -> dict[str, Any]:
        # Leaving defaults out keeps old fingerprints the same when a setting is added.
        return self.model_dump(by_alias=True, exclude_defaults=True)

    def protective(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.stored().items() if name not in self.descriptive
        }


def read_settings(path: PathName, model: type[Model], noun: str, newest: int) -> Model:
    """Return the file's settings. `noun` says what it is, and `newest` which format is known."""
    with Path(path).open("rb") as file:
        settings = parse_toml(file.read(MAX_SETTINGS_BYTES + 1), f"the {noun} {path}")
    return checked_settings(settings, model, str(path), noun, newest)


def parse_toml(content: bytes, source: str, limit: int = MAX_SETTINGS_BYTES) -> dict[str, Any]:
    if len(content) > limit:
        raise PlanError(f"{source} is over the limit of {limit >> 20} MiB")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeError:
        raise PlanError(f"{source} must be TOML, saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        # Only the place is passed on: the rest may quote a table that was named by mistake.
        place = re.search(r" \(at [^()]*\)$", str(error))
        raise PlanError(
            f"{source} is not valid TOML{place[0] if place else ''}; "
            "check its quotes and brackets, and that no name is given twice"
        ) from None


def checked_settings(
    settings: Mapping[str, Any], model: type[Model], source: str, noun: str, newest: int
) -> Model:
    if isinstance(version := settings.get("format"), int) and version > newest:
        raise PlanError(f"the {noun} {source} is in format {version}, which needs a newer hideleaf")
    try:
        return model.model_validate(dict(settings))
    except ValidationError as error:
        # A misspelled key also makes the right one missing, and is the better clue.
        faults = error.errors(include_input=False)
        fault = min(faults, key=lambda fault: fault["type"] != "extra_forbidden")
        raise PlanError(f"{source}: {_describe(fault)}; mend the {noun}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    steps, column = [step for step in fault["loc"] if isinstance(step, str)], ""
    if steps[:1] == ["columns"] and len(steps) > 1:
        column, steps = f"in column {steps[1]!r}, ", steps[2:]
    setting, message = f"`{'.'.join(steps)}`", fault["msg"].removeprefix("Value error, ")
    causes = {
        "extra_forbidden": f"{setting} is not a known setting",
        "missing": f"{setting} is missing",
    }
    general = f"{setting}: " * bool(steps) + message[:1].lower() + message[1:]
    return column + causes.get(fault["type"], general)
