"""One ledger for training, synthesis, queries and Ocean's jobs."""

import hashlib
import json
import shlex
import shutil
from pathlib import Path

import pytest
from central_samples import workers

import hideleaf
from hideleaf.core.model_file import ModelFile
from hideleaf.curator.terms import PrivacyTerms
from hideleaf.owner.curating import ClearTable

pytestmark = pytest.mark.usefixtures("seeded")
ROWS = workers(3000, 5)[0].select(["trade", "insured"])
POLICY = 'format = 1\nunit = "row"\nbudget = 9\n[columns.insured]\nvalues = ["yes", "no"]\n'


def spent(ledger):
    with PrivacyTerms(1, ledger=ledger).open_ledger() as opened:
        return float(opened.spent)


@pytest.fixture
def train(tmp_path):
    def run(rows=ROWS, **terms):
        files = {"output": tmp_path / "model", "ledger": tmp_path / "ledger"}
        return hideleaf.train(rows, label="insured", **files | terms)

    return run


def test_every_job_draws_on_one_budget(train, staff, tmp_path):
    pytest.importorskip("sqlglot")
    ledger, policy = tmp_path / "ledger", tmp_path / "policy.toml"
    policy.write_text(POLICY)

    def ask(epsilon):
        sql = "SELECT count(*) FROM t"
        hideleaf.guard.query(staff.table, sql, policy=policy, ledger=ledger, epsilon=epsilon)

    train(epsilon=1, budget=3)
    ask(0.5)
    hideleaf.synthesize(ROWS, epsilon=1, ledger=ledger)
    with pytest.raises(hideleaf.HideleafError, match=r"has 0\.5 left"):
        train(epsilon=1, output=tmp_path / "second")
    with pytest.raises(hideleaf.HideleafError, match="left"):
        ask(0.6)
    assert (spent(ledger), (tmp_path / "second").exists()) == (2.5, False)


def test_a_ledger_with_no_budget_pays_for_one_run_and_one_unit(train):
    train(epsilon=1)
    with pytest.raises(hideleaf.HideleafError, match="has 0 left"):
        train(epsilon=1)
    with pytest.raises(hideleaf.HideleafError, match="person"):
        train(workers(100, 1)[0], epsilon=1, budget=5, person="name")


def test_the_charge_is_on_disk_before_anything_is_written(train, tmp_path, monkeypatch):
    def fail(*_):
        assert spent(tmp_path / "ledger") == 1
        raise KeyboardInterrupt

    monkeypatch.setattr(ModelFile, "write", fail)
    with pytest.raises(KeyboardInterrupt):
        train(epsilon=1)


def test_a_table_that_is_too_small_costs_only_its_count(train, tmp_path):
    with pytest.raises(hideleaf.TableError, match="too small"):
        train(ROWS.slice(0, 30), epsilon=1)
    assert 0 < spent(tmp_path / "ledger") < 0.06


@pytest.mark.parametrize("rows", [30, 3000])
def test_the_loser_of_a_race_learns_nothing_of_the_table(train, tmp_path, monkeypatch, rows):
    def rival(table):
        with PrivacyTerms(1, ledger=tmp_path / "ledger").open_ledger() as ledger:
            ledger.charge("rival", hideleaf.Guarantee("central", 0.5))

    monkeypatch.setattr(ClearTable, "warn_of_people", rival)
    with pytest.raises(hideleaf.HideleafError, match=r"costs epsilon 1, .* has 0\.5 left"):
        train(ROWS.slice(0, rows), epsilon=1)


def test_no_refusal_is_free(train, tmp_path):
    with pytest.raises(hideleaf.TableError, match=r"too small|stand out"):
        train(ROWS.slice(0, 30), epsilon=0.001, delta=1e-4)
    assert spent(tmp_path / "ledger") > 0


def test_a_frozen_ledger_keeps_its_budget(train, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "frozen" / "central-1" / "ledger", tmp_path)
    with pytest.raises(hideleaf.HideleafError, match="has 1 left"):
        train(epsilon=1.5)


@pytest.fixture
def node(staff, cli, tmp_path):
    """Pack a table that has a ragged row, and run the script's command for a consumer."""
    (inputs := tmp_path / "inputs").mkdir()
    (table := inputs / "0").write_text("trade,it's $HOME\n" + "a,no\nb,yes\n" * 2000 + "1,2,3\n")
    terms = {"epsilon": 1, "label": "it's $HOME", "ledger": tmp_path / "ledger"}
    packed = hideleaf.ocean.pack(table, output=tmp_path / "offer", **terms)

    def run(status=0, **parameters):
        (inputs / "algoCustomData.json").write_text(json.dumps(parameters))
        words = shlex.split((packed.output / "algorithm.sh").read_text())
        return cli(*words[words.index("ocean") :], "--data", tmp_path, status=status)

    run.packed, run.ledger = packed, terms["ledger"]
    return run


def test_an_offer_fixes_the_terms_and_tells_nothing_of_the_rows(node):
    folder = node.packed.output
    text, script = (folder / "dataset.json").read_text(), (folder / "algorithm.sh").read_bytes()
    [trusted] = json.loads(text)["services"][0]["compute"]["publisherTrustedAlgorithms"]
    assert trusted["filesChecksum"] == hashlib.sha256(script).hexdigest()
    assert b"--epsilon=1 " in script
    container = json.loads((folder / "algorithm.json").read_text())["metadata"]["algorithm"][
        "container"
    ]
    assert container["entrypoint"].startswith("/usr/bin/env -i ") and b"python -I " in script
    section = (container["entrypoint"] + container["checksum"]).encode()
    assert trusted["containerSectionChecksum"] == hashlib.sha256(section).hexdigest()
    assert "central epsilon 1 and delta 1e-06" in text
    assert not [each for each in (node.packed.sha256, "4,00", ": 400") if each in text]


def test_a_consumer_can_lower_epsilon_and_change_nothing_else(node, tmp_path, caplog):
    assert "ledger is not on this node" in " ".join(node(status=2).err.split())
    with PrivacyTerms(1, ledger=node.ledger, budget=1.5).open_ledger():
        pass
    for asked in (1.01, "2", "nan", True, [1], -1):
        assert "at most the owner's 1" in " ".join(node(status=2, epsilon=asked).err.split())
    node(status=2, label="trade")
    caplog.clear()
    runs = node(), node(job="synthesize", epsilon="0.5")
    assert [each.err for each in runs] == ["", ""] and not caplog.text
    outputs = {path.name for path in (tmp_path / "outputs").iterdir()}
    assert outputs == {"model.safetensors", "synthetic.csv", "figures.json"}
    assert "has 0 left" in " ".join(node(status=2, epsilon=0.5).err.split())
