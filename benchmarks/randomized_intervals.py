"""How often 95% intervals hold the truth, on awkward shapes. Each width is the mean one.

python benchmarks/randomized_intervals.py [CASE...] [--runs N]
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import hideleaf

PEOPLE, ITEMS = 30_000, list("abcdefgh")
RANDOM = np.random.default_rng(0)
SKEWED = RANDOM.lognormal(6.5, 0.9, PEOPLE).clip(max=10_000)
OLD = RANDOM.random(PEOPLE) < 0.4
AGES = RANDOM.normal(np.where(OLD, 62, 30), 7).round().clip(18, 90)
TABLE = {
    "zeros": SKEWED * (RANDOM.random(PEOPLE) < np.where(OLD, 0.26, 0.06)),
    "skewed": SKEWED,
    "spiked": np.where(
        RANDOM.random(PEOPLE) < 0.45, 4000, RANDOM.normal(4500, 1500, PEOPLE).clip(0, 10_000)
    ),
    "peaks": RANDOM.normal(np.where(OLD, 7000, 2000), 400),
    "count": RANDOM.poisson(np.where(OLD, 4, 1.5)).clip(max=10),
    "age": AGES,
    "smokes": RANDOM.choice(["no", "yes", "?"], PEOPLE, p=[0.7, 0.1, 0.2]),
    "old": np.where(OLD, "yes", "no"),
}
RANGES = dict.fromkeys(["zeros", "skewed", "spiked", "peaks"], (0, 10_000)) | {
    "count": (0, 10),
    "age": (18, 90),
}
YES_OR_NO = 'values = ["no", "yes"], missing = true'
ALONE = ["zeros", "skewed", "spiked", "peaks", "count", "smokes"]
PAIRS = ["zeros/old", "old/age", "old/zeros", "peaks/age"]
CASES = [*ALONE, *PAIRS, *(f"sampled:{each}" for each in [*ALONE, *PAIRS]), "baskets"]


def settings(name, epsilon):
    domain = f"range = {list(RANGES[name])}" if name in RANGES else YES_OR_NO
    return f'{name} = {{method = "randomize", epsilon = {epsilon}, {domain}}}\n'


def members(band, cells, last):
    if isinstance(band, hideleaf.ValueShare):
        return (
            cells == band.value.replace("(missing)", "?") if cells.dtype.kind == "U" else cells < -1
        )
    return (band.low <= cells) & ((cells < band.high) | (band.high == last))


def note(figures, kind, interval, truth):
    figures[kind].append(
        (interval[0] - 1e-9 <= truth <= interval[1] + 1e-9, interval[1] - interval[0])
    )


def top(bands):
    return max(getattr(band, "high", 0) for band in bands)


def score(figures, found, cells, prefix=""):
    for band in found.bands:
        note(
            figures, prefix + "bands", band.interval, members(band, cells, top(found.bands)).mean()
        )
    if found.mean:
        note(figures, prefix + "mean", found.mean.interval, cells.mean())
        for level, each in found.quantiles.items():
            note(figures, prefix + "quantiles", each.interval, np.quantile(cells, float(level)))


def of_columns(case, folder, figures):
    """A column alone has epsilon 1, and each of a pair 2. Sampled questions have 4 in all."""
    design, _, names = case.rpartition(":")
    column, _, by = names.partition("/")
    plan, release = folder / "plan.toml", folder / "release.parquet"
    if design:
        plan = folder / "sampled.toml"
        if not plan.exists():
            hideleaf.plan(TABLE, label="old", epsilon=4, design=design, output=plan)
    else:
        tables = (settings(name, 2 if by else 1) for name in names.split("/"))
        plan.write_text("format = 1\n[columns]\n" + "".join(tables))
    hideleaf.protect(TABLE, plan=plan, output=release)
    found = hideleaf.reconstruct(release, column=column, by=by or None)
    if not by:
        score(figures, found, TABLE[column])
    for each in found.groups or ():
        inside = members(each.group, TABLE[by], top([one.group for one in found.groups]))
        note(figures, "group sizes", each.group.interval, inside.mean())
        if inside.any():
            score(figures, each, TABLE[column][inside], "group ")


def of_baskets(_, folder, figures):
    """Three baskets in ten are longer than the cut, and the plan does not say so."""
    held = np.random.default_rng(0).random((PEOPLE, 8)) < np.outer(
        np.where(OLD, 1.4, 0.6), np.linspace(0.6, 0.12, 8)
    )
    plan, release = folder / "plan.toml", folder / "release.parquet"
    plan.write_text(
        f'format = 1\n[columns.order]\nmethod = "basket"\nepsilon = 4\nsize = 3\nitems = {ITEMS}\n'
    )
    hideleaf.protect(
        {"order": [np.compress(row, ITEMS).tolist() for row in held]}, plan=plan, output=release
    )
    for each in hideleaf.mine(release, min_support=0.02, max_size=2).itemsets:
        truth = held[:, list(map(ITEMS.index, each.items))].all(axis=1).mean()
        note(figures, ["items", "pairs"][len(each.items) - 1], each.interval, truth)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        for case in options.cases:
            figures = defaultdict(list)
            for _ in range(options.runs):
                (of_baskets if case == "baskets" else of_columns)(case, Path(temporary), figures)
            means = {kind: np.mean(each, axis=0) for kind, each in figures.items()}
            said = (f"{kind} {held:.0%} ({width:.3g})" for kind, (held, width) in means.items())
            print(f"{case}: {'; '.join(said)}", flush=True)
