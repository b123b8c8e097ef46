import pytest
from samples import SECRET

from hideleaf import PlanError
from hideleaf.core.plans import parse_plan, read_plan
from hideleaf.owner.sealing import KeyedPlan

PLAN = """
format = 1
label = "y"
[columns.y]
method = "keep"
[columns.age]
method = "hash"
as = "number"
edges = [20, 40]
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"hash"', '"hsah"', "in column 'age', `method` must be one of"),
        ('method = "hash"', 'metod = "hash"', "`method` is missing"),
        ("edges", "edgse", "`edgse` is not a known setting"),
        ("label", "lable", "`lable` is not a known setting"),
        ('"number"', '"text"', "`edges` belongs"),
        ("edges = [20, 40]", "", "needs `edges`"),
        ("[20, 40]", "[40, 20]", "rise"),
        ("[20, 40]", "[nan]", "finite"),
        ("[20, 40]", "[20]\nbits = 65", "`bits`"),
        ("format = 1", "format = 2", "format 2.*newer"),
        ("format = 1", "", "`format` is missing"),
        ('label = "y"', 'label = "z"', "needs its own table"),
        ('"keep"', '"hash"', "hashed label"),
        ("columns.age", "columns.Y", "same column"),
        ("[columns.y]", "[columns.y", "not valid TOML .at line 4"),
    ],
)
def test_a_slip_in_a_plan_is_an_error(old, new, message):
    with pytest.raises(PlanError, match=message):
        read_plan(PLAN.replace(old, new).encode(), "plan.toml")


def fingerprint(text, key=SECRET):
    return KeyedPlan.of_plan(read_plan(text.encode(), "plan"), key).sealed.public.fingerprint


def test_the_fingerprint_covers_settings_and_not_their_spelling():
    respelled = "\ufeff# note\n" + PLAN.replace("age", "AGE").replace("20", "20.0") + "bits = 32\n"
    assert fingerprint(respelled) == fingerprint(PLAN)
    changed = [PLAN.replace("40", "41"), PLAN + "bits = 31\n", 'scope = "b"' + PLAN]
    prints = {fingerprint(PLAN), fingerprint(PLAN, bytes(32)), *map(fingerprint, changed)}
    assert len(prints) == 5


def test_a_baskets_layout_cannot_show_a_hashed_name():
    basket = {"method": "basket", "items": ["a", "b"], "size": 1, "epsilon": 2, "group": "Patient"}
    columns = {"taken": basket | {"layout": "one-hot"}, "patient": {"method": "hash"}}
    with pytest.raises(PlanError, match="layout shows its name"):
        parse_plan({"format": 1, "columns": columns}, "plan")


def test_a_period_is_a_kept_column_that_survives_the_seal():
    text = (
        'format = 1\nperiod = "week"\n[columns]\nx = {method="randomize", range=[0,9], epsilon=1}'
    )
    sealed = KeyedPlan(read_plan(text.encode(), "plan"), None).sealed
    assert (sealed.public.period, sealed.public.showing("text")) == ("week", ["period"])
    assert sealed.public.guarantee.uncovered == ["period", "the times at which answers change"]
    again = KeyedPlan(KeyedPlan.of_sealed(sealed, None, "plan").plan, None).sealed
    daily = KeyedPlan(read_plan(text.replace("week", "day").encode(), "plan"), None).sealed
    assert again.mark == sealed.mark != daily.mark
    for old, new in [("x =", "period ="), ("x =", "Period ="), ("week", "year")]:
        with pytest.raises(PlanError, match="`period`"):
            read_plan(text.replace(old, new).encode(), "plan")
