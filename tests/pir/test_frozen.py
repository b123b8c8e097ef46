"""Files and messages of formats 1 and 2, which must work for ever."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pir_samples import FROZEN_2, links_to

import hideleaf
from hideleaf.pir._database import DatabaseFile
from hideleaf.pir._manifest import read_manifest
from hideleaf.pir._patches import apply_patch
from hideleaf.pir._schemes import Shape, scheme_named
from hideleaf.pir._search import search_through
from hideleaf.spec.headers import read_header, write_header

FROZEN = Path(__file__).parents[1] / "frozen" / "pir-1"


@pytest.fixture(autouse=True)
def frozen_files(in_a_folder_of_its_own):
    shutil.copytree(FROZEN, ".", dirs_exist_ok=True)


def restore_hint():
    """The least hint is 576 KiB, so it was cut out. Its signed digest vouches for this one."""
    content = Path("lwe-without-hint.pir").read_bytes()
    footer = content[-8 - int.from_bytes(content[-8:], "little") : -8]
    manifest = read_manifest(json.loads(footer)["manifest"].encode(), "")
    size = manifest.blocks * manifest.block_bytes
    blocks = np.frombuffer(content, np.uint8, size, 4096).reshape(manifest.blocks, -1)
    hint = manifest.make_scheme().partial_hint(range(manifest.blocks), blocks).tobytes()
    at = 4096 + size + manifest.index.size
    Path("lwe.pir").write_bytes(content[:at] + hint + content[at:])
    return manifest, hint, content[at : at + manifest.patches[0].size]


@pytest.mark.parametrize("database", ["lwe.pir", "dpf.pir", "symmetric.pir"])
def test_the_frozen_databases_open_and_update(fetch, database):
    if database == "symmetric.pir":
        pytest.importorskip("voprf")
    restore_hint()
    got = fetch(["a", "é"], database)
    assert (got.version, got.documents) == (2, {"a": b"second edition", "é": b""})
    assert fetch(["Fruit"], database, keyword=True).found == ["a"]
    hideleaf.pir.update(database, {"b": b"third"}, key="test.key")
    assert fetch(["b"], database).documents == {"b": b"third"}


def test_the_frozen_search_and_size_classes_open_and_update(fetch):
    shutil.copy(FROZEN_2 / "dpf.pir", "second.pir")
    for _ in range(2):
        hits = search_through(links_to("second.pir"), "CAFES 東京", cache=None).hits
        assert [(hit.id, hit.title) for hit in hits] == [("b", "東京の本"), ("a", "Cafés")]
        assert fetch(["long"], "second.pir").documents == {"long": b"page " * 400}
        hideleaf.pir.update("second.pir", {"c": b"third"}, key="test.key")


def test_extras_leave_the_manifest_as_a_first_client_checks_it():
    hideleaf.pir.build({"a": b"text"}, output="new.pir", search=True, size_classes=True)
    header = read_header(DatabaseFile("new.pir").signed_manifest, "library manifest", 1, "")
    first = json.loads(Path("lwe-first-manifest.json").read_text())
    assert header["library"].keys() == first["library"].keys()
    del header["extras"], header["extras_signature"]
    assert not read_manifest(write_header("library manifest", 1, header).encode(), "").extras


def test_the_frozen_pin_holds(fetch):
    hideleaf.pir.build({"a": b""}, output="dpf.pir", scheme="dpf")
    with pytest.raises(hideleaf.MismatchError, match="first seen"):
        fetch(["a"], "dpf.pir", cache="reader")


def test_the_frozen_patch_leads_from_the_first_hint_to_the_second():
    manifest, hint, patch = restore_hint()
    first = read_manifest(Path("lwe-first-manifest.json").read_bytes(), "")
    change = np.frombuffer(apply_patch(manifest.make_scheme(), bytes(len(hint)), patch), "<u4")
    assert first.hint.matches((np.frombuffer(hint, "<u4") - change).tobytes())


@pytest.mark.parametrize("name", ["lwe", "xor", "dpf", "qr", "phi"])
def test_the_frozen_queries_get_the_same_answers(name):
    if name in ("qr", "phi"):
        pytest.importorskip("gmpy2")
    vector = json.loads(Path("answers.json").read_text())[name]
    content = hashlib.shake_128(b"blocks").digest(vector["blocks"] * 128)
    scheme = scheme_named(name)(Shape(vector["blocks"], 128, 1), bytes(32))
    answer = scheme.preprocess(np.frombuffer(content, np.uint8).reshape(-1, 128))
    query = np.frombuffer(bytes.fromhex(vector["query"]), np.uint8)[None]
    assert hashlib.sha256(answer(query)).hexdigest() == vector["answer_sha256"]
