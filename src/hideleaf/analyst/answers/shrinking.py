"""An additive model from noisy cross-tables, which claims only what the noise leaves standing.

Each class's chance in each band is a posterior mean, under a Gaussian prior on its log odds whose
width is weighed by the evidence of all columns (empirical Bayes). So it tends to the base rate as
the noise grows. Columns that say the same thing are then weighted down, as in a linear
discriminant.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.answers.tables import CrossTable, CrossTables
from hideleaf.core.arrays import Array

# The standard deviations that a column's effects may have, in log odds, and how often each is
# expected before any report is seen. That belief counts for as much as so many columns.
WIDTHS = np.array([0.03, 0.25, 0.255, 0.5, 0.9, 1.5])
USUAL_WIDTHS, USUAL_COLUMNS = np.array([0.15, 0.2, 0.2, 0.2, 0.15, 0.1]), 6
# How a number's effect divides between a trend, a bend, and each band's own part.
TREND, BEND, OWN = 0.65, 0.2, 0.15
# The effects of two columns tend to agree within a class, by about this correlation.
USUAL_CORRELATION, CORRELATION_SD = 0.12, 0.2
# The evidence, in nats, below which a model cannot be told from a constant.
MIN_EVIDENCE = 2.0
_NEWTON_STEPS, _DRAWS = 8, 256

Shape = tuple[int, int]
"""How many bands a column has, and how many of them are ranges of a number."""


@dataclass(frozen=True, repr=False)
class ShrunkModel:
    prior: Array
    """Each class's share."""
    shares: dict[str, Array]
    effects: dict[str, Array]
    """By band and class, what a column adds to the log of the class's share."""
    evidence: float
    """The log of the Bayes factor against a constant."""
    gain: float
    """By how much it expects to lower a constant's log loss."""

    def margins(self, bands: Mapping[str, Array]) -> Array:
        added = (effects[bands[name]] for name, effects in self.effects.items())
        return np.asarray(sum(added, np.log(self.prior)))


def fit_shrunk(
    tables: CrossTables, features: Mapping[str, Shape], label: str, classes: Shape
) -> ShrunkModel:
    """Bands of the label beyond `classes`, which is its `missing`, are left out."""
    prior = likely_shares(tables.of(label), classes)
    shares = {name: likely_shares(tables.of(name), shape) for name, shape in features.items()}
    fits = {
        name: _fits(table, shares[name], prior, shape[1])
        for name, shape in features.items()
        if (table := tables.of(name, label))
    }
    effects = {name: np.zeros((shape[0], len(prior))) for name, shape in features.items()}
    if not fits:
        return ShrunkModel(prior, shares, effects, 0.0, 0.0)
    logs = np.array([fit[0] for fit in fits.values()])
    odds, reliability = _width_odds(logs), {}
    for (name, (_, means, squares)), own in zip(fits.items(), odds, strict=True):
        chances = np.tensordot(own, means, 1).clip(min=1e-9)
        whole = shares[name] @ np.tensordot(own, squares, 1).sum(axis=1)
        reliability[name] = shares[name] @ ((chances - prior) ** 2).sum(axis=1) / (whole + 1e-18)
        effects[name] = np.log(chances / chances.sum(axis=1, keepdims=True) / prior)
    weighting, gain = _weighting(tables, shares, effects, prior, reliability)
    # The columns may say nothing at all, and the model is averaged with that view.
    evidence = _evidence(logs)
    belief = 1 / (1 + np.exp(MIN_EVIDENCE - evidence))
    effects |= {name: effects[name] * weight * belief for name, weight in weighting.items()}
    return ShrunkModel(prior, shares, effects, evidence, gain * belief**2)


def likely_shares(table: CrossTable | None, shape: Shape) -> Array:
    """Return the posterior means of a column's shares, none of which is zero."""
    from scipy import special

    count, ordered = shape
    if table is None:
        return np.full(count, 1 / count)
    seen, variances = table.shares[:count], table.variances[:count]
    variances = variances * (1 - 1 / len(table.shares))
    # Ranges are drafted to be about equal. Other shares follow an exponential law, or are small.
    usual = np.full(count, 1 / count) if not ordered else np.full(count, 0.2 / count)
    centres = seen - variances / usual
    if ordered:
        spread = (0.6 / ordered) ** 2
        pull = variances[:ordered] / (variances[:ordered] + spread)
        centres[:ordered] = seen[:ordered] + pull * (1 / ordered - seen[:ordered])
        variances[:ordered] *= 1 - pull
    else:
        centres += (seen.sum() - centres.sum()) * variances / variances.sum()
    # The mean of a Gaussian that is cut off at zero.
    errors = np.sqrt(variances)
    means = centres + errors * np.sqrt(2 / np.pi) / special.erfcx(-centres / errors / np.sqrt(2))
    return np.asarray(means / means.sum()).clip(min=1e-9)


def _fits(table: CrossTable, shares: Array, prior: Array, ordered: int) -> tuple[Array, ...]:
    """For each of WIDTHS: the log likelihood over a constant's; and by band and class, the
    posterior mean of the class's chance, and of its squared distance from the base rate."""
    bands, classes = len(shares), len(prior)
    # Departures from independence sum to zero both ways, so the last band's is left out.
    of_bands, of_classes = (np.eye(bands) - shares[:, None])[:-1], np.eye(classes) - prior
    departures = of_bands @ table.shares[:, :classes] @ of_classes
    variances = table.variances[:, :classes] @ of_classes**2
    roots = WIDTHS[:, None, None] * np.linalg.cholesky(_kernel(shares, ordered))

    def against_the_rest(each: int) -> tuple[Array, Array, Array]:
        whiten = np.linalg.inv(np.linalg.cholesky((of_bands * variances[:, each]) @ of_bands.T))
        design = whiten @ np.diag(shares)[:-1]
        return _posterior(whiten @ departures[:, each], design, roots, shares, prior[each])

    if classes == 2:
        logs, means, squares = against_the_rest(1)
        return logs, np.dstack([1 - means, means]), np.dstack([squares, squares])
    logs, means, squares = map(np.dstack, zip(*map(against_the_rest, range(classes)), strict=True))
    return logs[0].sum(axis=1) * (1 - 1 / classes), means, squares


def _posterior(
    seen: Array, design: Array, roots: Array, shares: Array, rate: float
) -> tuple[Array, Array, Array]:
    """`seen` is `design` @ (chances - `rate`) plus standard noise, and the log odds are a root
    times standard normals. Find the mode by Gauss-Newton, and weigh draws from around it."""
    from scipy import special

    def chances_at(points: Array) -> Array:
        logits = points @ roots.swapaxes(1, 2)
        logits += special.logit(rate) - (logits @ shares)[..., None]
        # The chances must average to the base rate.
        for _ in range(4):
            mean = (special.expit(logits) @ shares).clip(1e-12, 1 - 1e-12)
            logits += (special.logit(rate) - special.logit(mean))[..., None]
        chances = special.expit(logits)
        return np.asarray(chances - (chances @ shares)[..., None] + rate)

    identity, mode = np.eye(len(shares)), np.zeros((len(roots), 1, len(shares)))
    for _ in range(_NEWTON_STEPS):
        chances = chances_at(mode)
        slopes = (chances * (1 - chances)).clip(min=1e-9)
        centring = identity - slopes * shares / (slopes @ shares)[..., None]
        jacobian = design * slopes @ centring @ roots
        covariance = np.linalg.inv(identity + jacobian.swapaxes(1, 2) @ jacobian)
        step = ((seen - (chances - rate) @ design.T) @ jacobian - mode) @ covariance
        mode += step / abs(step @ roots.swapaxes(1, 2)).max(axis=2, keepdims=True).clip(min=1)
    # The seed makes results repeatable. These draws protect nobody.
    normals = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(shares)))
    normals = np.vstack([normals, -normals])
    points = mode + normals @ np.linalg.cholesky(covariance).swapaxes(1, 2)
    chances = chances_at(points)
    misfit = ((seen - (chances - rate) @ design.T) ** 2).sum(axis=2) - seen @ seen
    logs = ((normals**2).sum(axis=1) - (points**2).sum(axis=2) - misfit) / 2
    total = special.logsumexp(logs, axis=1) + np.linalg.slogdet(covariance)[1] / 2 - np.log(_DRAWS)
    weights = special.softmax(logs, axis=1)[..., None]
    return total, (weights * chances).sum(axis=1), (weights * (chances - rate) ** 2).sum(axis=1)


def _kernel(shares: Array, ordered: int) -> Array:
    kernel = np.eye(len(shares))
    if ordered > 1:
        within = shares[:ordered] / shares[:ordered].sum()
        places = within.cumsum() - within / 2
        trend, bend = np.sqrt(2) * np.cos(np.outer([np.pi, 2 * np.pi], places))
        smooth = TREND * np.outer(trend, trend) + BEND * np.outer(bend, bend)
        kernel[:ordered, :ordered] = smooth + OWN * np.eye(ordered)
    # A rare band can stray further from the mean than a common one.
    scales = (len(shares) * shares).clip(min=0.1) ** -0.25
    return np.asarray(kernel * np.outer(scales, scales))


def _width_odds(logs: Array) -> Array:
    """Return for each column the posterior over WIDTHS, under a prior that EM fits to all."""
    likelihoods, usual = np.exp(logs - logs.max(axis=1, keepdims=True)), USUAL_WIDTHS
    for _ in range(50):
        odds = likelihoods * usual
        odds /= odds.sum(axis=1, keepdims=True)
        usual = odds.sum(axis=0) + USUAL_COLUMNS * USUAL_WIDTHS
    return np.asarray(odds)


def _evidence(logs: Array) -> float:
    """Average over how many of the columns matter."""
    from scipy import special

    each = special.logsumexp(logs, axis=1, b=USUAL_WIDTHS)
    parts = [np.logaddexp(np.log(p) + each, np.log1p(-p)).sum() for p in (0.1, 0.5, 0.99)]
    return float(special.logsumexp(parts) - np.log(len(parts)))


def _weighting(
    tables: CrossTables,
    shares: Mapping[str, Array],
    effects: Mapping[str, Array],
    prior: Array,
    reliability: Mapping[str, float],
) -> tuple[dict[str, float], float]:
    """Return each column's weight, and the expected fall in log loss."""
    from scipy import optimize

    names, scores, class_means = list(reliability), [], []
    for name in names:
        centred = effects[name] - (effects[name] @ prior)[:, None]
        scores.append((centred - shares[name] @ centred) * np.sqrt(prior))
        within = shares[name][:, None] * np.exp(effects[name])
        class_means.append((within / within.sum(axis=0)).T @ scores[-1] * np.sqrt(prior)[:, None])
    totals = [shares[name] @ (own**2).sum(axis=1) for name, own in zip(names, scores, strict=True)]
    # These are the scores' standard deviations within a class.
    sizes = np.sqrt(np.maximum(totals - np.square(class_means).sum(axis=(1, 2)), 1e-18))
    measured, assumed = np.eye(len(names)), np.zeros((len(names), len(names)))
    for one, two in itertools.combinations(range(len(names)), 2):
        scale, trust = (
            sizes[one] * sizes[two],
            np.sqrt(reliability[names[one]] * reliability[names[two]]),
        )
        found, known = 0.0, 0.0
        if table := tables.of(names[one], names[two]):
            products = scores[one] @ scores[two].T / scale
            between = (class_means[one] * class_means[two]).sum() / scale
            found = (products * table.shares).sum() - between
            error = (products**2 * table.variances).sum()
            # Some columns are nearly copies, so a strong correlation is not pulled back as far.
            spread = max(CORRELATION_SD**2, found**2 - error)
            known = spread / (spread + error)
        measured[one, two] = measured[two, one] = np.clip(found * known, -0.3, 1)
        assumed[one, two] = assumed[two, one] = USUAL_CORRELATION * trust * (1 - known)
    values, vectors = np.linalg.eigh(measured)
    # Noise could make a sum of columns seem free of variance, so each direction keeps some.
    root = (vectors * np.sqrt(values.clip(min=0.5))).T
    scaled = optimize.nnls(root, np.linalg.solve(root.T, sizes))[0]
    # A correlation that is only assumed lowers all weights alike, and does not choose among them.
    variance = ((root @ scaled) ** 2).sum() + 1e-30
    scaled *= variance / (variance + scaled @ assumed @ scaled)
    weights, entropy = (scaled / sizes).clip(max=1), -float(prior @ np.log(prior))
    # Each column leaves a part of the label's entropy, and those parts multiply.
    told = np.array([shares[n] @ (np.exp(effects[n]) * effects[n]) @ prior for n in names])
    left = np.prod((1 - told / entropy).clip(1e-9, 1) ** weights)
    return dict(zip(names, weights.tolist(), strict=True)), float(entropy * (1 - left))
