"""With next to no noise, a query means what it means to DuckDB."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

pytest.importorskip("sqlglot")

from hideleaf import HideleafError
from hideleaf.guard._desk import Desk
from hideleaf.guard._rows import ClearRows
from hideleaf.guard._snapshot import take_snapshot

POLICY = """format = 1
unit = "person"
person = "id"
rows_per_person = 3
budget = 1e9
epsilon = 1e6
[lookups]
towns = "towns.csv"
twice = "twice.csv"
[columns]
age = { range = [0, 100] }
pay = { range = [-50, 950] }
weight = { range = [0.5, 3] }
wave = { as = "number", values = [1, 2, 3] }
sex = { values = ["f", "m"] }
town = {}
day = { as = "date" }
"""


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder, random, rows = tmp_path_factory.mktemp("panel"), np.random.default_rng(0), 3003
    age = random.integers(18, 80, rows)
    table = pa.table(
        {
            "id": np.arange(rows) // 3,
            "wave": np.arange(rows) % 3 + 1,
            "age": age,
            "pay": pa.array(
                5 * age + random.integers(-99, 99, rows), mask=random.random(rows) < 0.1
            ),
            "weight": random.uniform(0.5, 3, rows),
            "sex": random.choice(["f", "m"], rows),
            "town": random.choice(["ayr", "bath", "st. ives", "100% york", None], rows),
            "day": np.datetime64("2022-01-01") + random.integers(900, size=rows),
        }
    )
    (folder / "policy.toml").write_text(POLICY)
    (folder / "towns.csv").write_text(
        "town,land,size\nayr,Scotland,46\nbath,England,94\nely,X,20\n"
    )
    (folder / "twice.csv").write_text("town,land\nAyr,a\nayr,b\n")
    oracle = duckdb.connect()
    oracle.register("t", table)
    oracle.execute("CREATE VIEW panel AS FROM t")
    oracle.execute("CREATE TABLE towns AS FROM read_csv(?)", [str(folder / "towns.csv")])
    desk = Desk(folder / "policy.toml", None, "data/panel.csv")
    clear = ClearRows(take_snapshot(table, desk.policy, {}))
    return lambda sql: desk.answer(clear, desk.question(sql, None), cost=False), oracle


def as_label(value):
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else value if isinstance(value, str) else f"{value:g}"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT var_pop(pay), variance(pay), stddev(age), stddev_pop(age), mean(pay) FROM panel",
        "SELECT regr_slope(pay, age), regr_intercept(pay, age), corr(pay, age) FROM t p",
        "SELECT sex, covar_pop(pay, age), covar_samp(age, pay) FROM t GROUP BY 1 ORDER BY 1 DESC",
        "SELECT weighted_avg(pay, weight), sum(weight * age) / sum(weight) FROM t",
        "SELECT median(age), quantile_cont(age, 0.9), quantile_disc(age, 0.25) FROM t",
        "SELECT percentile_cont(0.1) WITHIN GROUP (ORDER BY age) FROM t",
        "SELECT sex, count(DISTINCT id), count(DISTINCT age), count(id) FROM t "
        "GROUP BY ALL ORDER BY 1",
        "SELECT town, count(*), avg(pay) FROM t GROUP BY town ORDER BY town NULLS FIRST",
        "SELECT town, sex, wave, sum(age) s FROM t GROUP BY 1, 2, 3 "
        "ORDER BY s DESC LIMIT 4 OFFSET 2",
        "SELECT floor(age / 10) * 10 AS decade, avg(pay) FROM t GROUP BY decade ORDER BY decade",
        "SELECT floor(age / 10) * 10, count(*) FROM t GROUP BY floor(age / 10) ORDER BY 1",
        "SELECT age // 20, pay > 200, count(*) FROM t GROUP BY 1, 2 ORDER BY 1, 2 DESC",
        "SELECT CASE WHEN age < 30 THEN 'Young' WHEN pay > 200 THEN 'Rich' END k, count(*) FROM t "
        "GROUP BY k ORDER BY k",
        "SELECT year(day), count(*) FROM t WHERE extract(month FROM day) < 4 GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM t WHERE day - DATE '2022-06-01' > 30 AND day < '2024-01-01'",
        "SELECT avg(CASE sex WHEN 'f' THEN 1 ELSE 0 END), avg(CAST(age > 40 AS INT)) FROM t",
        "SELECT sum(coalesce(pay, -7)), sum(abs(pay - 200)), sum(-age % 7), sum(nullif(age, 20)) "
        "FROM t",
        "SELECT avg(ln(age + 1)), avg(sqrt(age)), avg(exp(weight)), avg(power(pay, 2)) FROM t",
        "SELECT avg(log(weight)), sum(round(weight, 1)), sum(round(age / 4)), sum(ceil(weight)) "
        "FROM t",
        "SELECT sum(CAST(age / 4 AS INT)), avg(least(greatest(pay / age, 0), 6)) FROM t",
        "SELECT count(*) FILTER (age > 50), avg(pay) FILTER (WHERE sex = 'f'), count_if(pay > 9) "
        "FROM t",
        "SELECT count(*) FROM t WHERE NOT (pay > 3 * age AND town <> 'ayr') OR age IN (20, NULL)",
        "SELECT count(*) FROM t WHERE town LIKE '%t_ i%' OR lower(town) NOT ILIKE '%a%'",
        "SELECT count(*) FROM t WHERE town LIKE 's..%' OR town LIKE '100\\%%' OR town LIKE '_yr'",
        "SELECT wave, round(100.0 * count(pay) / count(*), 1) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT town, count(*) n FROM t GROUP BY 1 HAVING n > 590 AND avg(age) > 1 ORDER BY n",
        "SELECT land, sum(size), count(*) FROM t JOIN towns USING (town) GROUP BY 1 ORDER BY 1",
        "SELECT w.land, avg(age) FROM t LEFT JOIN towns w ON w.town = t.town GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM t JOIN towns ON age = size WHERE towns.town <> t.town",
    ],
)
def test_answers_agree_with_duckdb(panel, sql):
    ask, oracle = panel
    groups, truth = ask(sql).groups, oracle.execute(sql).fetchall()
    assert len(groups) == len(truth) > 0
    for group, row in zip(groups, truth, strict=True):
        assert list(group.by.values()) == list(map(as_label, row[: len(group.by)]))
        values = [each.value for each in group.answers.values()]
        assert values == pytest.approx(list(map(float, row[len(group.by) :])), rel=1e-4)


def test_what_only_rearranges_answers_is_free(panel):
    ask, _ = panel
    rest = "FROM t WHERE age > 21 GROUP BY town"
    first = ask(f"SELECT town, sum(pay), count(pay) {rest}")
    again = ask(
        f"SELECT round(sum(pay) / count(pay)) r {rest} HAVING count(*) > 9 ORDER BY r LIMIT 2"
    )
    assert (first.cost, again.cost, len(again.groups)) == (3e6, 0, 2)
    assert again.privacy == first.privacy
    assert first.privacy.delta > 0


def doubled(times):
    return "(" * times + "age > 1" + ") IN (true, false)" * times


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT max(age) FROM t", "max is one person's value"),
        ("SELECT mode(age) FROM t", r"mode\(age\) is not supported"),
        ("SELECT sum(DISTINCT age) FROM t", "DISTINCT age is not supported"),
        ("SELECT sum(pay / age) FROM t", "pay / age has no known range"),
        ("SELECT sum(exp(pay)) FROM t", "no known range"),
        ("SELECT sum(NULL) FROM t", "no known range"),
        ("SELECT median(wave) FROM t", "no `range` for 'wave'"),
        ("SELECT quantile(age, 1) FROM t", "share is a number"),
        ("SELECT avg(sum(age)) FROM t", "another aggregate"),
        ("SELECT count(*) FROM t WHERE count(*) > 1", "cannot be in WHERE"),
        ("SELECT count(*) FROM t WHERE random() < 0.5", r"RANDOM\(\) is not supported"),
        ("SELECT count(*) FROM t WHERE regexp_matches(town, 'a')", "regexp_matches"),
        ("SELECT count(*) FROM t WHERE town LIKE sex", "LIKE takes"),
        ("SELECT count(*) FROM t WHERE town", "not a condition"),
        ("SELECT count(*) FROM t WHERE id = 7", "no column 'id'"),
        ("SELECT count(*) + age FROM t", "'age' must be in GROUP BY"),
        ("SELECT count(*) FROM t HAVING age > 1", "'age' must be in GROUP BY"),
        ("SELECT count(*) FROM t GROUP BY floor(age / 10) ORDER BY age", "'age' must be in GROUP"),
        ("SELECT count(*) FROM t LIMIT 10%", "LIMIT"),
        ("SELECT DISTINCT count(*) FROM t", "DISTINCT is not supported"),
        ("SELECT count(*) FROM t JOIN t u USING (age)", "no lookup table t"),
        ("SELECT count(*) FROM t RIGHT JOIN towns USING (town)", "a join is"),
        ("SELECT count(*) FROM t JOIN towns ON age > size", "a join is"),
        ("SELECT count(*) FROM t JOIN twice USING (town)", "would repeat rows"),
        ("SELECT count(town) FROM t JOIN towns ON age = size", "two tables have"),
        pytest.param(f"SELECT count(*) FROM t WHERE {doubled(20)}", "20,000 terms", id="doubled"),
        pytest.param(
            f"SELECT coalesce(town, '{'a' * 600}') a, count(*) FROM t GROUP BY a, nullif(a, 'b')",
            "name a group with over 1,000",
            id="long names",
        ),
        pytest.param(f"SELECT sum(age{'+1' * 200}) FROM t", "too deeply", id="long"),
    ],
)
def test_the_rest_is_refused_by_name(panel, sql, cause):
    with pytest.raises(HideleafError, match=f"the query is refused: .*{cause}"):
        panel[0](sql)
