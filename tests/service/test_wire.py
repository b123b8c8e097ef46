import json

import pyarrow as pa
import pytest
from collector_samples import SURVEY, published, report, submission
from hypothesis import given
from hypothesis import strategies as st

import hideleaf
from hideleaf.client.outbox import bodies_of
from hideleaf.owner.public_plans import open_without_key
from hideleaf.owner.sources import Source
from hideleaf.service.wire import MAX_REPORTS, RefusedError, TooManyError, Wire, as_batch

WIRE = Wire(open_without_key(SURVEY).sealed.public)
EVERY_KIND = """
format = 1
label = "fit"
[columns]
fit = { method = "keep" }
name = { method = "hash", bits = 64 }
note = { method = "hash", as = "words" }
"model_config" = { method = "randomize", range = [0, 1], missing = true, epsilon = 1 }
"_class" = { method = "randomize", values = [1, 2, 3, 4, 5, 6, 7, 8, 9], epsilon = 0.5 }
"a/b~c" = { method = "randomize", values = ["x", "y"], other = true, epsilon = 2 }
pay = { method = "noise", range = [0, 9], noise = "gaussian", privacy = 1 }
[columns.goods]
method = "basket"
items = ["a", "b", "c"]
size = 2
operator = "cut-and-paste"
breach = 0.5
cutoffs = [2, 2]
rhos = [0.3, 0.3]
"""


def read(document):
    return WIRE.read_reports(json.dumps(document).encode())


def test_every_kind_of_field_arrives_as_a_release_holds_it(tmp_path, shop):
    (plan := tmp_path / "plan.toml").write_text(EVERY_KIND)
    rows = [
        {"fit": "yes", "name": n, "note": "a b", "model_config": None if n % 2 else 0.5}
        | {"_class": n % 9 + 1, "a/b~c": "z", "pay": n % 9, "goods": ["a", "c"][: n % 3]}
        for n in range(200)
    ]
    hideleaf.protect(rows, plan=plan, key=shop.key, output=tmp_path / "release.parquet")
    release = Source(tmp_path / "release.parquet", {}).release
    (batch,), public = release.head(200), release.plan.public
    ((_, body),) = bodies_of(public.fingerprint, Wire(public).values_of(batch))
    arrival = Wire(public).read_reports(body)
    # Text, because NaN reports a missing number.
    assert str(arrival.rows.to_pydict()) == str(pa.table(batch.columns).to_pydict())
    assert len(set(arrival.ids)) == 200


@pytest.mark.parametrize(
    "values",
    [
        {"age": -1},
        {"age": 4711},
        {"age": 30.5},
        {"age": "4711"},
        {"age": True},
        {"age": None},
        {"visits": 3},
        {"visits": "Most days"},
        {"order": [3, 0]},
        {"order": [1, 1]},
        {"order": [8]},
        {"order": ["Coffee"]},
        {"secret4711": 1},
    ],
    ids=str,
)
def test_a_report_that_no_sampler_makes_is_refused_and_not_quoted(values):
    with pytest.raises(RefusedError) as refusal:
        read(submission([report(), report(**values)]))
    assert not any(text in str(refusal.value) for text in ("4711", "30.5", "Most", "Coffee"))


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"format": 2, "reports": 5}, RefusedError, "format 1 only"),
        ({"plan": "0" * 64, "reports": [{}]}, hideleaf.MismatchError, "another plan"),
        ({"reports": []}, RefusedError, "at least 1"),
        ({"reports": [report()] * (MAX_REPORTS + 1)}, TooManyError, "at most 10,000"),
        ({"reports": [report() | {"id": "ada@example.org"}]}, RefusedError, "reports/0/id"),
        ({"reports": [report() | {"time": 5}]}, RefusedError, "does not name"),
        ({"reports": [report() | {"values": {"age": 1}}]}, RefusedError, "required"),
    ],
)
def test_a_faulty_envelope_is_refused_with_its_cause(change, error, cause):
    with pytest.raises(error, match=cause):
        read(submission([report()]) | change)


@pytest.mark.parametrize(("task", "label"), [("classify", "N/A"), ("regress", "many")])
def test_a_label_that_nobody_could_train_on_is_refused(task, label):
    plan = f'format = 1\nlabel = "y"\ntask = "{task}"\ncolumns.y.method = "keep"'
    public = published(plan).sealed.public
    ((_, body),) = bodies_of(public.fingerprint, [{"y": "1"}, {"y": label}])
    with pytest.raises(RefusedError, match="in column 'y'") as refusal:
        Wire(public).read_reports(body)
    assert label not in str(refusal.value)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(0, 9) | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@given(st.sampled_from(["age", "visits", "order"]), ANY_JSON)
def test_any_value_is_refused_or_kept_exactly(name, value):
    sent = report(**{name: value})
    try:
        arrival = read(submission([sent]))
    except RefusedError:
        return
    assert WIRE.values_of(as_batch(arrival.rows)) == [sent["values"]]


@given(st.integers(0, 180), st.binary(max_size=8), st.integers(0, 8))
def test_any_bytes_are_refused_or_give_one_report(place, inserted, removed):
    body = json.dumps(submission([report()])).encode()
    try:
        arrival = WIRE.read_reports(body[:place] + inserted + body[place + removed :])
    except hideleaf.HideleafError:
        return
    assert len(arrival.ids) == len(arrival.rows) == 1
