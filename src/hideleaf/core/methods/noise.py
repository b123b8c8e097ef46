"""The method `noise`: a number plus Gaussian or uniform noise, which has no pure epsilon."""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator

from hideleaf.core.mechanisms.channel import Channel, NumberChannel
from hideleaf.core.mechanisms.domains import Bins
from hideleaf.core.mechanisms.noise import AdditiveNoise
from hideleaf.core.methods.base import Caution
from hideleaf.core.methods.randomized import DEFAULT_BINS, Range, ThroughChannel, default_bins

# `privacy` is the width of the noise's 95% interval: this many sigmas, or half-widths.
_SPREADS_IN_95 = {"gaussian": 3.92, "uniform": 1.9}
_MIN_NOISE_STEPS = 128


class Noise(ThroughChannel):
    method: Literal["noise"]
    range: Range
    noise: Literal["gaussian", "uniform"]
    privacy: float = Field(ge=0.01, le=10)
    bins: int = Field(0, ge=2, le=DEFAULT_BINS)

    strengthen: ClassVar = 'Use method = "randomize" with an epsilon of 1 or 2.'

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._fill(bins=self.bins or default_bins(self.range))
        return self

    def mechanism(self) -> AdditiveNoise:
        bins = Bins(self.range[0], self.range[1], self.bins)
        stride = math.ceil(_MIN_NOISE_STEPS / bins.count)
        width = self.privacy * (bins.high - bins.low) / (bins.step / stride)
        return AdditiveNoise(bins.count, stride, self.noise, width / _SPREADS_IN_95[self.noise])

    def channel(self) -> Channel:
        bins, noise = Bins(self.range[0], self.range[1], self.bins), self.mechanism()
        return NumberChannel(bins, noise, noise.margin, noise.stride)

    def field_type(self) -> pa.DataType:
        return pa.float64()

    def protection(self) -> tuple[str, str]:
        loss = self.mechanism().equivalent_epsilon()
        like = f"like epsilon {loss:g} at delta 1e-5" if loss else "no finite epsilon"
        return "With added noise, which is weak protection", like

    def cautions(self, is_label: bool) -> Iterator[Caution]:
        loss = self.mechanism().equivalent_epsilon()
        text = f"Its added noise is outside the row's epsilon: {self.protection()[1]}."
        yield Caution("noise", "medium" if loss and loss <= 8 else "high", text, self.strengthen)
        yield from super().cautions(is_label)
