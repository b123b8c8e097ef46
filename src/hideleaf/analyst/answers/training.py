"""Train `boost`, `bayes` and `tree` on a release of sampled questions."""

from dataclasses import replace

import numpy as np

from hideleaf.analyst.answers.shrinking import MIN_EVIDENCE, ShrunkModel, fit_shrunk
from hideleaf.analyst.answers.tables import cross_tables, tally_answers
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.distributions.choosing import warn_of_unused
from hideleaf.analyst.distributions.classifier import Classifier
from hideleaf.analyst.distributions.limits import MAX_VARIABLES
from hideleaf.analyst.distributions.marginals import marginal_of
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.training import MIN_DRAWN, ClassifierFit, tree_of
from hideleaf.analyst.distributions.trees import LEAF, Forest, softmax
from hideleaf.analyst.distributions.variables import Banded
from hideleaf.core.arrays import Array
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.release import Release
from hideleaf.spec.canonical import fold_label
from hideleaf.spec.errors import HideleafError, TableError


@one_blas_thread()
def train_on_answers(release: Release, kind: str, method: str | None) -> ClassifierFit:
    """The loss is the one that the model expects on clear rows."""
    public = release.plan.public
    questionnaire, label = public.questionnaire, str(public.label)
    assert questionnaire
    if method not in (None, "mixture"):
        raise HideleafError("sampled questions give no whole rows to rank; leave out `method=`")
    for name in public.showing("text", "tokens", "reports"):
        warn_of_unused(name, public.columns[name])
    variables = [Banded(*each) for each in questionnaire.columns.items() if each[0] != label]
    if not 0 < len(variables) <= MAX_VARIABLES:
        cause = f"this needs from 1 to {MAX_VARIABLES} sampled columns besides the label"
        raise TableError(cause, release.source)
    target, tally = Banded(label, questionnaire.columns[label]), tally_answers(release)
    count = target.states - questionnaire.columns[label].missing
    shapes = {each.name: (each.states, each.ordered) for each in variables}
    shrunk = fit_shrunk(cross_tables(questionnaire, tally), shapes, label, (count, target.ordered))
    names = [] if target.scale else list(target.names[:count])
    order = sorted(range(count), key=lambda n: fold_label(names[n]) if names else "")
    effects = [shrunk.effects[each.name][:, order] for each in variables]
    mixture, forest = _as_mixture(shrunk, effects, order), None
    if kind == "tree":
        generator = np.random.default_rng(0)
        drawn = [generator.choice(len(s), MIN_DRAWN, p=s / s.sum()) for s in shrunk.shares.values()]
        chances = softmax(shrunk.margins(dict(zip(shapes, drawn, strict=True))))[:, order]
        forest = tree_of(variables, np.column_stack(drawn).astype(np.uint16), chances)
    elif kind == "boost":
        forest = _as_stumps(np.log(shrunk.prior[order]), effects)
    method, classes = "mixture" if kind == "tree" else None, sorted(names, key=fold_label)
    model = Classifier(release.plan, kind, method, classes, variables, mixture, forest)
    entropy = -float(shrunk.prior @ np.log(shrunk.prior))
    loss = entropy - shrunk.gain
    if target.scale:
        levels, variance = _levels(label, questionnaire, tally, shrunk.prior)
        # For a Gaussian, a fall in log loss is half the log of a ratio of variances.
        model, loss = replace(model, levels=levels), variance * np.exp(-2 * shrunk.gain)
    return ClassifierFit(
        model, release.rows, float(loss), "estimate", shrunk.evidence >= MIN_EVIDENCE
    )


def _as_mixture(shrunk: ShrunkModel, effects: list[Array], order: list[int]) -> Mixture:
    """Return the naive Bayes model that has the same margins."""
    tables = [
        shares * np.exp(own.T) for shares, own in zip(shrunk.shares.values(), effects, strict=True)
    ]
    weights = shrunk.prior[order] * np.prod([table.sum(axis=1) for table in tables], axis=0)
    tables = [(table / table.sum(axis=1, keepdims=True))[:, None] for table in tables]
    return Mixture((weights / weights.sum())[:, None], tables)


def _as_stumps(bias: Array, effects: list[Array]) -> Forest:
    """Return one stump for each band, which adds its effect, and a lone leaf for the bias."""
    bands = np.concatenate([np.arange(len(own)) for own in effects])
    roots = 3 * np.arange(len(bands) + 1)
    variable, values = np.full(roots[-1] + 1, LEAF), np.zeros((roots[-1] + 1, len(bias)))
    goes_right = np.zeros((len(variable), bands.max() + 1), np.uint8)
    variable[roots[:-1]] = np.repeat(np.arange(len(effects)), list(map(len, effects)))
    goes_right[roots[:-1], bands] = 1
    values[roots[:-1] + 2], values[-1] = np.vstack(effects), bias
    return Forest(
        roots, variable, np.arange(len(variable)) + 1, goes_right, values, np.ones(len(variable))
    )


def _levels(
    label: str, questionnaire: Questionnaire, tally: Array, prior: Array
) -> tuple[Array, float]:
    """Return a numeric label's mean within each band, and its variance."""
    variable = Answered.of_tally(label, questionnaire, tally)
    found = marginal_of(variable, variable.own_part(tally))
    assert found.scale
    bands, shares = variable.band_of[: variable.ordered], found.shares[: variable.ordered] + 1e-12
    shares *= (prior / np.bincount(bands, shares, len(prior)).clip(min=1e-300))[bands]
    centres = found.scale.centres
    levels = np.bincount(bands, shares * centres, len(prior)) / prior
    return levels, float(shares @ (centres - shares @ centres) ** 2)
