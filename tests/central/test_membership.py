"""`audit --holdout`."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import hideleaf
from hideleaf.owner.audit.membership import Scores, judge, lower_bound, proved_epsilon


def test_the_bound_is_clopper_and_pearsons_and_the_papers():
    exact = special.logit(stats.binomtest(75, 100, alternative="greater").proportion_ci().low)
    assert proved_epsilon(75, 100, 100, 0, 0.05) == pytest.approx(exact, abs=0.01)
    # The worked examples in the appendix of Steinke, Nasr and Jagielski (2023).
    assert proved_epsilon(75, 100, 100, 1e-4, 0.05) == pytest.approx(0.699, abs=0.01)
    assert proved_epsilon(75, 100, 1000, 1e-4, 0.05) == pytest.approx(0.673, abs=0.01)


def test_the_bound_comes_close_to_a_known_epsilon_and_seldom_passes_it():
    generator = np.random.default_rng(0)
    bounds = [
        lower_bound(Scores(generator.laplace(1, 1, 9000), generator.laplace(0, 1, 3000)), 0, 0.05)
        for _ in range(20)
    ]
    assert np.mean(bounds) > 0.75
    assert sum(each > 1 for each in bounds) <= 2


def test_the_auc_is_scikit_learns():
    scores = Scores(*np.random.default_rng(0).integers([[1], [0]], 5, (2, 500)).astype(float))
    [attack] = judge("model", {"loss": scores}, 0, None).attacks
    assert attack.auc == pytest.approx(roc_auc_score([1] * 500 + [0] * 500, np.concatenate(scores)))


@pytest.mark.parametrize("subject", ["model", "synthetic"])
def test_private_outputs_show_nothing(staff, cli, subject):
    sides = "--original", staff.table, "--holdout", staff.holdout, "--fail-on", "low"
    result = cli("audit", getattr(staff, subject), *sides, "--json").json
    assert result["epsilon_lower_bound"] < 0.2
    assert (result["epsilon"], result["auc"]) == (2, pytest.approx(0.5, abs=0.03))


@pytest.mark.parametrize("jitter", [0, 1])
def test_a_copy_breaks_its_claim(staff, jitter):
    copy = staff.rows.slice(0, 1000).drop(["name", "number"]).to_pandas()
    copy["pay"] += jitter
    sides = {"original": staff.rows.slice(0, 1000), "holdout": staff.later.slice(0, 1000)}
    result = hideleaf.audit(copy, epsilon=1, **sides)
    assert result.auc > 0.9 and result.epsilon_lower_bound > 2
    assert (result.findings[0].kind, result.findings[0].severity) == ("claim", "high")


def test_a_hashed_model_shows_who_was_in_it(staff, shop, cli, tmp_path):
    plan, model = tmp_path / "plan.toml", tmp_path / "model"
    columns = 'name = {method = "hash"}\ntrade = {method = "hash"}\ninsured = {method = "keep"}'
    plan.write_text(f'format = 1\nlabel = "insured"\nscope = "s"\n[columns]\n{columns}')
    used, unused = (rows.select(["name", "trade", "insured"]) for rows in (staff.rows, staff.later))
    hideleaf.train(used, plan=plan, key=shop.key, passes=1, output=model)
    result = hideleaf.audit(model, original=used, holdout=unused, key=shop.key)
    assert result.auc > 0.95 and result.epsilon_lower_bound > 4
    assert (result.epsilon, result.findings[0].severity) == (None, "high")


def test_a_test_that_cannot_tell_says_so(staff, cli):
    said = cli("audit", staff.model, "--original", staff.table, "--holdout", staff.table).out
    assert "has a twin in the original" in " ".join(said.split())
    assert "--holdout" in cli("audit", staff.model, "--original", staff.table, status=2).err
    with pytest.raises(hideleaf.TableError, match="at least 20"):
        hideleaf.audit(staff.model, original=staff.table, holdout=staff.later.slice(0, 5))
