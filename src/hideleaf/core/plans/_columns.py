"""A plan's columns: how each finds its method, and the ways to pick among them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BeforeValidator, SerializeAsAny

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.methods import METHODS
from hideleaf.core.methods.base import Method, guarantee_of, uncovered_columns
from hideleaf.core.methods.basket import Basket

# Pickled estimators look for these two here.
from hideleaf.core.methods.hash import Hash as Hash
from hideleaf.core.methods.keep import Keep as Keep
from hideleaf.core.methods.randomized import ThroughChannel
from hideleaf.core.methods.sample import ANSWERS_FIELD, Sample
from hideleaf.core.methods.sampling import Questionnaire, Sampling
from hideleaf.core.periods import CHANGES, PERIOD_COLUMN, Period
from hideleaf.core.settings_file import Settings
from hideleaf.spec.canonical import fold

Kind = TypeVar("Kind")


def _parsed(settings: Any, public: bool) -> Method:
    name = settings.get("method") if isinstance(settings, Mapping) else None
    if name is None:
        raise ValueError("`method` is missing")
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"`method` must be one of {', '.join(map(repr, METHODS))}")
    return (METHODS[name].public_type() if public else METHODS[name]).model_validate(settings)


Column = Annotated[SerializeAsAny[Method], BeforeValidator(partial(_parsed, public=False))]
PublicColumn = Annotated[SerializeAsAny[Method], BeforeValidator(partial(_parsed, public=True))]


class WithColumns(Settings):
    """What the owner's plan and its public half have in common."""

    if TYPE_CHECKING:
        columns: dict[str, Method]
        period: Period | None

    def __setstate__(self, state: dict[Any, Any]) -> None:
        """A plan in an older pickle lacks the settings that were added since."""
        super().__setstate__(state)
        for name, field in type(self).model_fields.items():
            self.__dict__.setdefault(name, field.default)

    def _ask_sampled(self, sampling: Sampling | None, label: str | None) -> None:
        """Give the sampled columns their questions, and state those in full."""
        sampled = self.of_type(Sample)
        if bool(sampled) != bool(sampling):
            raise ValueError('`[sampling]` and columns with method = "sample" need each other')
        if sampling:
            if ANSWERS_FIELD in map(fold, self.columns):
                raise ValueError(f"{ANSWERS_FIELD!r} cannot name a column beside `[sampling]`")
            if label and fold(label) not in map(fold, sampled):
                raise ValueError('beside `[sampling]`, the label needs method = "sample"')
            questionnaire = Questionnaire(sampling, sampled, label)
            self.__dict__["sampling"] = questionnaire.sampling
            for column in sampled.values():
                column.asked_by(questionnaire)

    @property
    def questionnaire(self) -> Questionnaire | None:
        return next((column.questionnaire for column in self.of_type(Sample).values()), None)

    @property
    def asked(self) -> dict[str, Method]:
        """The columns that a device answers, which leaves out its report's period."""
        return {n: c for n, c in self.columns.items() if not (self.period and n == PERIOD_COLUMN)}

    def of_type(self, kind: type[Kind]) -> dict[str, Kind]:
        return {name: each for name, each in self.columns.items() if isinstance(each, kind)}

    def showing(self, *shown: str) -> list[str]:
        """Return the columns whose release holds one of these, as `Method.shows` names them."""
        return [name for name, column in self.columns.items() if column.shows in shown]

    @property
    def through_channels(self) -> dict[str, ThroughChannel]:
        return self.of_type(ThroughChannel)  # type: ignore[type-abstract]

    def channels(self) -> dict[str, Channel]:
        return {name: column.channel() for name, column in self.through_channels.items()}

    @property
    def basket(self) -> tuple[str, Basket] | None:
        return next(iter(self.of_type(Basket).items()), None)

    @property
    def randomizes(self) -> bool:
        return any(column.randomizes for column in self.columns.values())

    @property
    def guarantee(self) -> Guarantee | None:
        total = guarantee_of(self.columns)
        if total and self.period:
            return replace(total, uncovered=[*total.uncovered, CHANGES])
        return total

    @property
    def uncovered(self) -> list[str]:
        return uncovered_columns(self.columns)
