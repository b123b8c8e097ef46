import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hideleaf
from hideleaf.core.kinds import choose_edges

ROWS = 6000


def drafted(columns, **options):
    return tomllib.loads(hideleaf.plan(columns, **options).text)["columns"]


def test_each_kind_is_recognised_and_commented(shop):
    result = hideleaf.plan(shop.table, label="CHURNED")
    assert result.columns == {
        "churned": "keep",
        "hometown": "text",
        "branch_office": "text",
        "monthly_spend": "number",
        "joined_on": "date",
        "last_note": "words",
    }
    assert result.text.count("]\n# ") == 6


@pytest.mark.parametrize("label", [None, "y"])
def test_counts_are_told_from_codes(label):
    generator = np.random.default_rng(0)
    weights = generator.pareto(1, 400)
    columns = {
        "visits": generator.poisson(3, ROWS),
        "bytes": generator.lognormal(6, 2, ROWS).astype(int),
        "price": generator.choice(generator.integers(1, 900, 150) * 10, ROWS),
        "year": generator.integers(1990, 2025, ROWS),
        "shop": generator.choice(
            generator.integers(1, 10**6, 400), ROWS, p=weights / weights.sum()
        ),
        "area": [f"{number:05}" for number in generator.integers(0, 3000, ROWS)],
        "userId": generator.integers(0, 30, ROWS),
        "line": np.arange(ROWS),
        "y": generator.integers(0, 2, ROWS),
    }
    numbers = {name for name, column in drafted(columns, label=label).items() if "edges" in column}
    assert numbers == {"visits", "bytes", "price", "year"}


def test_the_label_exposes_codes_that_look_like_a_quantity():
    generator = np.random.default_rng(0)
    codes = generator.geometric(0.005, 4 * ROWS)
    label = generator.random(len(codes)) < generator.random(codes.max() + 1)[codes]
    assert "edges" in drafted({"x": codes})["x"]
    assert "edges" not in drafted({"x": codes, "y": label}, label="y")["x"]


def test_the_order_of_day_and_month_is_found_or_asked_for():
    assert drafted({"on": ["01/02/2024", "25/02/2024"]})["on"]["format"] == "%d/%m/%Y"
    unclear = {"on": ["01/02/2024", "03/02/2024"]}
    assert drafted(unclear, day_first=False)["on"]["format"] == "%m/%d/%Y"
    with pytest.raises(hideleaf.TableError, match="`day_first=True`"):
        drafted(unclear)


def test_any_name_survives_the_draft():
    names = ['a "b"', "c.d", "e\nf", "é🍃", "g\\h", "]\x7f"]
    assert list(drafted({name: ["x", "y"] for name in names})) == names


def test_edges_follow_a_narrow_range_and_pass_over_a_spike():
    generator = np.random.default_rng(0)
    narrow = generator.uniform(92, 95, ROWS)
    sizes = np.bincount(np.searchsorted(choose_edges(narrow), narrow, "right"))
    assert len(sizes) == 64
    assert sizes.max() - sizes.min() <= 2
    assert len(choose_edges(np.concatenate([np.zeros(20 * ROWS), narrow]))) >= 60


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=60))
def test_few_values_get_a_bucket_each(numbers):
    buckets = np.searchsorted(choose_edges(np.array(numbers)), numbers, "right")
    assert len(set(buckets)) == len(set(numbers))
