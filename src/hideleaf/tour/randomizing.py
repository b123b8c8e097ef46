"""The demo's chapter on randomizing: nobody tells their age, and the crowd's ages come back."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from hideleaf import ReconstructResult, protect, reconstruct
from hideleaf.analyst.distributions.histograms import RangeShare, ValueShare, tally_of
from hideleaf.analyst.distributions.variables import Reported
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Interval
from hideleaf.owner.sources import open_release
from hideleaf.report.reconstruction import draw_with_original
from hideleaf.tour.story import DemoChapter, DemoStep, write_census

YOUNGEST, OLDEST, ROWS_SHOWN = 17, 90, 4
PLAN = f"""\
format = 1

[columns.age]
method = "randomize"
range = [{YOUNGEST}, {OLDEST}]
epsilon = 1.0

[columns.income]
method = "randomize"
values = ["<=50K", ">50K"]
epsilon = 2.0
"""


def tell(folder: Path) -> DemoChapter:
    people, _ = write_census(folder)
    plan_file, release = folder / "survey.toml", folder / "survey.parquet"
    plan_file.write_text(PLAN, encoding="utf-8")
    protected = protect(people, plan=plan_file, output=release)
    found = reconstruct(release, column="age", by="income")
    truth, reports = pyarrow.csv.read_csv(people), pq.read_table(release)
    ages = truth["age"].to_numpy()
    shares = np.bincount(ages - YOUNGEST, minlength=OLDEST - YOUNGEST + 1) / len(ages)
    _draw_ages(folder / "ages.png", release, found, shares)
    # Over bins one year wide, this sum is the Wasserstein-1 distance in years.
    error = float(abs(np.cumsum([each.share for each in found.bins] - shares)).sum())
    steps = [
        DemoStep(
            f"The same {protected.rows:,} people now trust nobody. Each randomizes their age and "
            f"income before sending them, at a total epsilon of {protected.epsilon:g}. No key can "
            "undo that.",
            ["hideleaf protect people.csv --plan survey.toml -o survey.parquet"],
            _first_rows(truth, reports),
        ),
        DemoStep(
            "The analyst knows how the noise was made, and works back to the crowd. The "
            f"reconstruction's quantiles are off by {error:.2f} years on average. The file "
            "ages.png shows it beside the reports and the original, which the analyst never has.",
            ["hideleaf reconstruct survey.parquet --column age"],
            _bands(found, ages, reports["age"].to_numpy()),
        ),
        DemoStep(
            "Links between columns come back too, although both were randomized. Are the well "
            "paid older?",
            ["hideleaf reconstruct survey.parquet --column age --by income"],
            _mean_ages(found, truth, reports),
        ),
    ]
    figures = {"rows": protected.rows, "epsilon": protected.epsilon or 0.0, "age_error": error}
    return DemoChapter("Recover a crowd from randomized answers", steps, figures)


def _draw_ages(output: Path, release: Path, found: ReconstructResult, shares: Array) -> None:
    opened = open_release(release)
    age = Reported("age", opened.plan.public.channels()["age"])
    draw_with_original(output, found, age, tally_of(opened, age)[0], shares)


def _first_rows(truth: pa.Table, reports: pa.Table) -> list[list[str]]:
    pairs = zip(*(table[:ROWS_SHOWN].to_pylist() for table in (truth, reports)), strict=True)
    rows = [[f"{row['age']:g}, {row['income']}" for row in pair] for pair in pairs]
    return [["True", "Reported"], *rows]


def _bands(found: ReconstructResult, ages: Array, reported: Array) -> list[list[str]]:
    rows = [["Age", "Reports", "Reconstructed, 95%", "True"]]
    for band in found.bands:
        assert isinstance(band, RangeShare)
        seen, true = (np.mean((band.low <= x) & (x <= band.high)) for x in (reported, ages))
        estimate = _with_interval(band.share, band.interval, ".1%")
        name = f"{math.ceil(band.low)} to {math.floor(band.high)}"
        rows.append([name, f"{seen:.1%}", estimate, f"{true:.1%}"])
    return rows


def _mean_ages(found: ReconstructResult, truth: pa.Table, reports: pa.Table) -> list[list[str]]:
    rows = [["Income", "Reports' mean age", "Reconstructed, 95%", "True"]]
    for group in found.groups or ():
        assert isinstance(group.group, ValueShare)
        assert group.mean
        income = group.group.value
        seen, true = (
            table["age"].to_numpy()[table["income"].to_numpy() == income].mean()
            for table in (reports, truth)
        )
        estimate = _with_interval(group.mean.value, group.mean.interval, ".1f")
        rows.append([income, f"{seen:.1f}", estimate, f"{true:.1f}"])
    return rows


def _with_interval(value: float, interval: Interval, form: str) -> str:
    return f"{value:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"
