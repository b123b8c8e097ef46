"""The commands and code that the manual shows do run."""

import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from central_samples import seeded_noise
from joint_parties import NO_PSI
from linked_owners import people
from samples import read_rows, write_csv

import hideleaf
from hideleaf.tour.baskets import write_loans
from hideleaf.tour.story import write_census

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S))


def run_commands(cli, page):
    for line in blocks(page, "sh").splitlines():
        if line.startswith("hideleaf"):
            cli(*shlex.split(line, comments=True)[1:])


def shorten(name, rows):
    Path(name).write_text("".join(Path(name).read_text().splitlines(keepends=True)[: rows + 1]))


@pytest.fixture(autouse=True)
def in_a_folder_with_the_sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_census(tmp_path)


@pytest.mark.slow
def test_the_hashing_walkthrough(cli):
    run_commands(cli, "hashing.md")
    assert len(Path("scores.csv").read_text().splitlines()) == 6514
    Path("shown.toml").write_text(blocks("hashing.md", "toml"))
    assert (
        hideleaf.protect("people.csv", plan="shown.toml", key="owner.key", output="r").left_out
        == 13
    )


@pytest.mark.slow
def test_sampled_questions_and_frequent_strings(cli):
    shorten("people.csv", 4000)
    run_commands(cli, "sampling.md")
    Path("shown.toml").write_text(blocks("sampling.md", "toml"))
    assert hideleaf.protect("people.csv", plan="shown.toml", output="r").epsilon == 4
    Path("strings.toml").write_text(blocks("discovering.md", "toml"))
    run_commands(cli, "discovering.md")


@pytest.mark.slow
def test_a_model_in_use(cli):
    hideleaf.keygen("owner.key")
    shorten("people.csv", 1500)
    shorten("new_people.csv", 500)
    header, *rows = Path("new_people.csv").read_text().splitlines()
    Path("next_month.csv").write_text("\n".join([f"{header},branch", *(f"{r},a" for r in rows)]))
    run_commands(cli, "production.md")
    names = {}
    exec(blocks("production.md", "python"), names)
    assert min(names["accuracy"], names["result"].accuracy) > 0.78


@pytest.mark.slow
def test_the_learner_examples(cli):
    hideleaf.keygen("owner.key")
    for name in ("people.csv", "new_people.csv"):
        shorten(name, 400)
    run_commands(cli, "learning.md")
    records = read_rows("new_people.csv")
    names = {"records": records, "labels": [record["sex"] for record in records]}
    exec(blocks("learning.md", "python"), names)
    assert sum(names["chances"].values()) == pytest.approx(1)
    assert names["pipeline"].score(records, names["labels"]) == 1


@pytest.mark.slow
def test_the_randomizing_walkthrough(cli):
    shorten("people.csv", 3000)
    run_commands(cli, "randomizing.md")
    assert len(read_rows("synthetic.csv")) == 3000
    assert len(read_rows("scores.csv")) == 6513
    Path("shown.toml").write_text(blocks("randomizing.md", "toml"))
    protected = hideleaf.protect("people.csv", plan="shown.toml", output="r")
    assert (protected.epsilon, protected.uncovered) == (3, ["hours_per_week"])
    assert protected.noise_epsilons["hours_per_week"] == pytest.approx(24, abs=1)


@pytest.mark.slow
def test_the_central_walkthrough(cli):
    shorten("people.csv", 3000)
    names = {}
    with seeded_noise(0):
        run_commands(cli, "central.md")
        exec(blocks("central.md", "python"), names)
        Path("shown.toml").write_text(blocks("central.md", "toml"))
        made = hideleaf.synthesize("people.csv", plan="shown.toml", epsilon=1)
    assert made.columns == ["age", "education", "sex", "income"]
    assert len(read_rows("scores.csv")) == len(names["chances"]) == 6513


@pytest.mark.slow
def test_the_audit_walkthrough(cli):
    shorten("people.csv", 3000)
    run_commands(cli, "audit.md")
    assert "marital_status" in Path("audit.html").read_text("utf-8")


@pytest.mark.slow
def test_the_cluster_walkthrough(cli):
    pytest.importorskip("distributed")
    Path("days").mkdir()
    for name in ("people.csv", "new_people.csv"):
        shorten(name, 1000)
        Path(name).rename(Path("days", name))
    run_commands(cli, "cluster.md")
    assert len(list(Path("release").glob("part-*"))) == 2
    assert len(read_rows("scores.csv")) == 2000


@pytest.mark.slow
def test_the_baskets_walkthrough(cli):
    write_loans(Path("loans.csv"))
    run_commands(cli, "baskets.md")
    assert hideleaf.recommend("rules.json", ["Iliad"]).items[0] == "Odyssey"
    exec(blocks("baskets.md", "python"), {})


@pytest.mark.slow
def test_the_joint_walkthrough():
    pytest.importorskip("mpyc")
    pytest.importorskip("private_set_intersection", reason=NO_PSI)
    agreement = blocks("joint.md", "toml")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        for shown, free in (("7001", a), ("7002", b)):
            agreement = agreement.replace(f':{shown}"', f':{free.getsockname()[1]}"')
    Path("agreement.toml").write_text(agreement)
    script = f'hideleaf() {{ {shlex.quote(sys.executable)} -m hideleaf "$@"; }}\n'
    said = subprocess.check_output(["sh", "-ec", script + blocks("joint.md", "sh")], text=True)
    assert "scone" in said
    assert len(read_rows("classes.csv")) == 6513


@pytest.mark.slow
def test_the_joining_walkthrough(cli):
    for suffix, rows in {"": people(400), "_new": people(30, seed=1)}.items():
        bank = [{name: row[name] for name in ("email", "savings", "default")} for row in rows]
        tickets = [{"ticket": number} if suffix else {} for number in range(len(rows))]
        write_csv(Path(f"bank{suffix}.csv"), list(map(dict.__or__, bank, tickets)))
        shop = [{"email": row["email"].upper(), "aisle": row["aisle"]} for row in rows[10:]]
        write_csv(Path(f"shop{suffix}.csv"), shop)
    for line in blocks("joining.md", "sh").splitlines():
        if line.startswith("hideleaf"):
            cli(*shlex.split(line, comments=True)[1:])
        elif line:
            subprocess.check_call(["sh", "-c", line])
    assert [row["ticket"] for row in read_rows("scores.csv")] == list(map(str, range(10, 30)))


@pytest.mark.slow
def test_the_guard_walkthroughs(cli, monkeypatch):
    pytest.importorskip("sqlglot")
    shorten("people.csv", 3000)
    Path("classical.toml").write_text(blocks("guard-classical.md", "toml"))
    for page in ("guard.md", "guard-classical.md"):
        run_commands(cli, page)
    Path("shown.toml").write_text(blocks("guard.md", "toml"))
    assert hideleaf.guard.query("people.csv", "SELECT avg(age) FROM t", policy="shown.toml").cost
    draft, _, _, *asking = blocks("guard-serving.md", "sh").splitlines()
    cli(*shlex.split(draft)[1:])
    with hideleaf.guard.serve("people.csv", policy="policy.toml", port=0) as server:
        monkeypatch.setenv("HIDELEAF_TOKEN", Path("policy.tokens/ann.token").read_text())
        shown, names = "http://127.0.0.1:8000", {}
        for line in asking:
            cli(*shlex.split(line.replace(shown, server.url), comments=True)[1:])
        exec(blocks("guard-serving.md", "python").replace(shown, server.url), names)
    assert (len(read_rows("ages.csv")), names["result"].remaining) == (2, 1.2)


@pytest.mark.slow
def test_the_readme(cli):
    run_commands(cli, "../README.md")
    assert len(read_rows("scores.csv")) == 6513


@pytest.mark.parametrize("page", ["../README.md", *sorted(p.name for p in DOCS.glob("*.md"))])
def test_links_lead_somewhere(page):
    path = DOCS / page
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", path.read_text("utf-8")):
        assert (path.parent / target).exists()
        if anchor:
            headings = re.findall("^#+ (.*)", (path.parent / target).read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.slow
def test_the_python_example():
    names = {}
    exec(blocks("api.md", "python"), names)
    assert names["scores"].num_rows == 6513


def test_every_public_name_is_documented():
    page = (DOCS / "api.md").read_text("utf-8")
    assert [name for name in hideleaf.__all__ if f"`{name}" not in page] == []
