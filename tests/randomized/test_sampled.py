"""Sampled questions, from the draft to every command that takes a release."""

import logging
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from survey_samples import visitors

import hideleaf
from hideleaf.analyst.answers.mixing import TableMixer
from hideleaf.analyst.answers.tables import cross_tables, tally_answers
from hideleaf.analyst.distributions.variables import Banded
from hideleaf.core.mechanisms import randomness
from hideleaf.owner.sources import open_release

FROZEN = Path(__file__).parents[1] / "frozen" / "sampled-1"


def people(count, seed):
    table, generator = visitors(count, seed).to_pandas(), np.random.default_rng(seed)
    table["spent"] = (generator.lognormal(5, 1, count) * (generator.random(count) < 0.2)).round(2)
    return table


PEOPLE, LATER = people(12_000, 1), people(2000, 2)
LIKES = PEOPLE["liked"] == "yes"


def collected(folder, table=PEOPLE, label="liked", epsilon=4, **options):
    files = SimpleNamespace(
        plan=folder / "p.toml", release=folder / "r.parquet", model=folder / "m"
    )
    files.draft = hideleaf.plan(table, label=label, epsilon=epsilon, output=files.plan, **options)
    with randomness._seeded(0):
        files.protected = hideleaf.protect(table, plan=files.plan, output=files.release)
    return files


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return collected(tmp_path_factory.mktemp("sampled"))


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def test_a_draft_samples_where_that_is_better_and_costs_its_epsilon_once(survey):
    assert survey.draft.design == "sampled"
    assert survey.draft.epsilon == survey.protected.epsilon == 4 and not survey.protected.uncovered
    assert list(pd.read_parquet(survey.release)) == ["(answers)"]
    for asked in ({"epsilon": 40}, {"epsilon": 4, "design": "split"}):
        draft = hideleaf.plan(PEOPLE, label="liked", **asked)
        assert draft.design == "split" and draft.epsilon == pytest.approx(asked["epsilon"])
        columns = tomllib.loads(draft.text)["columns"]
        assert all(each.get("missing") for name, each in columns.items() if name != "liked")


def test_a_draft_shows_nothing_of_how_columns_go_together(survey):
    generator = np.random.default_rng(0)
    unlinked = PEOPLE.assign(liked=generator.permutation(PEOPLE["liked"].to_numpy()))
    assert hideleaf.plan(unlinked, label="liked", epsilon=4).text == survey.draft.text


def test_a_column_can_be_deleted_from_a_draft(survey, tmp_path):
    (tmp_path / "p.toml").write_text(survey.draft.text.partition("[columns.spent]")[0])
    result = hideleaf.protect(PEOPLE[:50], plan=tmp_path / "p.toml", output=tmp_path / "r")
    assert (result.epsilon, result.left_out) == (4, 1)


def test_distributions_come_back_with_their_point_masses(survey):
    for column in ("age", "spent"):
        found = hideleaf.reconstruct(survey.release, column=column)
        assert covers(found.mean.interval, PEOPLE[column].mean())
        assert covers(found.quantiles["0.5"].interval, PEOPLE[column].median())
    assert found.quantiles["0.5"].value == 0 and found.bands[0].share == pytest.approx(
        0.8, abs=0.03
    )
    pets = hideleaf.reconstruct(survey.release, column="pet")
    truth = PEOPLE["pet"].value_counts(normalize=True)
    assert max(abs(each.share - truth.get(each.value, 0)) for each in pets.bins) < 0.03


def test_groups_come_back_or_are_said_to_be_unknown(survey, tmp_path, caplog):
    no, yes = hideleaf.reconstruct(survey.release, column="age", by="liked").groups
    for group, members in ((no, ~LIKES), (yes, LIKES)):
        assert covers(group.mean.interval, PEOPLE["age"][members].mean())
    assert no.mean.interval[0] > yes.mean.interval[1]
    apart = collected(tmp_path, PEOPLE[:1000], epsilon=1)
    with caplog.at_level(logging.WARNING):
        group = hideleaf.reconstruct(apart.release, column="pet", by="age").groups[0]
    assert "nobody was asked" in caplog.text and np.ptp(group.bins[0].interval) > 0.8


def test_a_sampled_column_is_studied_by_a_kept_one_and_the_other_way(survey, tmp_path):
    (plan := tmp_path / "p.toml").write_text(survey.draft.text + '[columns.old]\nmethod = "keep"\n')
    table = PEOPLE.assign(old=np.where(PEOPLE["age"] >= 40, "yes", "no"))
    with randomness._seeded(0):
        hideleaf.protect(table, plan=plan, output=tmp_path / "r")
    young, old = hideleaf.reconstruct(tmp_path / "r", column="liked", by="old").groups
    assert (young.bins[1].share, old.bins[1].share) == pytest.approx((0.9, 0.1), abs=0.04)
    likers = hideleaf.reconstruct(tmp_path / "r", column="old", by="liked").groups[1]
    assert likers.bins[1].share == pytest.approx((table["old"][LIKES] == "yes").mean(), abs=0.04)


@pytest.mark.parametrize("model", [None, "bayes", "tree", "linear"])
def test_a_model_learns_the_label_and_knows_its_loss(survey, model):
    trained = hideleaf.train(survey.release, model=model, output=survey.model)
    scores = hideleaf.evaluate(survey.model, LATER)
    assert scores.auc > 0.85 and scores.log_loss < 0.42 and trained.details["informative"]
    assert scores.mean_prediction == pytest.approx(scores.positive_rate, abs=0.04)
    assert trained.log_loss == pytest.approx(scores.log_loss, abs=0.12)


def test_three_classes_blank_labels_and_a_number_can_be_learned(tmp_path):
    def stages(table):
        return table.assign(
            liked=pd.cut(table["age"], [0, 40, 60, 99], labels=["c", "a", "b"]).astype(str)
        )

    skipped = stages(PEOPLE)
    skipped.loc[::4, "liked"] = ""
    files = collected(tmp_path, skipped)
    assert hideleaf.train(files.release, output=files.model).classes == ["a", "b", "c"]
    assert hideleaf.evaluate(files.model, stages(LATER)).accuracy > 0.8
    files = collected(tmp_path, label="hours")
    hideleaf.train(files.release, output=files.model)
    assert hideleaf.evaluate(files.model, LATER).r2 > 0.65


@pytest.mark.parametrize("design", ["sampled", "split"])
def test_with_no_evidence_a_model_is_the_base_rate_and_says_so(tmp_path, caplog, design):
    unlinked = PEOPLE[:4000].assign(liked=LIKES[4000:8000].to_numpy())
    files = collected(tmp_path, unlinked, epsilon=2, design=design)
    with caplog.at_level(logging.WARNING):
        trained = hideleaf.train(files.release, model="bayes", output=files.model)
    assert "cannot be told from a constant" in caplog.text and not trained.details["informative"]
    chances = hideleaf.predict(files.model, LATER).table["p_true"].to_numpy()
    assert chances.std() < 0.03 and chances.mean() == pytest.approx(LIKES.mean(), abs=0.08)


def test_synthetic_rows_and_clusters_keep_the_generations(survey):
    drawn = hideleaf.synthesize(survey.release).table.to_pandas()
    assert (drawn["liked"][drawn["age"] < 35] == "yes").mean() > 0.75
    assert drawn[["age", "hours"]].corr().iloc[0, 1] > 0.6
    assert (drawn["spent"] == 0).mean() == pytest.approx(0.8, abs=0.04)
    found = hideleaf.cluster(survey.release, k=2, columns=["age", "hours"])
    assert found.shares == pytest.approx([0.6, 0.4], abs=0.06)
    assert all(map(covers, (each["age"] for each in found.center_intervals), (60, 28)))


def test_the_mixers_gradient_is_the_slope_of_its_error(survey):
    release = open_release(survey.release)
    asked = release.plan.public.questionnaire
    variables = [Banded(name, asked.columns[name]) for name in ("age", "pet", "liked")]
    mixer = TableMixer(variables, cross_tables(asked, tally_answers(release)), 2)
    targets, point = [each.shares for each in mixer._stacks], np.sin(np.arange(mixer.size))
    slopes = optimize.approx_fprime(point, lambda at: mixer._error(at, targets)[0])
    assert mixer._error(point, targets)[1] == pytest.approx(slopes, abs=0.01)


def test_the_audit_expects_what_it_measures(survey):
    with randomness._seeded(0):
        expected, measured = (
            hideleaf.audit(survey.release, original=each) for each in (None, PEOPLE)
        )
    assert measured.epsilon == 4 and not measured.uncovered
    for one, other in zip(expected.columns, measured.columns, strict=True):
        assert one.recovered == pytest.approx(other.recovered, abs=0.04)
    liked = next(each for each in measured.columns if each.name == "liked")
    assert liked.baseline + 0.1 < liked.recovered < 0.99


def test_the_forecast_gives_the_models_quality_and_the_people_needed(tmp_path, cli):
    table, later = (each.assign(old=each["age"] >= 40) for each in (PEOPLE, LATER))
    files = collected(tmp_path, table, columns=["pet", "old"], epsilon=2)
    hideleaf.train(files.release, output=files.model)
    scores = hideleaf.evaluate(files.model, later)
    found = hideleaf.forecast(files.plan, rows=len(PEOPLE), like=table, error=0.01)
    assert (found.model.auc, found.model.log_loss) == pytest.approx(
        (scores.auc, scores.log_loss), abs=0.05
    )
    pet = next(each for each in found.columns if each.name == "pet")
    assert pet.rows_needed == pytest.approx(len(PEOPLE) * (pet.error / 0.01) ** 2, rel=0.5)
    hideleaf.plan(
        PEOPLE, label="liked", columns=["pet"], epsilon=2, design="split", output=files.plan
    )
    assert "made-up table" in cli("forecast", files.plan, "--rows", 5000).out


def test_what_answers_cannot_give_is_refused(survey, tmp_path):
    hideleaf.train(survey.release, output=survey.model)
    with pytest.raises(hideleaf.HideleafError, match="no row to score"):
        hideleaf.evaluate(survey.model, survey.release)
    with pytest.raises(hideleaf.HideleafError, match="cannot be left out"):
        hideleaf.protect(LATER, plan=survey.plan, with_label=False, output=tmp_path / "r")
    with pytest.raises(hideleaf.HideleafError, match="goes with `epsilon=`"):
        hideleaf.plan(LATER, design="split")


def test_frozen_files_open_with_the_same_meaning(tmp_path):
    release, table = FROZEN / "release.parquet", FROZEN / "table.csv"
    scored = hideleaf.predict(FROZEN / "model.safetensors", table).table["p_yes"].to_pylist()
    assert scored == pytest.approx(pd.read_csv(FROZEN / "scores.csv")["p_yes"].tolist())
    hideleaf.protect(table, plan=FROZEN / "plan.toml", output=tmp_path / "more.parquet")
    assert hideleaf.reconstruct([release, tmp_path / "more.parquet"], column="pet").rows == 620
    assert [each.value for each in hideleaf.reconstruct(release, column="page").bins] == ["né"]
    no, yes = hideleaf.reconstruct(release, column="age", by="liked").groups
    assert no.bands[0].share < 0.25 and yes.bands[0].share > 0.75


def test_forty_people_and_a_short_range_of_fractions_give_a_caution_and_no_fault(tmp_path, caplog):
    table = PEOPLE[:40].assign(hours=np.arange(40) % 7 * 1.5)
    files = collected(tmp_path, table, epsilon=1, columns=["hours", "pet"])
    with caplog.at_level(logging.WARNING):
        assert not hideleaf.reconstruct(files.release, column="hours", by="pet").reliable
        assert hideleaf.synthesize(files.release).rows == 40
    assert "too few" in caplog.text and "their links are a guess" in caplog.text
