import csv
import random

import numpy as np
import pytest
from samples import write_csv
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hideleaf import HideleafError, catalog
from hideleaf.catalog._linear import COST, TOLERANCE, svm_scorer
from hideleaf.spec.notices import progress_listener

CLASSES = 5


def items(count, seed, prefix):
    """Each word comes from the item's own category one time in three, or else from any."""
    generator, rows = random.Random(seed), []
    for number in range(count):
        own = number % CLASSES
        topics = (
            own if generator.random() < 1 / 3 else generator.randrange(CLASSES) for _ in "abcde"
        )
        text = " ".join(f"w{topic}{generator.randrange(12)}" for topic in topics)
        rows.append({"id": f"{prefix}{number}", "text": text, "category": f"C{own}"})
    return rows


MASTER, TRUTH = items(700, 1, "m"), items(600, 2, "i")
# The paper's 80-20: one item in five is filed with the next category.
INCOMING = [
    {**row, "category": f"S{(n + (n // CLASSES % 5 == 0)) % CLASSES}"}
    for n, row in enumerate(TRUTH)
]


def filed(result):
    return result.table["category"].to_pylist()


def accuracy(result, rows=slice(None)):
    return np.mean(np.array(filed(result))[rows] == np.array([r["category"] for r in TRUTH])[rows])


def test_incoming_categories_help_and_meaningless_ones_do_no_harm():
    plain = accuracy(catalog.merge(MASTER, INCOMING, w=0))
    assert accuracy(catalog.merge(MASTER, INCOMING)) > plain + 0.1
    names = random.Random(0).sample([row["category"] for row in INCOMING], len(INCOMING))
    shuffled = [{**row, "category": name} for row, name in zip(INCOMING, names, strict=True)]
    assert accuracy(catalog.merge(MASTER, shuffled)) > plain - 0.02


@pytest.mark.parametrize("classes", [3, 120])
def test_the_svm_agrees_with_scikit_learns(classes):
    generator = np.random.default_rng(0)
    labels = np.arange(900) % classes
    words = np.hstack(
        [labels[:, None] * 3 + generator.integers(9, size=(900, 3)), generator.zipf(1.5, (900, 3))]
    )
    features = TfidfVectorizer(analyzer=list).fit_transform(words.tolist())
    ours = svm_scorer(features[:700], labels[:700], classes + 1, lambda done: None)(features[700:])
    theirs = LinearSVC(C=COST, dual=False).fit(features[:700], labels[:700])
    assert abs(ours[:, :-1] - theirs.decision_function(features[700:])).mean() < TOLERANCE
    assert abs(ours[:, :-1] - theirs.decision_function(features[700:])).max() < 0.2
    assert (ours[:, -1] == -np.inf).all()


def test_a_merge_shows_its_progress():
    shown = []
    token = progress_listener.set(shown.append)
    catalog.merge(MASTER, INCOMING)
    progress_listener.reset(token)
    assert "learning the master's categories: 5 of 5" in shown
    assert "filing: 0 of 600 incoming items" in shown
    assert shown[-1] == "looking for items that fit nowhere"


def test_enhanced_bayes_follows_the_papers_formula():
    vectorizer = CountVectorizer().fit(row["text"] for row in MASTER)
    known, new = (vectorizer.transform(r["text"] for r in rows) for rows in (MASTER, INCOMING))
    groups = np.array([int(row["category"][1:]) for row in INCOMING])
    plain, enhanced = (catalog.merge(MASTER, INCOMING, method="enb", w=w) for w in (0, 3))
    for alpha in (0.01, 0.03, 0.1, 0.3, 1):
        model = MultinomialNB(alpha=alpha).fit(known, [row["category"] for row in MASTER])
        first = model.predict_proba(new)
        if np.allclose(first.max(axis=1), plain.table["confidence"], atol=1e-4):
            break
    counts = np.array([np.bincount(first.argmax(1)[groups == s], minlength=5) for s in range(5)])
    second = first * counts[groups] ** 3.0
    assert filed(enhanced) == model.classes_[second.argmax(axis=1)].tolist()
    assert np.allclose(enhanced.table["confidence"], second.max(1) / second.sum(1), atol=1e-4)


@pytest.mark.parametrize("labels", [None, TRUTH[:20]])
def test_no_weight_is_plain_bayes_exactly(labels):
    plain = catalog.merge(MASTER, INCOMING, method="nb", labels=labels)
    assert catalog.merge(MASTER, INCOMING, method="enb", w=0, labels=labels).table == plain.table


def test_a_weight_tuned_on_labels_removes_a_quarter_of_the_errors():
    plain, tuned = (
        catalog.merge(MASTER, INCOMING, method=method, labels=TRUTH[:50])
        for method in ("nb", "enb")
    )
    assert tuned.w > 0
    assert 1 - accuracy(tuned, slice(50, None)) < 0.75 * (1 - accuracy(plain, slice(50, None)))


@pytest.mark.parametrize(
    "classifier",
    [
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(20, random_state=0),
        GaussianNB(),
        SVC(decision_function_shape="ovo"),
        make_pipeline(CountVectorizer(), LogisticRegression()),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_any_classifier_gains(classifier):
    plain, better = (catalog.merge(MASTER, INCOMING, classifier=classifier, w=w) for w in (0, 1))
    assert accuracy(better) > accuracy(plain) > 1.5 / CLASSES
    assert not hasattr(classifier, "classes_")


def test_corrections_win_and_improve_the_rest():
    gadgets = [
        {"id": f"g{n}", "text": f"gizmo g{n} w0{n % 12}", "category": "new"} for n in range(40)
    ]
    labels = [{"id": f"g{n}", "category": " c3"} for n in range(3)]
    labels += [{"id": "i0", "category": "Unheard of"}, {"id": "i1", "category": ""}]
    before, after = (
        catalog.merge(MASTER, INCOMING + gadgets, labels=given) for given in (None, labels)
    )
    assert (filed(before)[-37:].count("C3"), filed(after)[-37:].count("C3")) == (0, 37)
    first = after.table.to_pylist()[0]
    assert (first["category"], first["confidence"], after.labelled) == ("Unheard of", 1, 4)


def test_review_lists_mostly_wrong_items_and_no_labelled_one():
    result = catalog.merge(MASTER, INCOMING, review=60, labels=TRUTH[:10])
    rows = [int(doubt.id[1:]) for doubt in result.review]
    assert len(set(rows)) == 60 and min(rows) >= 10
    assert accuracy(result, rows) < accuracy(result) - 0.15


@pytest.mark.parametrize("method", ["svm", "enb"])
def test_items_with_no_text_or_no_category(method):
    bare = [
        {"id": "no text", "text": " ", "category": "s2"},
        {"id": "no category", "text": "w41 w42 w43", "category": None},
        {"id": "neither", "text": None, "category": None},
        {"id": "alone", "text": "", "category": "unique"},
    ]
    master = [*MASTER, {"id": "m", "text": "w11", "category": ""}]
    result = catalog.merge(master, INCOMING + bare, method=method)
    assert filed(result)[-4:-2] == ["C2", "C4"]
    assert max(result.table["confidence"].to_pylist()[-2:]) < 0.3
    assert (result.without_text, result.without_category, result.master_unused) == (3, 2, 1)
    assert sum(flow.items for flow in result.summary) == result.items == 604


@pytest.mark.parametrize("method", ["svm", "nb"])
def test_a_master_of_two_items(method):
    master = [{"text": "red apple", "category": "Fruit"}, {"text": "saw", "category": "Tools"}]
    result = catalog.merge(master, {"text": ["apple pie", "hand saw"]}, method=method)
    assert filed(result) == ["Fruit", "Tools"]
    assert result.table["runner_up_2"].null_count == 2


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_merge_review_correct_and_index(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "ours.csv", [{**row, "Price": "5"} for row in MASTER])
    odd = [
        {"id": "m0", "text": "-40°C w01", "category": "S0"},
        {"id": "=x", "text": "", "category": ""},
    ]
    theirs = [
        {"sku": r["id"], "text": r["text"], "category": r["category"], "price": "7", "stock": "1"}
        for r in INCOMING + odd
    ]
    write_csv(tmp_path / "theirs.csv", theirs, delimiter=";")
    command = [
        "catalog",
        "merge",
        "ours.csv",
        "theirs.csv",
        "--incoming-id",
        "sku",
        "-o",
        "out.csv",
    ]
    assert "Worth a look" in cli(*command, "--review", 5, "--review-output", "form.csv").out
    assert list(read(tmp_path / "out.csv")[0])[:4] == [
        "id",
        "category",
        "confidence",
        "runner_up_1",
    ]
    form = read(tmp_path / "form.csv")
    assert form[0]["id"] == "'=x"
    write_csv(tmp_path / "form.csv", [{**form[0], "category": "C3"}, *form[1:]])
    result = cli(*command, "--labels", "form.csv", "--merged", "all.csv", "--json").json
    assert (result["labelled"], result["renamed"]) == (1, 1)
    merged = read(tmp_path / "all.csv")
    assert merged[0] == {**MASTER[0], "price": "5", "stock": ""}
    assert (len(merged), merged[-1]["category"], merged[-1]["price"]) == (1302, "C3", "7")
    cli("catalog", "index", "all.csv", "-o", "index")
    (hit,) = catalog.search("index", "-40°C").hits
    assert (hit.id, hit.distance) == ("incoming:m0", 0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"method": "tree"}, "`method=` must"),
        ({"w": -1}, "`w=` must"),
        ({"method": "nb", "w": 2}, "use `method=.enb.`"),
        ({"classifier": CountVectorizer()}, "scikit-learn classifier"),
        ({"labels": [{"id": "secret", "category": "C1"}]}, "no incoming item has this id"),
        ({"incoming": [{"id": "secret", "text": "x"}] * 2}, "row 2.*earlier row"),
        ({"master": MASTER[::CLASSES]}, "fewer than two"),
        ({"master": [{**row, "text": ""} for row in MASTER]}, "no words"),
        ({"master": [{"text": "secret"}]}, "no column 'category'"),
        ({"output": "same.csv", "merged": "same.csv"}, "same name"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(HideleafError, match=cause) as caught:
        catalog.merge(**{"master": MASTER, "incoming": INCOMING, **changes})
    assert "secret" not in str(caught.value)
