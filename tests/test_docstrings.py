"""Each public function and class names its parameters, and has an example that runs."""

import contextlib
import gzip
import importlib
import inspect
import re
import shutil
from dataclasses import is_dataclass
from importlib.resources import files

import pytest
from doctests import run_example, section
from joint_parties import agree
from promises import needs

import hideleaf
from hideleaf.spec.headers import write_header

PACKAGES = ["catalog", "edge", "guard", "joint", "ocean", "pir", "sklearn"]
MODULES = ["hideleaf", *(f"hideleaf.{name}" for name in PACKAGES)]
EXTRAS = {
    **{f"hideleaf.{name}": ["serve"] for name in ("Sender", "export", "send", "serve")},
    **{f"hideleaf.guard.{name}": ["guard"] for name in ("ask", "query", "serve", "status")},
    "hideleaf.joint.mine": ["joint", "psi"],
    "hideleaf.joint.tree": ["joint"],
    "hideleaf.pir.get": ["pir"],
    "hideleaf.pir.page": ["pir"],
    "hideleaf.pir.search": ["pir"],
    "hideleaf.pir.serve": ["pir"],
}
"""What an example needs beyond the core install."""

FILES = {
    "shop.csv": """id,text,category
s1,"Birch laptop, 16GB RAM, 1.4 kg",Laptops
s2,"Alder laptop, 8GB RAM, 1.1 kg",Laptops
s3,"Cedar laptop, 32GB RAM, 2.3 kg",Laptops
s4,USB wall charger 20W,Chargers
s5,USB travel charger 65W,Chargers
s6,USB desk charger 100W,Chargers
""",
    "supplier.csv": """id,text,category
x1,"Maple laptop, 16GB RAM",Computers
x2,"Rowan laptop, 8GB RAM",Computers
x3,USB car charger 30W,Power
""",
    "books/emma.txt": "Emma Woodhouse",
    "books/persuasion.txt": "Sir Walter Elliot",
    "policy.toml": """format = 1
unit = "row"
budget = 3.0
researchers.ann = 1.0
columns.sex.values = ["Female", "Male"]
""",
    "survey.toml": """format = 1
columns.age = { method = "randomize", range = [10, 90], bins = 8, epsilon = 3.0 }
columns.sex = { method = "randomize", values = ["Female", "Male"], epsilon = 3.0 }
""",
    "north.csv": "id,item\n1,tea\n2,tea\n3,tea\n4,coffee\n",
    "south.csv": "id,item\n1,scone\n2,scone\n4,bagel\n",
    "tree.json": write_header("joint tree", 1, {"label": "income", "tree": {
        "column": "sex", "branches": {"Female": {"class": "<=50K"}, "Male": {"class": "<=50K"}},
    }}),
}  # fmt: skip
JOINT_TERMS = """
[mine]
min_support = 0.5
[tree]
label = "income"
columns = ["sex"]
share_values = true
"""


def is_called_by_users(thing):
    """Results and errors are only ever received."""
    if inspect.isclass(thing):
        return not (is_dataclass(thing) or issubclass(thing, Exception))
    return callable(thing)


EXPORTED = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
}
PUBLIC = {name: thing for name, thing in EXPORTED.items() if is_called_by_users(thing)}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """FILES, two samples of the census, a key, a hashed and a randomized release, and a model."""
    folder = tmp_path_factory.mktemp("examples")
    census = gzip.decompress((files("hideleaf") / "data" / "adult.csv.gz").read_bytes()).decode()
    header, *rows = census.splitlines(keepends=True)
    samples = {"people.csv": rows[:400], "new_people.csv": rows[400:600]}
    for name, text in (FILES | {name: header + "".join(x) for name, x in samples.items()}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    with contextlib.chdir(folder):
        hideleaf.keygen("owner.key")
        columns = ["age", "sex", "marital_status"]
        hideleaf.plan("people.csv", label="income", columns=columns, output="plan.toml")
        hideleaf.protect("people.csv", plan="plan.toml", key="owner.key", output="release.parquet")
        hideleaf.protect("people.csv", plan="survey.toml", output="survey.parquet")
        hideleaf.train("release.parquet", output="model.safetensors")
    return folder


@pytest.fixture
def in_a_prepared_folder(prepared, tmp_path, monkeypatch):
    """Provide a copy of those files, and the keys and agreement of three parties."""
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HIDELEAF_CACHE", str(tmp_path / "cache"))
    agree(tmp_path, JOINT_TERMS)


@pytest.mark.parametrize("name", PUBLIC)
def test_args_names_every_parameter_in_order(name):
    documented = re.findall(r"^ {4}\*{0,2}(\w+): \S", section(PUBLIC[name], "Args"), re.M)
    assert documented == list(inspect.signature(PUBLIC[name]).parameters)


# These are slow, so cli/test_commands.py and core/test_compiling.py run them.
SLOW = "hideleaf.demo", "hideleaf.precompile"


@pytest.mark.usefixtures("in_a_prepared_folder")
@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in SLOW])
def test_the_example_runs(name):
    for extra in EXTRAS.get(name, ()):
        needs(extra)
    run_example(PUBLIC[name])


def test_every_exported_type_has_a_docstring():
    types = {name: each for name, each in EXPORTED.items() if inspect.isclass(each)}
    # A dataclass that has none is given its signature.
    bare = [n for n, t in types.items() if not t.__doc__ or t.__doc__.startswith(f"{t.__name__}(")]
    assert bare == []
