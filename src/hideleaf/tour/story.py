"""What a chapter of the demo is made of."""

import gzip
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

CREDIT = "UCI Adult, by Barry Becker and Ronny Kohavi, from the 1994 US census"


@dataclass(frozen=True)
class DemoStep:
    """One paragraph of the demo, with its commands and its table."""

    text: str
    commands: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Rows to show, of which the first is the header."""


@dataclass(frozen=True)
class DemoChapter:
    """One topic of the demo: its steps, and the figures that it measured."""

    title: str
    steps: list[DemoStep]
    figures: dict[str, float]


def write_census(folder: Path) -> tuple[Path, Path]:
    """Write the bundled sample as two files: four rows in five to train on, and the rest."""
    packed = resources.files("hideleaf").joinpath("data", "adult.csv.gz").read_bytes()
    header, *rows = gzip.decompress(packed).splitlines(keepends=True)
    split = len(rows) * 4 // 5
    training, test = folder / "people.csv", folder / "new_people.csv"
    training.write_bytes(b"".join([header, *rows[:split]]))
    test.write_bytes(b"".join([header, *rows[split:]]))
    return training, test
