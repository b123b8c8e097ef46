"""Unique cells are planted in a table, and looked for in everything that is made from it.

Each one found must be of a kind that the table in docs/privacy.md lists for that output.
"""

import base64
import contextlib
import dataclasses
import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import SECRET

import hideleaf
from hideleaf.edge import Model
from hideleaf.models import KINDS

ROWS, OUTLIER = 600, 987654.321
GENERATOR = np.random.default_rng(0)
KINDS_OF_CELL = ("kept", "hashed", "randomized")
FORMS = {kind: [f"zq{kind}".encode()] for kind in KINDS_OF_CELL}
FORMS["kept"] += [b"987654", *(np.array(OUTLIER, width).tobytes() for width in ("f8", "f4"))]


def planted(kind, usual=None):
    """Every cell is unique or, among `usual` ones, one in ten."""
    own = [f"zq{kind}{row:04}@example.org" for row in range(ROWS)]
    if usual is None:
        return own
    return np.where(np.arange(ROWS) % 10, GENERATOR.choice(usual, ROWS), own)


TABLE = pd.DataFrame(
    {
        "contact": planted("kept"),
        "office": planted("kept", ["north", "south"]),
        "pay": np.append(GENERATOR.uniform(10, 99, ROWS - 1).round(2), OUTLIER),
        "login": planted("hashed"),
        "note": [f"wrote to {cell} today" for cell in planted("hashed")],
        "pet": planted("randomized", ["cat", "dog"]),
        "site": planted("randomized"),
        "cart": planted("randomized", ["tea", "jam"]),
        "liked": GENERATOR.choice(["yes", "no"], ROWS),
    }
)
EXACT = """contact.method = "keep"\noffice.method = "keep"\npay.method = "keep"
login.method = "hash"\nnote = { method = "hash", as = "words" }\n"""
PET, ITEMS = 'values = ["cat", "dog"], other = true', 'items = ["tea", "jam"]'
PLANS = {
    "hashed": f'[columns]\n{EXACT}liked.method = "keep"',
    "split": f"""[columns]\n{EXACT}liked.method = "keep"
        pet = {{ method = "randomize", epsilon = 20, {PET} }}
        site = {{ method = "discover", epsilon = 20 }}
        cart = {{ method = "basket", epsilon = 20, size = 1, item = "cart", {ITEMS} }}""",
    "sampled": f"""sampling = {{ epsilon = 20, questions = [{{ columns = ["pet", "liked"] }}] }}
        [columns]\n{EXACT}pet = {{ method = "sample", {PET} }}
        liked = {{ method = "sample", values = ["yes", "no"] }}""",
}
MODELS = {
    "hashed": ["linear", "pairs", "ffm", "boost", "auto"],
    "split": ["linear", "tree", "bayes", "boost"],
    "sampled": ["tree", "bayes", "boost"],
}


def decoded(thing):
    """Yield a folder, a file or a result as bytes, and again with each encoding undone."""
    if isinstance(thing, Path) and thing.is_dir():
        yield from (each for inside in thing.iterdir() for each in decoded(inside))
        return
    if dataclasses.is_dataclass(thing):
        tables = {name: x.to_pydict() for name, x in vars(thing).items() if isinstance(x, pa.Table)}
        thing = json.dumps([dataclasses.asdict(thing), tables], default=str)
    content = thing.read_bytes() if isinstance(thing, Path) else thing.encode()
    yield from (content, html.unescape(content.decode("latin-1")).encode())
    if content.startswith(b"PAR1"):
        yield str(pq.read_table(thing).to_pydict()).encode()
    for blob in re.findall(rb"[A-Za-z0-9+/]{16,}", content):
        yield base64.b64decode(blob[: len(blob) // 4 * 4])
        with contextlib.suppress(ValueError):
            yield bytes.fromhex(blob.decode())


def found_in(*things):
    contents = [
        form for thing in things for each in decoded(thing) for form in (each, each.lower())
    ]
    return {kind for kind, forms in FORMS.items() if any(f in c for f in forms for c in contents)}


def listed_for(output):
    page = (Path(__file__).parents[1] / "docs" / "privacy.md").read_text("utf-8")
    section = page.partition("### Where a cell can appear")[2].partition("\n#")[0]
    (row,) = (line for line in section.splitlines() if line.startswith(f"| {output}"))
    cells = row.split("|")[2:5]
    return {kind for kind, cell in zip(KINDS_OF_CELL, cells, strict=True) if cell.strip() != "No"}


@pytest.fixture
def check(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)

    def check(output, *things):
        found = found_in(*things)
        assert found <= listed_for(output)
        assert found_in(caplog.text) <= listed_for("Notices")
        return found

    return check


def released(name):
    Path("plan").write_text(f'format = 1\nlabel = "liked"\n{PLANS[name]}')
    return hideleaf.protect("table.csv", plan="plan", key=SECRET, output="release.parquet")


def job(source, parameters, **terms):
    shutil.rmtree("job", ignore_errors=True)
    Path("job/inputs").mkdir(parents=True)
    Path("job/inputs/algoCustomData.json").write_text(json.dumps(parameters))
    shutil.copy(source, "job/inputs")
    return hideleaf.ocean.run("job", **terms), Path("job/outputs")


def test_the_search_finds_what_is_there(check):
    assert found_in(Path("table.csv")) == set(KINDS_OF_CELL)
    assert found_in(base64.b64encode(b"to ZQhashed0001").decode()) == {"hashed"}
    assert check("Release", released("split"), Path("release.parquet")) == {"kept"}
    assert {"additive", *(kind for kinds in MODELS.values() for kind in kinds)} == set(KINDS)


def test_a_bayes_job_holds_common_values_alone(check):
    released("split")
    result, outputs = job("release.parquet", {"model": "bayes"})
    assert not check("Ocean", result, outputs)
    assert b"north" in (outputs / "model.safetensors").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANS)
def test_all_that_is_made_from_a_release(check, name):
    check("Notices", released(name))
    release, model, clear = Path("release.parquet"), Path("model"), {"key": SECRET}
    check("Release", release)
    check("Ocean", hideleaf.ocean.pack(release, output="offer"), Path("offer"))
    check("Ocean", *job(release, {}))
    check("Public plan", hideleaf.plan("plan", public=True, output="public", **clear).output)
    audit = hideleaf.audit(release, original="table.csv", html="audit.html", **clear)
    check("Audit", audit, Path("audit.html"))
    for kind in MODELS[name]:
        check("Model", hideleaf.train(release, model=kind, output=model), model)
    check("Predictions", hideleaf.predict(model, "table.csv", id="login", **clear))
    check("Figures", hideleaf.evaluate(model, "table.csv", **clear))
    if name == "hashed":
        hideleaf.train(release, model="linear", bits=12, output=model)
        Model(model, **clear).save("edge")
        check("Model", Path("edge"))
        check("Explanations", hideleaf.explain(model, "table.csv", row=1, **clear))
        hideleaf.protect("table.csv", plan="plan", format="vw", output="rows.vw", **clear)
        check("Release", Path("rows.vw"))
        return
    check("Synthetic", hideleaf.synthesize(release), hideleaf.cluster(release, k=2))
    check("Figures", hideleaf.reconstruct(release, column="pet", plot="pet.svg"), Path("pet.svg"))
    if name == "split":
        check("Figures", hideleaf.mine(release, min_support=0.05, output="rules"), Path("rules"))
        check("Figures", hideleaf.reconstruct(release, column="site"))
        assert check("`reconstruct`", hideleaf.reconstruct(release, column="contact"))


@pytest.mark.slow
def test_all_that_is_made_from_a_clear_table(check):
    terms = {"label": "liked", "epsilon": 5}
    check("Plan", hideleaf.plan("table.csv", label="liked"), hideleaf.plan("table.csv", **terms))
    check("Ocean", hideleaf.ocean.pack("table.csv", output="offer", **terms), Path("offer"))
    for asked in ("train", "synthesize"):
        check("Ocean", *job("table.csv", {"job": asked}, **terms))
    trained = hideleaf.train("table.csv", output="model", ledger="ledger", budget=5, **terms)
    check("Model", trained, Path("model"), Path("ledger"))
    check("Synthetic", hideleaf.synthesize("table.csv", **terms))


@pytest.mark.slow
def test_what_a_collector_keeps(check):
    pytest.importorskip("fastapi")
    released("split")
    hideleaf.plan("plan", public=True, output="public", key=SECRET)
    with hideleaf.serve(plan="public", store="store", port=0) as collector:
        to = {"server": collector.url, "token": collector.sender_token, "max_epsilon": 60}
        hideleaf.send("table.csv", key=SECRET, plan="plan", **to)
    check("Release", Path("store"), hideleaf.export(store="store", output="exported").output)
