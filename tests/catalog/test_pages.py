"""The demo's chapter, and the commands and code in the two pages of the manual, do run."""

import dataclasses
import json
import re
import shlex
from pathlib import Path

import pytest

from hideleaf import catalog
from hideleaf.tour.catalog import tell, write_catalogues

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [(DOCS / name).read_text("utf-8") for name in ("merging.md", "searching.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.S)


def test_the_chapter_runs_twice_and_its_commands_work(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chapter = tell(tmp_path)
    assert tell(tmp_path) == chapter
    assert chapter.figures["accuracy"] > chapter.figures["accuracy_by_text"] + 0.05
    printed = [cli(*shlex.split(line)[1:]).out for step in chapter.steps for line in step.commands]
    assert chapter.steps[-1].table[1][0] in printed[-1]


@pytest.mark.parametrize("page", PAGES, ids=["merging", "searching"])
def test_the_examples_run(page, cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_catalogues(tmp_path)
    for line in re.findall("^hideleaf (.*)", blocks(page, "sh")[0], re.M):
        cli(*shlex.split(line))
    exec(blocks(page, "python")[0], {})
    assert capsys.readouterr().out


def test_the_pages_show_every_public_name_and_json_key():
    both = "".join(PAGES)
    assert [name for name in catalog.__all__ if f"{name}`" not in both] == []
    results = [getattr(catalog, name) for name in catalog.__all__ if name.endswith("Result")]
    keys = [[field.name for field in dataclasses.fields(r) if field.repr] for r in results]
    assert sorted(list(json.loads(block)) for block in blocks(both, "json")) == sorted(keys)
