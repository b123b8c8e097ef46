import functools
import gzip
import subprocess
import sys

import pytest
import typer
from doctests import run_example

import hideleaf
from hideleaf.cli import app


def test_the_main_job_with_json(cli, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("keygen", "-o", "key", "--json").json == {"output": "key", "check": None}
    monkeypatch.setenv("HIDELEAF_KEY_FILE", "key")
    assert (
        cli("plan", shop.table, "--label", "churned", "-o", "plan", "--json").json["label"]
        == "churned"
    )
    protected = cli("protect", shop.table, "--plan", "plan", "-o", "release", "--json").json
    assert (protected["rows"], protected["epsilon"], len(protected["uncovered"])) == (4000, None, 6)
    trained = cli("train", "release", "-o", "model", "--json").json
    assert (trained["rows"], trained["classes"]) == (4000, ["no", "yes"])
    figures = cli("evaluate", "model", shop.test_table, "--plot", "curves.png", "--json").json
    assert figures["log_loss"] == pytest.approx(trained["log_loss"], abs=0.04)
    assert figures["intervals"]["auc"][0] < figures["auc"] < figures["intervals"]["auc"][1]
    assert figures["accuracy"] > 0.7
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert (
        cli("predict", "model", shop.test_table, "-o", "scores.csv", "--json").json["rows"] == 2000
    )
    assert "Log loss" in cli("evaluate", "model", "release").out


def test_standard_input(cli, shop, tmp_path):
    clear = ("--label", "churned", "--key", shop.key)
    for content, flags in [
        (shop.table.read_bytes(), clear),
        (gzip.compress(shop.table.read_bytes()), clear),
        (shop.release.read_bytes(), ()),
    ]:
        assert (
            cli("train", "-", *flags, "-o", tmp_path / "m", "--json", stdin=content).json["rows"]
            == 4000
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv -o out", "no such file"),
        ("train {table} -o out", "--label"),
        ("train {table} --label churned -o out", "--key"),
        ("train {table} --label churnd --key {key} -o out", "similar name"),
        ("train {release} --passes 0 -o out", "--passes"),
        ("train {release} --bits 99 -o out", "--bits"),
        ("train {release} -o nowhere/out", "folder"),
        ("predict {release} {table} -o out", "not a model"),
        ("predict {model} {release} --id hometown -o out", "keeps"),
        ("protect {release} --plan {plan} --key {key} -o out", "release already"),
        ("protect {table} --plan {table} --key {key} -o out", "TOML"),
        ("protect {table} --plan absent --key {key} -o out", "no such file"),
        ("evaluate {model} {release} --plot out.txt", ".png"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(
    cli, shop, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    result = cli(*(word.format(**vars(shop)) for word in arguments.split()), "--json", status=2)
    assert message in result.err
    assert (result.out, result.err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


def test_an_unforeseen_error_quotes_nothing(cli, monkeypatch):
    def fail(output):
        raise ValueError("SECRET")

    monkeypatch.setattr(hideleaf, "keygen", fail)
    result = cli("keygen", "-o", "key", status=70)
    assert "ValueError" in result.err
    assert "SECRET" not in result.err


def test_names_cannot_drive_the_terminal(cli, shop, tmp_path):
    table, plan = tmp_path / "t.csv", tmp_path / "p.toml"
    table.write_text("\x1b[2Jname,y\na,no\nb,yes\n")
    cli("plan", table, "--label", "y", "-o", plan)
    out = cli("protect", table, "--plan", plan, "--key", shop.key, "-o", tmp_path / "r").out
    assert "\\x1b[2Jname" in out


@pytest.mark.parametrize("command", [[], ["train"]])
def test_help_imports_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "hideleaf", *command, "--help"]
    run = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "pyarrow", "numpy"}


def test_every_command_shows_an_example(cli):
    for name, command in typer.main.get_command(app).commands.items():
        for words in [[name, each] for each in getattr(command, "commands", ())] or [[name]]:
            # Once in the usage line, and again in an example.
            assert cli(*words, "--help").out.count(" ".join(["hideleaf", *words])) > 1


@pytest.mark.slow
def test_the_demo(cli, tmp_path, monkeypatch):
    """It is slow, so the docstring's example and the command share one run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hideleaf, "demo", functools.cache(hideleaf.demo))
    out = cli("demo", "-o", "demo").out
    run_example(hideleaf.demo)
    assert hideleaf.demo.cache_info().misses == 1
    assert all(
        part in out for part in ("Kohavi", "Never-married", "h_", "AUC 0.9", "rows a second")
    )
    assert (tmp_path / "demo" / "evaluation.png").exists()
    assert "other files" in cli("demo", "-o", tmp_path, status=2).err


def test_every_public_name_resolves():
    assert all(getattr(hideleaf, name) for name in hideleaf.__all__)
