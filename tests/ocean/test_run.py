"""Jobs, in folders laid out as a node lays them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import TOWNS, customers

import hideleaf
from hideleaf.ocean._run import _parameters

RANDOMIZED = f"""hometown = {{method = "randomize", values = {json.dumps(TOWNS)}, epsilon = 3}}
churned = {{method = "randomize", values = ["yes", "no"], epsilon = 3}}\n"""
NOTE = 'last_note = {method = "hash", as = "words"}\n'


def lay_out(root, files, parameters="{}"):
    data = root / "data"
    for folder in ("inputs", "outputs", "ddos", "transformations"):
        (data / folder).mkdir(parents=True)
    if parameters is not None:
        (data / "inputs" / "algoCustomData.json").write_text(parameters)
    for name, source in files.items():
        (data / "inputs" / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, data / "inputs" / name)
    return data


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("sh"), reason="the container's entry point needs sh")
def test_the_packed_entry_point_runs_as_the_node_starts_it(shop, tmp_path):
    data = lay_out(tmp_path, {"release.parquet": shop.release})
    offer = hideleaf.ocean.pack(shop.release, output=tmp_path / "offer").output
    shutil.copy(offer / "algorithm.sh", data / "transformations" / "algorithm")
    algorithm = json.loads((offer / "algorithm.json").read_text())["metadata"]["algorithm"]
    command = algorithm["container"]["entrypoint"].replace(
        "$ALGO", "data/transformations/algorithm"
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    before = set(tmp_path.rglob("*"))
    job = subprocess.run(
        command.split(" "), cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert job.returncode == 0, job.stderr
    model, figures = data / "outputs" / "model.safetensors", data / "outputs" / "figures.json"
    assert set(tmp_path.rglob("*")) - before == {model, figures}
    assert json.loads(figures.read_text())["rows"] == 4000
    assert hideleaf.evaluate(model, shop.test_table, key=shop.key).auc > 0.75


def test_the_older_layout(shop, tmp_path, cli):
    did = "d9687fe90aaad840b8a097b51d9903a6626f4e7bf5494e8a031203f7ea113973"
    data = lay_out(tmp_path, {f"{did}/0": shop.release}, parameters=None)
    result = cli("ocean", "run", "--data", data, "--json").json
    assert result.pop("output") == str(data / "outputs")
    assert json.loads((data / "outputs" / "figures.json").read_text()) == {"format": 1, **result}
    assert (data / "outputs" / "model.safetensors").read_bytes() == shop.model.read_bytes()


@pytest.mark.parametrize(
    ("goal", "columns", "asked", "model"),
    [
        ('label = "churned"', RANDOMIZED, None, "boost"),
        ('label = "churned"', RANDOMIZED, "bayes", "bayes"),
        ('label = "churned"', RANDOMIZED + NOTE, None, "linear"),
        (
            'label = "branch_office"\ntask = "regress"',
            NOTE + 'branch_office = {method = "keep"}',
            None,
            "linear",
        ),
    ],
    ids=["randomized", "asked", "mixed", "number"],
)
def test_a_job_trains_as_train_does(shop, tmp_path, goal, columns, asked, model):
    plan, release = tmp_path / "plan", tmp_path / "release"
    plan.write_text(f"format = 1\n{goal}\n[columns]\n{columns}")
    hideleaf.protect(customers(300, seed=3), plan=plan, key=shop.key, output=release)
    result = hideleaf.ocean.run(lay_out(tmp_path, {"0": release}, json.dumps({"model": asked})))
    trained = hideleaf.train(release, model=asked, output=tmp_path / "model")
    assert result.model == model
    wanted = vars(trained) | {"output": result.output, "notes": []}
    assert vars(result) == {name: wanted[name] for name in vars(result)}
    assert (result.output / "model.safetensors").read_bytes() == trained.output.read_bytes()


@pytest.mark.parametrize(
    ("inputs", "parameters", "message"),
    [
        ([], "{}", "holds 0 data files"),
        (["release", "test_release"], "{}", "holds 2 data files"),
        (["table"], "{}", "not a release"),
        (["release"], '{"label": "hometown"}', "JSON object such as"),
        (["release"], "[" * 100_000, "JSON object such as"),
        (["release"], '{"model": "boost"}', "each token's count"),
        (["release"], '{"model": "forest"}', "must be one of"),
        (["release"], '{"model": " Tree"}', "tree is for plans with randomized columns"),
    ],
    ids=range(8),
)
def test_a_faulty_job_writes_nothing(shop, tmp_path, cli, inputs, parameters, message):
    data = lay_out(tmp_path, {name: getattr(shop, name) for name in inputs}, parameters)
    assert message in cli("ocean", "run", "--data", data, status=2).err
    assert not any((data / "outputs").iterdir())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary() | st.builds(b'{"model": %s}'.__mod__, st.text('[]{}":,1e auto').map(str.encode)))
def test_any_parameters_give_a_model_or_a_clear_error(tmp_path, content):
    (tmp_path / "parameters").write_bytes(content)
    try:
        assert _parameters(tmp_path / "parameters", {"model": "auto"}).keys() <= {"model"}
    except hideleaf.HideleafError as error:
        assert "must be" in str(error)
