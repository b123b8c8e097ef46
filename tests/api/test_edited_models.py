"""A model that was edited, and given a fresh digest, still works or is refused in a sentence."""

import copy
import hashlib
import json
import traceback
import warnings

import numpy as np
import pytest
from promises import FROZEN
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import hideleaf
from hideleaf import HideleafError, StoredFileError
from hideleaf.core.tables import Table
from hideleaf.edge import Model
from hideleaf.spec.headers import write_header

KEY = FROZEN / "hashed-1/test.key"
GONE = object()
ODD_VALUES = [GONE, None, "x", -1, 0, 60, 10**400, [], [1], ["x"], {}]
MODELS = [
    "boosted-1/blend",
    "randomized-1/tree",
    "central-1/model",
    "release-0.1.0/randomized/mixed-ffm",
]


def opened(name):
    path = FROZEN / f"{name}.safetensors"
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["hideleaf"])
    table = path.with_name("table.csv")
    table = table if table.exists() else path.with_name("synthetic.parquet")
    return {part: header[part] for part in ("plan", "model")}, load_file(path), table


def write(path, header, tensors):
    described = {
        name: {"dtype": t.dtype.name, "shape": t.shape, "sha256": hashlib.sha256(t).hexdigest()}
        for name, t in tensors.items()
    }
    save_file(
        tensors, path, {"hideleaf": write_header("model", 1, header | {"tensors": described})}
    )
    return path


def places(value, above=()):
    """Yield where each member is. Of many alike, the first stands for all."""
    keys = list(value) if isinstance(value, dict) else []
    if isinstance(value, list):
        keys = range(len(value) if above[-1] == "members" else min(1, len(value)))
    for key in keys[:1] if above[-1:] == ("columns",) else keys:
        yield (*above, key)
        if key != "public":
            yield from places(value[key], (*above, key))


def edited(header, place, value):
    within = header = copy.deepcopy(header)
    for key in place[:-1]:
        within = within[key]
    if value is GONE:
        del within[place[-1]]
    else:
        within[place[-1]] = value
    return header


def edits(header, tensors):
    for place in places(header):
        for value in ODD_VALUES:
            yield (place, str(value)[:8]), edited(header, place, value), tensors
    for name, tensor in tensors.items():
        yield (name, "gone"), header, {key: each for key, each in tensors.items() if key != name}
        others = tensor[:0], tensor[:-1], tensor[None], tensor.astype(np.int16)
        for number, other in enumerate(others):
            yield (name, number), header, tensors | {name: np.ascontiguousarray(other)}


def uses(path, table):
    record = {name: cells[0].as_py() for name, cells in Table(table).head(1)[0].columns.items()}
    return {
        "predict": lambda: hideleaf.predict(path, table, key=KEY),
        "explain": lambda: hideleaf.explain(path, table, key=KEY, row=1),
        "edge": lambda: Model(path, key=KEY).predict(record),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_no_edit_gives_a_traceback(name, tmp_path):
    header, tensors, table = opened(name)
    jobs, failures = uses(path := write(tmp_path / "model", header, tensors), table), []
    assert jobs["predict"]().rows
    with warnings.catch_warnings(action="ignore"):
        for what, *parts in edits(header, tensors):
            write(path, *parts)
            for use, job in jobs.items():
                try:
                    job()
                except HideleafError:
                    pass
                except Exception as error:
                    frame = traceback.extract_tb(error.__traceback__)[-1]
                    failures.append(f"{use} {what} {type(error).__name__} {frame.name}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("model", "bits"), GONE),
        (("model", "classes"), [1, 2]),
        (("model",), []),
        (("plan",), GONE),
    ],
)
def test_the_error_names_the_file(place, value, tmp_path, cli):
    header, tensors, table = opened("hashed-1/model")
    path = write(tmp_path / "model", edited(header, place, value), tensors)
    with pytest.raises(StoredFileError):
        Model(path, key=KEY)
    for command in (["predict", path, table], ["train", table, "--resume", path]):
        said = cli(*command, "--key", KEY, "-o", tmp_path / "out", status=2).err
        assert f"{path} holds a model of the wrong shape" in said
