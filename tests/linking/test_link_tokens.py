"""Which ids share a token, and how two owners come by one link key."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st
from linked_owners import HASH, KEEP, LINK_KEY, key_of, people, randomized, release

import hideleaf
from hideleaf import HideleafError, PlanError, StoredFileError, TableError
from hideleaf.core.tables import Batch
from hideleaf.joint._link_key import montgomery_public, montgomery_secret
from hideleaf.owner.linking import Linker
from hideleaf.spec.keys import Key
from hideleaf.spec.links import LINK_FIELD, canonical_id, link_token

FROZEN = Path(__file__).parents[1] / "frozen"
KEY = Key(LINK_KEY)


def tokens(ids, kinds, key=KEY):
    columns = {
        f"c{n}": pa.array(cells, pa.string()) for n, cells in enumerate(zip(*ids, strict=True))
    }
    linker = Linker(dict(zip(columns, kinds, strict=True)), key)
    return linker(Batch(columns, np.arange(len(ids)) + 2, "t.csv", {}))[LINK_FIELD].to_pylist()


CELLS = st.text("aAß0 7.\n\t\x1f-é\0", max_size=20) | st.sampled_from(["x" * 600, "N/A", "?"])


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(["text", "exact", "code"]))
def test_tokens_are_equal_just_where_the_canonical_ids_are(ids, kind):
    found = tokens(ids, [kind, "text"])
    canonical = [(canonical_id(a, kind), canonical_id(b, "text")) for a, b in ids]
    for token, parts in zip(found, canonical, strict=True):
        assert link_token(KEY, parts) in (token, None)
        assert found.count(token) == (canonical.count(parts) if all(parts) else 1)


@pytest.mark.parametrize(
    ("kind", "same", "other"),
    [
        ("text", ["Ann@Example.org", " ann@example.org ", "ANN@EXAMPLE.ORG\xa0"], "an@example.org"),
        ("text", ["12", "12.0", " 12"], "012"),
        ("text", ["9007199254740993"], "9007199254740992"),
        ("code", ["007", "7", "7.0", "7.00", "0 07"], "700"),
        ("code", ["(555) 010-0000", "5550100000", "5,550,100,000"], "555010000"),
        ("exact", ["aB1", " aB1"], "Ab1"),
        ("date", ["1980-02-13", "13 Feb 1980", "Feb 13, 1980"], "1980-02-14"),
    ],
)
def test_ids_as_people_type_them(kind, same, other):
    *alike, different = tokens([(cell,) for cell in (*same, other)], [kind])
    assert len(set(alike)) == 1
    assert different not in alike


def test_parts_do_not_run_together():
    ids = [("ab", "c"), ("a", "bc"), ("a\nb", "c"), ("a", "b\nc"), ("c", "ab")]
    assert len(set(tokens(ids, ["text", "text"]))) == len(ids)


def test_the_frozen_vectors():
    frozen = json.loads((FROZEN / "link-tokens.json").read_text("utf-8"))
    key = Key(bytes.fromhex(frozen["key"]))
    for each in frozen["vectors"]:
        parts = list(map(canonical_id, each["cells"], each["as"]))
        assert link_token(key, parts).hex() == each["token"]
        assert tokens([each["cells"]], each["as"], key)[0].hex() == each["token"]


@pytest.mark.parametrize(
    ("cell", "notice"),
    [("007", "leading zeros"), ("12.00", "marks"), ("AB 12", "inner spaces"), ("n/a", "nobody")],
)
def test_the_owner_hears_of_ids_that_may_not_match(caplog, cell, notice):
    release("shop", {"email": ["5", cell], "x": ["a", "b"]}, {"x": HASH})
    (message,) = caplog.messages
    assert notice in message


def test_an_id_that_a_spreadsheet_rounded_is_a_bad_row():
    with pytest.raises(TableError, match="rounded this id") as caught:
        release("shop", {"email": ["5", "4.53211E+15"], "x": ["a", "b"]}, {"x": HASH})
    assert "4.53" not in str(caught.value)


def test_a_draft_leaves_the_id_out_unless_it_is_named(caplog):
    rows = {"Name": ["Al", "AL", "Bo"], "born": ["1980-02-13"] * 3, "x": [*"abc"], "y": [*"pqp"]}
    drafted = hideleaf.plan(rows, label="y", link=["name", "born"])
    assert drafted.columns == {"y": "keep", "x": "text", "Name": "link", "born": "link"}
    assert 'Name = "text"\nborn = "date"' in drafted.text
    assert "differ only in letter case" in caplog.text
    assert hideleaf.plan(rows, link=["name", "born"], columns=["born"]).columns["born"] == "date"
    with pytest.raises(PlanError, match="label cannot be part"):
        hideleaf.plan(rows, label="y", link="y")
    with pytest.raises(TableError, match="beside the id"):
        hideleaf.plan({"id": ["a"]}, link="id")


def test_keeping_the_whole_id_gets_a_notice(caplog):
    release("shop", people(9), {"pet": KEEP}, link='email = "text"\npet = "text"')
    assert "kept in the clear" not in caplog.text
    release("bank", people(9), {"Email": KEEP})
    assert "kept in the clear" in caplog.text


def test_a_linked_draft_is_never_sampled_and_says_what_epsilon_leaves_out():
    drafted = hideleaf.plan(people(600), label="default", link="email", epsilon=1)
    assert drafted.design == "split"
    assert "the linked id" in drafted.privacy.uncovered
    with pytest.raises(HideleafError, match="sampled"):
        hideleaf.plan(people(9), link="email", epsilon=1, design="sampled")
    sampled = 'method = "sample"\nvalues = ["a", "b"]'
    top = '[sampling]\nepsilon = 1.0\nquestions = [{columns = ["pet"]}]'
    with pytest.raises(PlanError, match="cannot go with"):
        release("shop", people(9), {"pet": sampled}, top=top)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"link_key": None}, "this plan has a link"),
        ({"link_key": key_of("shop")}, "are one key"),
        ({"link_key": "absent.key"}, "give its path in `link_key=`"),
        ({"key": None}, "owner's key"),
        ({"format": "vw"}, "no place for a link"),
    ],
)
def test_a_link_needs_its_own_key(options, cause):
    with pytest.raises(HideleafError, match=cause):
        release("shop", people(9), {"pet": randomized(["a", "b"], 1.0)}, **options)
    assert not Path("shop.parquet").exists()


def test_a_link_key_or_a_collector_does_not_go_with_the_wrong_plan():
    hideleaf.plan(people(9), output="plain.toml")
    with pytest.raises(HideleafError, match="drafted with `link=`"):
        hideleaf.protect(
            people(9), plan="plain.toml", key=key_of("a"), link_key=LINK_KEY, output="r"
        )
    release("shop", people(9), {"pet": KEEP})
    with pytest.raises(PlanError, match="carry no link"):
        hideleaf.plan("shop.toml", public=True, key=key_of("shop"), output="public.json")


def test_two_parties_derive_one_key_that_a_third_cannot(cli):
    for name in ("north", "south", "third"):
        hideleaf.joint.keygen(f"{name}.key")

    def derived(own, other, *flags):
        Path("link.key").unlink(missing_ok=True)
        cli(
            "keygen",
            "--key",
            f"{own}.key",
            "--certificate",
            f"{other}.crt",
            *flags,
            "-o",
            "link.key",
        )
        return Path("link.key").read_bytes()

    shared = derived("north", "south")
    assert shared == derived("south", "north")
    assert Path("link.key").stat().st_mode & 0o077 == 0
    others = derived("third", "north"), derived("third", "south")
    assert len({shared, *others, derived("north", "south", "--scope", "2027")}) == 4
    with pytest.raises(HideleafError, match="your own certificate"):
        hideleaf.keygen("k", key="north.key", certificate="north.crt")
    with pytest.raises(StoredFileError, match="secret key"):
        hideleaf.keygen("k", key="north.key", certificate="south.key")
    with pytest.raises(HideleafError, match="other owner's `certificate=`"):
        hideleaf.keygen("k", key="north.key")


@given(st.binary(min_size=32, max_size=32))
def test_the_map_between_the_curves_agrees_with_openssl(seed):
    key = Ed25519PrivateKey.from_private_bytes(seed)
    assert montgomery_public(key.public_key()) == montgomery_secret(key).public_key()


def test_the_frozen_certificates_give_the_frozen_link_key():
    own, folder = FROZEN / "joint-1/test.key", FROZEN / "joined-2"
    hideleaf.keygen("link.key", key=own, certificate=folder / "other.crt", scope="frozen")
    assert Path("link.key").read_bytes() == (folder / "link.key").read_bytes()
