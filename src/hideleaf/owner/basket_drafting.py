"""Draft the plan for a file of baskets: its items, its padded size and its operator."""

import math
from dataclasses import dataclass
from typing import Any, cast, get_args

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.breach import Suspects, find_suspects, tune_to_level
from hideleaf.core.baskets.reader import BasketReader
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.baskets.tuning import MAX_SIZE, TUNED_SIZES, Family, Workload, tune
from hideleaf.core.methods.basket import MAX_ITEMS, MIN_BASKET_EPSILON
from hideleaf.core.methods.randomized import MAX_EPSILON
from hideleaf.core.toml_text import column_table
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_choice, require_range

MIN_BASKETS = 5
"""An item in fewer baskets is left off the list, where its name alone could point to someone."""
SAMPLE_BASKETS = 1 << 18
_BASKETS_OF_A_SIZE = 20_000
_LONG_LIST = 1000
_UNCUT_UNDER_BREACH = 0.99

REVEALS_SIZE = "a plan tuned to a breach level reveals each basket's size, and has no epsilon"
_OPENING = """\
# A draft from {baskets:,} baskets. Every release carries this whole plan in the clear. The items,
# their names and the tuning were read from the data, and are outside the guarantee: delete any
# item that should not be known to occur. `survival` is the share of items, pairs and triples
# that cutting long baskets leaves. docs/baskets.md explains each setting.
format = 1

"""


@dataclass(frozen=True)
class BasketGoal:
    epsilon: float | None = None
    breach: float | None = None
    operator: str | None = None
    top: int | None = None
    size: int | None = None
    rows: int | None = None

    def __post_init__(self) -> None:
        if (self.epsilon is None) == (self.breach is None):
            raise HideleafError("baskets need either `epsilon=`, such as 4, or `breach=`; give one")
        require_range("epsilon", self.epsilon, MIN_BASKET_EPSILON, MAX_EPSILON)
        if self.breach is not None and not 0.1 <= self.breach <= 0.99:
            raise HideleafError("`breach=` is a probability from 0.1 to 0.99, such as 0.5")
        require_choice("operator", self.family, get_args(Family))
        if self.breach and self.family != "cut-and-paste":
            raise HideleafError("only cut-and-paste is tuned to `breach=`; leave `operator=` out")
        require_range("top", self.top, 1, MAX_ITEMS)
        require_range("size", self.size, 1, MAX_SIZE)
        require_range("rows", self.rows, 1, 10**12)

    @property
    def family(self) -> Family:
        usual = "cut-and-paste" if self.breach else "select-a-size"
        return cast(Family, (self.operator or usual).lower())


def draft_baskets(reader: BasketReader, request: BasketGoal) -> str:
    """Return the TOML of a plan with one basket column."""
    settings = _settings(reader, request)
    reader.warn()
    comment = f"each basket is padded or cut to {settings['size']} item(s), which hides its size"
    if request.breach:
        log.warning("%s", REVEALS_SIZE)
        comment = (
            f"{REVEALS_SIZE}.\n# The level does not cover an item that over "
            f"{request.breach / 2:.0%} of the baskets of some size hold"
        )
    name = reader.layout.item if reader.layout.kind == "list" else None
    return _OPENING.format(baskets=reader.baskets) + column_table(
        name or "basket", comment, settings
    )


def _settings(reader: BasketReader, request: BasketGoal) -> dict[str, Any]:
    counts, sample = _survey(reader)
    chosen = _choose_items(reader, counts, request.top)
    positions = np.full(len(counts), -1)
    positions[chosen] = np.arange(len(chosen))
    sample = sample.recoded(positions)
    shares = counts[chosen] / reader.baskets
    workload = Workload(
        request.rows or reader.baskets,
        min(0.5, float(np.average(shares, weights=shares))),
        np.bincount(sample.sizes).astype(float),
    )
    items = [reader.catalogue.items[code] for code in chosen]
    try:
        if request.epsilon:
            tuned = tune(request.family, request.epsilon, workload, request.size)
            operator = {"epsilon": float(request.epsilon), **tuned}
        else:
            operator = _tune_to_breach(sample, request, reader.source)
    except ValueError as error:
        raise HideleafError(str(error)) from None
    names = reader.catalogue.names
    kept = [workload.survival(operator["size"], k) for k in range(1, TUNED_SIZES + 1)]
    layout = dict(vars(reader.layout))
    settings = {
        "method": "basket",
        "operator": request.family,
        **operator,
        "survival": [math.floor(100 * share + 1e-9) / 100 for share in kept],
        "layout": layout.pop("kind"),
        **layout,
        "domain": "data",
        "items": items,
        "names": [names.get(item, "") for item in items] if names else None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _survey(reader: BasketReader) -> tuple[Array, Baskets]:
    """Return how many baskets hold each item, and a bounded random sample of the baskets."""
    counts, rate = np.zeros(0, np.int64), 1.0
    sample: list[Baskets] = []
    # A fixed seed gives the same plan for the same file. It protects nobody, and need not.
    generator = np.random.default_rng(0)

    def thinned(baskets: Baskets, share: float) -> Baskets:
        return baskets.take(np.flatnonzero(generator.random(len(baskets)) < share))

    for block in reader.blocks():
        counts = np.pad(counts, (0, len(reader.catalogue.items) - len(counts)))
        np.add.at(counts, block.codes, 1)
        sample.append(thinned(block, rate))
        if sum(map(len, sample)) > SAMPLE_BASKETS:
            sample, rate = [thinned(Baskets.joined(sample), 0.5)], rate / 2
    return counts, Baskets.joined(sample)


def _choose_items(reader: BasketReader, counts: Array, top: int | None) -> list[int]:
    """Return the codes of the items to list, in an order that says nothing of their counts."""
    keys = [fold(item) for item in reader.catalogue.items]
    common = np.flatnonzero(counts >= MIN_BASKETS).tolist()
    if not common:
        cause = f"no item is in {MIN_BASKETS} baskets or more; check the layout, or add baskets"
        raise TableError(cause, reader.source)
    if top is None and len(common) > MAX_ITEMS:
        cause = f"the items are over the limit of {MAX_ITEMS:,}; keep the commonest with `top=`"
        raise TableError(cause, reader.source)
    chosen = sorted(common, key=lambda code: (-counts[code], keys[code]))[:top]
    if (rare := len(keys) - len(common)) and len(chosen) == len(common):
        log.warning("left out %d item(s) that fewer than %d baskets hold", rare, MIN_BASKETS)
    if top is None and len(chosen) > _LONG_LIST:
        log.warning(
            "with %d items, reports are large and noise makes many false itemsets; "
            "`top=100` keeps the commonest",
            len(chosen),
        )
    return sorted(chosen, key=keys.__getitem__)


def _tune_to_breach(sample: Baskets, request: BasketGoal, source: str) -> dict[str, Any]:
    assert request.breach
    usual = int(np.quantile(sample.sizes, _UNCUT_UNDER_BREACH, method="higher"))
    size = request.size or min(max(usual, min(TUNED_SIZES, int(sample.sizes.max()))), MAX_SIZE)
    sizes = sample.sizes.clip(max=size)
    cutoffs, rhos, exposed = [], [], set()
    for m in range(1, size + 1):
        rows = np.flatnonzero(sizes == m)
        baskets = _cut(sample.take(rows[:: len(rows) // _BASKETS_OF_A_SIZE + 1]), m)
        # A common item's prior is near the level already. Covering it would leave no signal.
        max_prior = request.breach / 2
        exposed |= set(np.flatnonzero(np.bincount(baskets.codes) > max_prior * len(baskets)))
        suspects = find_suspects(baskets, m, max_prior) + Suspects.assumed(m)
        cutoff, rho = tune_to_level(m, request.breach, suspects)
        cutoffs.append(cutoff)
        rhos.append(rho)
    if exposed:
        log.warning(
            "%s: the breach level does not cover %d item(s), each in over %.0f%% of the baskets "
            "of some size",
            source,
            len(exposed),
            50 * request.breach,
        )
    shares = np.bincount(sizes, minlength=size + 1)[1:] / len(sample)
    return {
        "breach": float(request.breach),
        "size": size,
        "cutoffs": cutoffs,
        "rhos": rhos,
        "shares": [math.ceil(100 * share) / 100 for share in shares],
    }


def _cut(baskets: Baskets, m: int) -> Baskets:
    """Keep `m` items, at random, of baskets that all have `m` or more."""
    rows = np.repeat(np.arange(len(baskets)), baskets.sizes)
    shuffled = baskets.codes[np.argsort(rows + np.random.default_rng(0).random(len(rows)))]
    places = baskets.offsets[:-1, None] + np.arange(m)
    return Baskets(np.arange(len(baskets) + 1) * m, shuffled[places.ravel()])
