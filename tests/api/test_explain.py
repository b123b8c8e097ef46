import numpy as np
import pytest
from samples import SECRET, TOWNS, customers, matches

import hideleaf


def test_the_planted_effects_come_back_in_the_owners_words(shop, cli, tmp_path):
    flags = ("--key", shop.key, "--top", 2000, "--plot", tmp_path / "why.png", "--json")
    result = cli("explain", shop.model, shop.table, *flags).json
    weights = {(each["column"], each["value"]): each["weight"] for each in result["features"]}
    assert [weights["hometown", town] for town in TOWNS] == pytest.approx(
        [-1, -0.5, 0, 0.5, 1], abs=0.25
    )
    assert weights["last_note", "cancel"] > 0.9
    assert weights["joined_on", "Sunday"] > weights["joined_on", "Monday"] + 0.5
    lowest = next(w for (column, value), w in weights.items() if value.startswith("under"))
    assert lowest > 0.7
    assert {each["class"] for each in result["features"]} == {"yes"}
    assert len(result["columns"]) == 5
    assert (tmp_path / "why.png").exists()
    assert "cancel" in cli("explain", shop.model, shop.table, "--key", shop.key, "--top", 50).out


@pytest.mark.parametrize("model", ["pairs", "ffm"])
def test_the_planted_pair_is_the_strongest(tmp_path, model):
    table = matches(2000, 1)
    hideleaf.train(table, label="y", key=SECRET, model=model, bits=14, output=tmp_path / "m")
    result = hideleaf.explain(tmp_path / "m", table, key=SECRET, top=4)
    assert result.columns[0].columns == ["shirt", "tie"]
    expected = [["blue", "knit"], ["green", "wool"], ["grey", "none"], ["red", "silk"]]
    assert sorted(pair.values for pair in result.pairs) == expected


@pytest.mark.parametrize(
    ("label", "model"),
    [("churned", "pairs"), ("churned", "ffm"), ("hometown", "linear"), ("monthly_spend", "linear")],
)
def test_one_rows_reasons_add_up_to_its_prediction(tmp_path, label, model):
    rows, path = [row for row in customers(400, seed=1) if row["monthly_spend"]], tmp_path / "m"
    hideleaf.train(rows, label=label, key=SECRET, model=model, passes=1, bits=14, output=path)
    scored = hideleaf.predict(path, rows, key=SECRET).table.to_pylist()[6]
    result = hideleaf.explain(path, rows, key=SECRET, row=7, top=999, plot=tmp_path / "why.svg")
    total = result.average + sum(each.weight for each in [*result.features, *result.pairs])
    expected = scored.pop("prediction")
    if scored:
        assert result.prediction == expected
        logs = np.sort(np.log(list(scored.values())))
        assert result.probability == pytest.approx(np.exp(logs[-1]), abs=1e-5)
        assert total == pytest.approx(logs[-1] - logs[:-1].mean(), abs=1e-4)
    else:
        assert [total, result.prediction] == pytest.approx([expected] * 2, rel=1e-5)


def test_only_the_owner_can_ask(shop):
    for table, key, message in [
        (shop.table, None, "`key=`"),
        (shop.table, bytes(32), "not the key"),
        (shop.release, shop.key, "clear table"),
    ]:
        with pytest.raises(hideleaf.HideleafError, match=message):
            hideleaf.explain(shop.model, table, key=key)
