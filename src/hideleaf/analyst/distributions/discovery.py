"""Find the frequent strings of a `discover` column (Wang, Li and Jha 2019).

Prefixes grow a symbol at a time, each length from the reports of its own people. The strings that
come out are then tested on the people who reported a whole string. The search never saw those, so
the shares are unbiased, and a Bonferroni bound on false finds holds whatever the search did.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hideleaf.analyst.distributions.choosing import thinned
from hideleaf.analyst.distributions.histograms import ValueShare
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Z_95, around
from hideleaf.core.kernels import kernel, unsigned
from hideleaf.core.mechanisms.domains import MISSING
from hideleaf.core.mechanisms.prefix_hashing import (
    COEFFICIENTS,
    CUT,
    END,
    LAST_BYTE,
    LENGTH,
    ONE_CHECKER_IN,
    PRIME,
    SLOT,
    PrefixHashing,
)
from hideleaf.core.methods.discover import Discover
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.notices import log, report_progress

# The chance that a list holds any string that nobody has.
FALSE_FIND_CHANCE = 0.01
MAX_PREFIXES, MAX_REPORT_BYTES = 512, 128 << 20
# The search aims at prefixes that stand this many standard errors above zero. It lets one fall
# short of that by so many nats. Chance prefixes fill the search from about CUT_ERRORS up.
AIMED_ERRORS, MAX_SHORTFALL, CUT_ERRORS = 4.0, 5.0, 2.8
_PARENTS_AT_ONCE, _REPORTS_AT_ONCE = 32, 16_384


@dataclass(frozen=True)
class Discovery:
    found: list[ValueShare]
    """The commonest first."""
    smallest_share: float


def string_reader(release: Release, name: str, column: Discover) -> Callable[[Batch], Array]:
    """Return what reads a batch's reports, or a random part of them if there are very many."""
    max_rows = MAX_REPORT_BYTES // column.field_type().byte_width
    if release.rows > max_rows:
        log.warning("searching a random %s of the %s rows", f"{max_rows:,}", f"{release.rows:,}")
    share = max_rows / release.rows
    return lambda batch: column.reports(thinned(batch, share), name)


@one_blas_thread()
def discover(mechanism: PrefixHashing, reports: Array) -> Discovery:
    prefixes, scores = np.zeros((1, 0), np.uint8), np.zeros(1)
    for length in range(1, mechanism.symbols):
        report_progress(f"searched {length} of {mechanism.max_bytes} bytes")
        own = reports[reports[:, LENGTH] == length]
        prefixes, scores = _extended(mechanism, prefixes, scores, own)
    texts = sorted({text for prefix in prefixes for text in _texts(prefix.tobytes())})
    checkers = reports[reports[:, LENGTH] == mechanism.symbols]
    if int(PRIME) ** mechanism.symbols > 100 * len(checkers) ** 2:
        # Equal reports are then copies, not chance, and the test needs independent ones.
        checkers = np.unique(checkers, axis=0)
    found = _confirmed(mechanism, texts, checkers) if texts and len(checkers) else []
    return Discovery(found, smallest_share(mechanism, len(reports)))


def smallest_share(mechanism: PrefixHashing, rows: int) -> float:
    """Return the least share that is found about 19 times in 20, or 1 if none is."""
    searchers = rows * (1 - 1 / ONE_CHECKER_IN) / mechanism.max_bytes
    share, bound = 0.0, -NormalDist().inv_cdf(FALSE_FIND_CHANCE / MAX_PREFIXES)
    # A string must stay among the prefixes at every length.
    margin = -NormalDist().inv_cdf(0.025 / mechanism.max_bytes)
    for _ in range(20):
        to_keep = CUT_ERRORS * mechanism.error(0, searchers)
        to_keep += margin * mechanism.error(share, searchers)
        to_confirm = (bound + 2) * mechanism.error(share, rows / ONE_CHECKER_IN)
        share = float(max(to_keep, to_confirm))
    return min(1.0, max(share, 1 / MAX_PREFIXES))


def _extended(
    mechanism: PrefixHashing, prefixes: Array, scores: Array, reports: Array
) -> tuple[Array, Array]:
    """Return the likeliest prefixes that are one symbol longer.

    A score is a log likelihood ratio that carries a shortfall forward, but no surplus: a common
    prefix says nothing for any one of its extensions.
    """
    length = prefixes.shape[1]
    reports = reports[reports[:, COEFFICIENTS][:, length].argsort()]
    coefficients, slots = reports[:, COEFFICIENTS], np.ascontiguousarray(reports[:, SLOT])
    starts = coefficients[:, length].searchsorted(np.arange(PRIME + 1))
    # Sums of up to 129 products of two bytes are exact in 32-bit floats.
    earlier = coefficients[:, :length].T.astype(np.float32)
    votes = np.zeros((len(prefixes), PRIME), np.int64)
    for first in range(0, len(prefixes), _PARENTS_AT_ONCE):
        part = slice(first, first + _PARENTS_AT_ONCE)
        _vote(
            prefixes[part].astype(np.float32) @ earlier,
            slots,
            starts,
            mechanism.window,
            votes[part],
        )
    chance, count = mechanism.by_chance, len(reports)
    errors = (votes - count * chance) / np.sqrt(max(1, count) * chance * (1 - chance))
    scores = np.minimum(scores, 0)[:, None] + AIMED_ERRORS * (errors - AIMED_ERRORS / 2)
    scores[:, LAST_BYTE + 1 : CUT] = -np.inf
    scores[(prefixes >= CUT).any(axis=1), :END] = -np.inf
    best = np.argsort(-scores, axis=None)[:MAX_PREFIXES]
    parents, symbols = np.divmod(best[scores.flat[best] > -MAX_SHORTFALL], PRIME)
    return np.column_stack([prefixes[parents], symbols]).astype(np.uint8), scores[parents, symbols]


@kernel
def _vote(hashes: Array, slots: Array, starts: Array, window: int, votes: Array) -> None:
    """Count the reports that support each extension of each prefix. Reports from `starts[a]` up
    to `starts[a + 1]` have the last coefficient a, and support symbol b if their slot lies in the
    window that starts at the prefix's hash plus a b."""
    seen, within = np.empty(2 * PRIME, np.int64), np.empty(PRIME, np.int64)
    for prefix in range(len(hashes)):
        for a in range(PRIME):
            if starts[a] == starts[a + 1]:
                continue
            seen[:PRIME] = 0
            for report in range(starts[a], starts[a + 1]):
                gap = unsigned(slots[report] + (PRIME << 16) - np.int64(hashes[prefix, report]))
                seen[gap % unsigned(PRIME)] += 1
            for start in range(window):
                seen[unsigned(PRIME + start)] = seen[unsigned(start)]
            total = seen[:window].sum()
            for start in range(PRIME):
                within[unsigned(start)] = total
                total += seen[unsigned(start + window)] - seen[unsigned(start)]
            place = 0
            for b in range(PRIME):
                votes[prefix, unsigned(b)] += within[unsigned(place)]
                place += a - PRIME * (place + a >= PRIME)


def _texts(prefix: bytes) -> list[tuple[str, bytes]]:
    """Return what a prefix of `max_bytes` symbols may stand for, as shown and as padded."""
    content = prefix.rstrip(bytes([END, CUT]))
    try:
        text = content.decode()
    except UnicodeError:
        return []
    endings = [END, CUT] if content == prefix else [END]
    wholes = [prefix + bytes([ending]) for ending in endings]
    return [(f"{text}…" if CUT in whole else text or MISSING, whole) for whole in wholes]


def _confirmed(
    mechanism: PrefixHashing, texts: list[tuple[str, bytes]], checkers: Array
) -> list[ValueShare]:
    from scipy import special

    symbols = np.array([list(padded) for _, padded in texts], np.float32)
    votes, count = np.zeros(len(texts), np.int64), len(checkers)
    for part in np.array_split(checkers, 1 + count * len(texts) // (_REPORTS_AT_ONCE << 7)):
        hashes = (part[:, COEFFICIENTS].astype(np.float32) @ symbols.T).astype(np.int32)
        votes += ((part[:, SLOT, None] - hashes) % PRIME < mechanism.window).sum(axis=0)
    # Each report supports a string that its sender does not have with just the same chance.
    by_luck = special.bdtrc(votes - 1, count, mechanism.by_chance)
    shares = (votes / count - mechanism.by_chance) / (mechanism.when_held - mechanism.by_chance)
    widths = Z_95 * mechanism.error(shares, count)
    found = [
        ValueShare(text, min(1.0, share), around(min(1.0, share), width, 0.0, 1.0))
        for (text, _), share, width, luck in zip(
            texts, shares.tolist(), widths.tolist(), by_luck, strict=True
        )
        if luck * len(texts) <= FALSE_FIND_CHANCE
    ]
    return sorted(found, key=lambda each: -each.share)
