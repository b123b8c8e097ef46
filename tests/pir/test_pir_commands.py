import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import hideleaf
from hideleaf.tour.pir import tell

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / name).read_text("utf-8") for name in ("retrieval.md", "retrieval-search.md"))


@pytest.mark.slow
def test_the_walkthrough_runs_and_prints_the_documented_keys(needs_extra, cli):
    for name in ("books/emma.txt", "books/poems/ode.txt", "new_books/persuasion.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(name)
    lines = re.search(r"```sh\n(.*?)```", PAGE, re.S)[1].splitlines()
    build, serve, *others = (shlex.split(line, comments=True)[1:] for line in lines)
    printed = [cli(*build, "--json").json]
    command = [sys.executable, "-m", "hideleaf", *serve[:3], "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            printed.append(json.loads(server.stdout.readline()))
            real = {
                "http://127.0.0.1:8000": printed[1]["url"],
                "FINGERPRINT": printed[0]["publisher"],
            }
            printed += [cli(*(real.get(w, w) for w in words), "--json").json for words in others]
        finally:
            server.terminate()
        assert server.communicate(timeout=20) == (b"", b"")
    assert Path("emma.txt").read_text() == "books/emma.txt"
    assert Path("shelf/poems/ode.txt").read_text() == "books/poems/ode.txt"
    shown = [json.loads(block) for block in re.findall(r"```json\n(.*?)```", PAGE, re.S)]
    assert set(map(tuple, shown)) == set(map(tuple, printed))


def test_every_public_name_is_documented():
    assert [name for name in hideleaf.pir.__all__ if f"`{name}" not in PAGE] == []
    assert all(getattr(hideleaf.pir, name) for name in hideleaf.pir.__all__)


def test_an_absent_id_exits_with_one_and_the_rest_are_written(served, books, cli):
    get = ["pir", "get", "--server", served(books).urls[0]]
    assert "absent from the library: nothing" in cli(*get, "nothing", "-o", "x", status=1).err
    assert not Path("x").exists()
    result = cli(*get, "nothing", "empty", "-o", "x", "--json", status=1).json
    assert (result["absent"], result["files"]) == (["nothing"], {"empty": "x/empty"})
    assert Path("x/empty").read_bytes() == b""
    assert cli(*get, "Žižek/日本語.txt", "-o", "-").out == "hi"
    assert "need a folder" in cli(*get, "one", "empty", "-o", "x/empty", status=2).err
    assert "never overwritten" in cli(*get, "one", "-o", "library.pir.key", status=2).err


def test_no_id_leads_out_of_the_folder_or_onto_another(fetch):
    ids = ["../up", "/root", "a", "a/b", "A", "c/d", "c", "..", "x\\y", "CON", ".rc", "é" * 200]
    hideleaf.pir.build({name: name.encode() for name in ids}, output="library.pir")
    files = fetch(ids, output="shelf").files
    assert {name: path.read_text("utf-8") for name, path in files.items()} == {n: n for n in ids}
    assert all(path.resolve().is_relative_to(Path("shelf").resolve()) for path in files.values())
    assert len({str(path).casefold() for path in files.values()}) == len(ids)
    assert files["c/d"] == Path("shelf/c/d")


def test_an_id_that_the_publisher_chose_replaces_no_file_of_the_reader(fetch):
    rows = [{"id": name, "text": "theirs", "tags": "x"} for name in ("notes.txt", "new.txt")]
    hideleaf.pir.build(rows, keywords="tags", output="library.pir")
    Path("notes.txt").write_text("my own")
    first, again = (fetch(["x"], keyword=True, matches=2, output=".").files for _ in range(2))
    assert first == again and first["new.txt"] == Path("new.txt")
    assert (Path("notes.txt").read_text(), first["notes.txt"].read_text()) == ("my own", "theirs")
    assert fetch(["notes.txt"], output=".").files == {"notes.txt": Path("notes.txt")}


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert '".[pir]"' in cli("pir", "serve", "library.pir", status=2).err


@pytest.mark.slow
def test_the_demo_chapter_needs_no_extra_and_runs_twice(monkeypatch):
    for module in ("fastapi", "uvicorn", "httpx", "gmpy2", "voprf"):
        monkeypatch.setitem(sys.modules, module, None)
    for _ in range(2):
        chapter = tell(Path())
        assert chapter.figures["exact"] == 1
        assert len({tuple(row[2:5]) for row in chapter.steps[2].table[1:]}) == 1
