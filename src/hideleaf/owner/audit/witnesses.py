"""Turn a sample's reports into evidence, for each way in which a column can be randomized.

A release may be shuffled, so `clear` rows get reports of their own, which are never stored.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from hideleaf.analyst.distributions.iteration import Axis, reconstruct
from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.mechanisms.domains import NO_STATE, Bins
from hideleaf.core.mechanisms.prefix_hashing import COEFFICIENTS, PRIME, SLOT
from hideleaf.core.methods.discover import Discover
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.inference import TINY, Evidence, as_prior

INTERVALS, STATES_OF_A_NUMBER, MAX_TEXTS = 10, 50, 1024

Witness = Callable[[Batch, bool], Evidence]
"""Takes rows, and whether they are clear."""


def channel_witness(name: str, channel: Channel, tally: Array, original: Batch | None) -> Witness:
    mechanism, domain = channel.mechanism, channel.domain
    bins = domain.count if isinstance(domain, Bins) else 0
    if original:
        states = domain.read(original, name).states
        shares = as_prior(np.bincount(states[states != NO_STATE], minlength=mechanism.states))
    else:
        shares = as_prior(reconstruct(tally[None], Axis(mechanism.matrix(), bins))[0][0])
    classes, starts, prior, table = np.arange(mechanism.states), None, shares, None
    if bins:
        # Pooled reports can tell finer steps apart than the tenths by which they are scored.
        groups, classes = (_cut(len(shares), bins, n) for n in (STATES_OF_A_NUMBER, INTERVALS))
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        starts = np.flatnonzero(np.diff(classes[firsts], prepend=-1))
        prior = np.add.reduceat(shares, firsts)
        table = np.add.reduceat(mechanism.matrix() * shares, firsts, axis=1) / prior
        table = (table / (table.max(axis=1, keepdims=True) + TINY) + 1e-12).astype(np.float32)

    def witness(rows: Batch, clear: bool) -> Evidence:
        if clear:
            states = domain.read(rows, name).states
            reports, truth = channel.randomize(states), np.append(classes, NO_STATE)[states]
        else:
            reports, truth = channel.reports(rows, name), None
        likelihoods = mechanism.likelihoods(reports) if table is None else table[reports]
        return Evidence(likelihoods.astype(np.float32, copy=False), prior, truth, starts)

    return witness


def _cut(states: int, bins: int, parts: int) -> Array:
    """Number the bins by equal parts. The state after them, `missing`, is a part of its own."""
    return np.asarray(np.arange(states) * min(parts, bins) // bins)


def text_witness(name: str, column: Discover, original: Batch) -> Witness:
    """The recipient is taken to know the commonest texts, and tests each against each report."""
    mechanism = column.mechanism()

    def encoded(cells: pa.Array) -> tuple[Array, Array]:
        texts, places = distinct(cells)
        return mechanism.encode(texts), places

    symbols, places = encoded(original[name])
    symbols, same = np.unique(symbols, axis=0, return_inverse=True)
    counts = np.bincount(same.ravel()[places])
    common = np.argsort(-counts, kind="stable")[:MAX_TEXTS]
    known, rest = symbols[common], counts.sum() - counts[common].sum()
    states = {text.tobytes(): state for state, text in enumerate(known)}
    prior = as_prior(np.append(counts[common], rest))
    far = mechanism.noise_rate / PRIME
    near = far + (1 - mechanism.noise_rate) / mechanism.window

    def witness(rows: Batch, clear: bool) -> Evidence:
        if clear:
            own, places = encoded(rows[name])
            reports = mechanism.sample(own[places])
            truth = np.array([states.get(text.tobytes(), len(known)) for text in own])[places]
        else:
            reports, truth = column.reports(rows, name), None
        # These sums stay below 2^24, up to which single precision is exact.
        hashes = (reports[:, COEFFICIENTS].astype("f4") @ known.T.astype("f4")).astype(np.int32)
        likelihoods = np.full((len(rows), len(prior)), 1 / PRIME, np.float32)
        supported = (reports[:, SLOT, None] - hashes) % PRIME < mechanism.window
        likelihoods[:, :-1] = np.where(supported, np.float32(near), np.float32(far))
        return Evidence(likelihoods, prior, truth, has_rest=True)

    return witness
