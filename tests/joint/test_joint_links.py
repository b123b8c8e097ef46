"""Who may connect, and what happens when a party is gone. All of it is on loopback."""

import asyncio
import dataclasses
import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from joint_parties import NAMES, NO_PSI, agree, together

import hideleaf
from hideleaf import HideleafError, PlanError, StoredFileError
from hideleaf.joint._agreement import join
from hideleaf.joint._identity import read_certificate, read_party_key
from hideleaf.joint._links import PeerLink, connect

TERMS = (
    '[mine]\nmin_support = 0.5\n[tree]\nlabel = "item"\ncolumns = ["x", "y"]\nshare_values = true'
)
FROZEN = Path(__file__).parents[1] / "frozen/joint-1"


def meetings(folder, timeout=30):
    agreement = agree(folder, TERMS)
    return [join(agreement, "mine", folder / f"{n}.key", None, timeout).roster for n in NAMES[:2]]


def talk(roster, pause=0):
    async def exchange():
        async with connect(roster) as links:
            [link] = links.values()
            time.sleep(pause)
            return await link.exchange(roster.pid, int)

    return lambda: asyncio.run(exchange())


def test_a_stranger_is_turned_away_and_the_wait_goes_on(tmp_path):
    north, south = meetings(tmp_path)
    stranger = dataclasses.replace(south, key=tmp_path / "notary.key")
    first, (refused, second) = together(
        talk(north), lambda: together(talk(stranger)) + together(talk(south))
    )
    assert isinstance(refused, HideleafError)
    assert (first, second) == (1, 0)


def test_a_listener_with_another_certificate_is_refused(tmp_path):
    north, south = meetings(tmp_path, timeout=2)
    impostor = dataclasses.replace(north, key=tmp_path / "notary.key")
    waited, refused = together(talk(impostor), talk(south))
    assert "another certificate" in str(refused)
    assert "south did not connect within 2 s" in str(waited)


def test_other_terms_are_refused(tmp_path):
    north, _ = meetings(tmp_path)
    other = tmp_path / "other.toml"
    other.write_text((tmp_path / "agreement.toml").read_text().replace("0.5", "0.4"))
    south = join(other, "mine", tmp_path / "south.key", None, 30).roster
    assert all("another agreement" in str(error) for error in together(talk(north), talk(south)))


@pytest.mark.slow
def test_a_silent_party_is_an_error(tmp_path):
    north, south = meetings(tmp_path)
    error, _ = together(talk(dataclasses.replace(north, timeout=1)), talk(south, pause=2.5))
    assert "south has been silent for 1 s" in str(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "module"), [("mine", "private_set_intersection"), ("tree", "mpyc")]
)
def test_a_party_that_dies_midway_is_an_error(tmp_path, task, module):
    if not importlib.util.find_spec(module):
        pytest.skip(NO_PSI if task == "mine" else 'needs mpyc; run pip install -e ".[test]"')
    script = """if True:
        import os, sys, hideleaf.joint
        from hideleaf.spec.notices import progress_listener
        progress_listener.set(lambda status: status.startswith("waiting") or os._exit(9))
        rows = [{"id": n % 3000, "item": n % 7, "x": n % 900, "y": 0} for n in range(9000)]
        getattr(hideleaf.joint, sys.argv[1])(rows, agreement=sys.argv[2], key=sys.argv[3])
    """
    agreement = agree(tmp_path, TERMS)
    south = subprocess.Popen(
        [sys.executable, "-c", script, task, agreement, tmp_path / "south.key"]
    )
    rows = [{"id": n, "item": "z", "x": n % 2, "y": 0} for n in range(3000)]
    run = getattr(hideleaf.joint, task)
    calls = [lambda: run(rows, agreement=agreement, key=tmp_path / "north.key")]
    if task == "tree":
        calls.append(lambda: run(agreement=agreement, key=tmp_path / "notary.key"))
    errors = together(*calls)
    assert south.wait() == 9
    assert all("was lost" in str(error) for error in errors)


def framed(payload):
    return len(payload).to_bytes(4) + payload


def counts_heard(stream):
    async def listen():
        reader = asyncio.StreamReader()
        reader.feed_data(stream)
        reader.feed_eof()
        return await PeerLink("south", reader, Mock(), 5).exchange_counts([], 2)

    return asyncio.run(listen())


def test_heartbeats_are_not_messages():
    assert counts_heard(b"\xff" * 8 + framed(b"[3, 0]")) == [3, 0]


VALUES = st.recursive(
    st.integers() | st.floats() | st.text() | st.booleans(), st.lists, max_leaves=3
)


@given(st.binary() | (st.binary() | VALUES.map(json.dumps).map(str.encode)).map(framed))
def test_any_bytes_give_counts_or_a_clear_error(stream):
    try:
        counts = counts_heard(stream)
    except HideleafError as error:
        assert "south" in str(error)
    else:
        assert [type(count) for count in counts if count >= 0] == [int, int]


@pytest.mark.parametrize(
    "address", ["7001", ":7001", "a..b:7001", "a:0", "a:70000", "::1", "a b:1"]
)
def test_an_address_must_be_stated_in_full(tmp_path, address):
    with pytest.raises(PlanError, match="HOST:PORT"):
        join(agree(tmp_path, TERMS), "mine", tmp_path / "north.key", address, 30)


def test_a_key_is_private_and_never_overwritten(tmp_path, cli):
    key = tmp_path / "shop.key"
    cli("joint", "keygen", "-o", key)
    assert os.name == "nt" or key.stat().st_mode & 0o077 == 0
    assert "never overwritten" in cli("joint", "keygen", "-o", key, status=2).err
    with pytest.raises(StoredFileError, match="secret key"):
        read_certificate(key)


def test_the_frozen_key_still_opens(tmp_path):
    content = (FROZEN / "test.key").read_bytes()
    assert read_party_key(FROZEN / "test.key")[1] == read_certificate(FROZEN / "test.crt")
    for changed in (content[:-60], content.replace(b"joint-1", b"joint-2")):
        (tmp_path / "key").write_bytes(changed)
        with pytest.raises(StoredFileError):
            read_party_key(tmp_path / "key")
