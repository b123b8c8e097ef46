"""The demo's chapter on baskets: find what goes with what, without seeing anyone's basket."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hideleaf import MineResult, mine, plan, protect, recommend
from hideleaf.owner.sources import open_plan
from hideleaf.tour.story import DemoChapter, DemoStep

BASKETS, EPSILON, SIZE, MIN_SUPPORT = 200_000, 4, 5, 0.03
# A reader picks one or two shelves, and takes each of a shelf's books with its chance.
SHELVES = [
    {"Emma": 0.9, "Persuasion": 0.7},
    {"Dracula": 0.8, "Frankenstein": 0.8, "Carmilla": 0.5},
    {"Iliad": 0.7, "Odyssey": 0.9},
    {"Kidnapped": 0.6, "Treasure Island": 0.9},
    {"Walden": 1.0},
    {"Middlemarch": 1.0},
]


def tell(folder: Path) -> DemoChapter:
    loans, plan_file = folder / "loans.csv", folder / "loans.toml"
    release, rules = folder / "loans.parquet", folder / "rules.json"
    first = write_loans(loans)
    plan(loans, baskets=True, epsilon=EPSILON, size=SIZE, output=plan_file)
    protect(loans, plan=plan_file, output=release)
    mined = mine(release, min_support=MIN_SUPPORT, output=rules)
    truth = _true_supports(loans, mined)
    advice = recommend(rules, ["Dracula"])
    shown = [itemset for itemset in mined.itemsets if len(itemset.items) > 1][:6]
    estimates = [
        [
            " + ".join(itemset.items),
            f"{itemset.support:.1%} ± {itemset.interval[1] - itemset.support:.1%}",
            f"{truth[frozenset(itemset.items)]:.1%}",
        ]
        for itemset in shown
    ]
    steps = [
        DemoStep(
            f"A library has {mined.baskets:,} baskets of loans (generated for this demo), and "
            f"randomizes each at epsilon {EPSILON}: true books are dropped and false ones added.",
            [
                f"hideleaf plan loans.csv --baskets --epsilon {EPSILON} --size {SIZE} "
                "-o loans.toml",
                "hideleaf protect loans.csv --plan loans.toml -o loans.parquet",
            ],
            [["Borrowed", "Reported"], *map(list, zip(first, _reports(release), strict=False))],
        ),
        DemoStep(
            "An analyst who sees only the reports estimates which books go together. The true "
            "figures, which the analyst never has, are beside them.",
            [f"hideleaf mine loans.parquet --min-support {MIN_SUPPORT} -o rules.json"],
            [["Books", "Estimate, 95%", "True"], *estimates],
        ),
        DemoStep(
            "A reader's own device needs only the rules. To someone with Dracula it suggests "
            f"{' and '.join(advice.items)}. This takes many baskets: even here, a pair in fewer "
            f"than {mined.lowest_discoverable[1]:.1%} of them is lost in the noise.",
            ["hideleaf recommend rules.json Dracula"],
        ),
    ]
    errors = [abs(one.support - truth[frozenset(one.items)]) for one in mined.itemsets]
    figures = {"baskets": mined.baskets, "epsilon": EPSILON, "largest_error": max(errors)}
    return DemoChapter("Recommend from baskets that nobody sees", steps, figures)


def write_loans(path: Path, baskets: int = BASKETS) -> list[str]:
    """Write generated baskets, a line each, and return the first few."""
    generator = np.random.default_rng(2002)
    books = [(book, at, p) for at, shelf in enumerate(SHELVES) for book, p in shelf.items()]
    titles, shelves, chances = map(np.array, zip(*books, strict=True))
    picks = generator.integers(len(SHELVES), size=(2 * baskets, 2))
    picks[:, 1] = np.where(generator.random(len(picks)) < 0.3, picks[:, 1], -1)
    browsed = (picks[:, :1] == shelves) | (picks[:, 1:] == shelves)
    masks = (browsed & (generator.random(browsed.shape) < chances)) @ (1 << np.arange(len(books)))
    distinct, places = np.unique(masks[masks > 0][:baskets], return_inverse=True)
    spelled = [", ".join(titles[mask >> np.arange(len(books)) & 1 > 0]) for mask in distinct]
    lines = [spelled[place] for place in places.tolist()]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return lines[:3]


def _true_supports(loans: Path, mined: MineResult) -> dict[frozenset[str], float]:
    exact = mine(loans, min_support=1e-9, min_confidence=1).itemsets
    supports = {frozenset(itemset.items): itemset.support for itemset in exact}
    return {frozenset(itemset.items): 0.0 for itemset in mined.itemsets} | supports


def _reports(release: Path) -> list[str]:
    basket = open_plan(release, None).plan.basket
    assert basket
    name, column = basket
    cells = pq.ParquetFile(release).read_row_group(0)[name][:3].to_pylist()
    masks = [int.from_bytes(cell, "little") for cell in cells]
    return [", ".join(b for at, b in enumerate(column.items) if mask >> at & 1) for mask in masks]
