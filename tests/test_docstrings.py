"""Each public function and class names its parameters, and has an example that runs."""

import doctest
import gzip
import importlib
import inspect
import re
from dataclasses import is_dataclass
from importlib.resources import files
from pathlib import Path

import pytest
from joint_parties import agree
from promises import needs

from hideleaf.spec.headers import write_header

MODULES = ["hideleaf.catalog", "hideleaf.guard", "hideleaf.joint", "hideleaf.pir"]
EXTRAS = {
    "hideleaf.guard.query": ["guard"],
    "hideleaf.joint.mine": ["joint", "psi"],
    "hideleaf.joint.tree": ["joint"],
    "hideleaf.pir.get": ["pir"],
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
columns.sex.values = ["Female", "Male"]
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


PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
    if is_called_by_users(getattr(module, name))
}


def section(name, heading):
    found = re.search(rf"^{heading}:\n((?: +.*\n|\n)+)", f"{inspect.getdoc(PUBLIC[name])}\n", re.M)
    return found[1] if found else ""


@pytest.fixture
def in_a_prepared_folder(tmp_path, monkeypatch):
    """Provide FILES, two samples of the census, and the keys and agreement of three parties."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HIDELEAF_CACHE", str(tmp_path / "cache"))
    census = gzip.decompress((files("hideleaf") / "data" / "adult.csv.gz").read_bytes()).decode()
    header, *rows = census.splitlines(keepends=True)
    samples = {"people.csv": rows[:400], "new_people.csv": rows[400:600]}
    for name, text in (FILES | {name: header + "".join(x) for name, x in samples.items()}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    agree(tmp_path, JOINT_TERMS)


@pytest.mark.parametrize("name", PUBLIC)
def test_args_names_every_parameter_in_order(name):
    documented = re.findall(r"^ {4}\*{0,2}(\w+): \S", section(name, "Args"), re.M)
    assert documented == list(inspect.signature(PUBLIC[name]).parameters)


@pytest.mark.usefixtures("in_a_prepared_folder")
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    for extra in EXTRAS.get(name, ()):
        needs(extra)
    test = doctest.DocTestParser().get_doctest(section(name, "Example"), {}, name, None, None)
    assert test.examples
    assert not any(doctest.SKIP in example.options for example in test.examples)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not outcome.failed, "".join(report)
