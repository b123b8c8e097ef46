"""The DDOs. Ocean's own validator sees them in .ci/check-ocean."""

import hashlib
import json
import re
import shlex
import sys
from datetime import datetime
from pathlib import Path
from unittest.mock import ANY

import pytest
from samples import customers

import hideleaf
from hideleaf.core.methods.base import DRAFTED_DOMAINS

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "tests" / "frozen"
RELEASE = FROZEN / "hashed-1" / "release.parquet"
NFT = "0xABaBaBaBABabABabAbAbABAbABabababaBaBABaB"
DIGEST = "sha256:" + "5" * 64
TERMS = {
    "name": "Customers",
    "author": "A shop",
    "license": "CC0-1.0",
    "chain_id": 137,
    "node": "https://node.example",
    "image": f"registry.example:5000/shop/hideleaf:1.0@{DIGEST}",
    "nft": NFT,
    "datatoken": "0x" + "cd" * 20,
    "algorithm_nft": "0x" + "ef" * 20,
    "algorithm_datatoken": "0x" + "9a" * 20,
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ddo(name):
    return json.loads(Path(f"offer/{name}.json").read_text())


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("typed", [NFT, NFT.lower(), "0x" + NFT[2:].upper()])
def test_the_did_vector(cli, typed):
    flags = "--nft", typed, "--chain-id", 8996, "--json"
    result = cli("ocean", "pack", RELEASE, "-o", "offer", *flags).json
    did = "did:op:d9687fe90aaad840b8a097b51d9903a6626f4e7bf5494e8a031203f7ea113973"
    assert result["dataset_did"] == ddo("dataset")["id"] == did
    assert ddo("dataset")["nftAddress"] == NFT


def test_the_dataset_trusts_this_algorithm_alone(cli):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TERMS.items()]
    result = cli("ocean", "pack", RELEASE, "-o", "offer", *flags, "--json").json
    assert result["missing"] == []
    assert result["sha256"] == sha256(RELEASE.read_bytes())
    algorithm, (service,) = ddo("algorithm"), ddo("dataset")["services"]
    container = algorithm["metadata"]["algorithm"]["container"]
    assert (container["image"], container["tag"]) == ("registry.example:5000/shop/hideleaf", "1.0")
    assert service["type"] == "compute"
    assert service["compute"] == {
        "allowRawAlgorithm": False,
        "allowNetworkAccess": False,
        "publisherTrustedAlgorithmPublishers": [],
        "publisherTrustedAlgorithms": [
            {
                "did": algorithm["id"],
                "filesChecksum": sha256(Path("offer/algorithm.sh").read_bytes()),
                "containerSectionChecksum": sha256((container["entrypoint"] + DIGEST).encode()),
            }
        ],
    }


@pytest.mark.parametrize("name", ["dataset", "algorithm"])
def test_the_frozen_ddos_are_still_written(name):
    hideleaf.ocean.pack(RELEASE, output="offer", **TERMS)
    written, frozen = ddo(name), json.loads((FROZEN / "ocean-1" / f"{name}.json").read_text())
    for date in ("created", "updated"):
        assert datetime.fromisoformat(written["metadata"][date]).tzinfo
        frozen["metadata"][date] = written["metadata"][date]
    if name == "algorithm":
        # This sentence lists the kinds of model, which grow.
        for each in (written, frozen):
            assert "ffm" in each["metadata"]["algorithm"]["consumerParameters"][0].pop(
                "description"
            )
    else:
        added = {"kind": None, "delta": 0, "unit": "row", "uncovered": ANY}
        frozen["metadata"]["additionalInformation"]["hideleaf"]["privacy"] |= added
    assert written == frozen


@pytest.mark.parametrize("shuffle", [True, False])
def test_the_summary_owns_to_a_link_and_to_the_order(shop, caplog, shuffle):
    Path("plan").write_text(
        """format = 1
        label = "x"
        link = {ref = "text"}
        columns.x = {method = "randomize", values = ["a", "b"], epsilon = 1}"""
    )
    table, keys = {"x": ["a", "b"], "ref": [1, 2]}, {"key": shop.key, "link_key": bytes(32)}
    hideleaf.protect(table, plan="plan", output="release", shuffle=shuffle, **keys)
    uncovered = hideleaf.ocean.pack("release", output="offer").privacy.uncovered
    assert uncovered == ["the linked id", *["the order of the rows"] * (not shuffle)]
    assert ("is not shuffled" in caplog.text) != shuffle


def test_the_summary_is_frank_and_holds_no_value_or_hashed_name(shop):
    Path("plan").write_text(
        """format = 1
        label = "churned"
        [columns]
        churned = {method = "randomize", values = ["yes", "no"], epsilon = 0.1}
        hometown = {method = "randomize", values = ["Zürich", "Kraków", "São Paulo", "Reykjavík", \
"Wellington"], epsilon = 0.2, domain = "data"}
        branch_office = {method = "noise", range = [710000, 713700], noise = "uniform", privacy = 1}
        joined_on = {method = "keep"}
        last_note = {method = "hash"}""",
        "utf-8",
    )
    hideleaf.protect(
        customers(30, seed=1), plan="plan", key=shop.key, output="release", shuffle=True
    )
    hideleaf.ocean.pack("release", output="offer")
    metadata = ddo("dataset")["metadata"]
    assert metadata["additionalInformation"]["hideleaf"]["privacy"] == {
        "rows": 30,
        "label": "churned",
        "epsilon": pytest.approx(0.3),
        "randomized": ["churned", "hometown"],
        "noisy": ["branch_office"],
        "clear": ["joined_on"],
        "hashed": 1,
        "domains_from_data": ["hometown"],
        "kind": "local",
        "delta": 0,
        "unit": "row",
        "uncovered": ["branch_office", "joined_on", DRAFTED_DOMAINS, "1 hashed column(s)"],
    }
    assert re.search(
        "local epsilon 0.3 for one row.*no epsilon.*pseudonymised.*clear", metadata["description"]
    )
    assert not re.search("Wellington|710000|last_note", json.dumps(metadata))


def test_a_draft_says_what_it_lacks_and_needs_no_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "Crypto", None)
    out = cli("ocean", "pack", RELEASE, "-o", "offer", "--name", "Customers").out
    assert "No column has a differential privacy guarantee" in out
    assert "Pack again with: --author, --license, --chain-id" in out
    assert ".[ocean]" in cli("ocean", "pack", RELEASE, "-o", "offer", "--nft", NFT, status=2).err


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"nft": NFT[:-1] + "b"}, "`nft=` fails its checksum"),
        ({"algorithm_nft": NFT[:-1]}, "`algorithm_nft=` must be 0x and 40"),
        ({"algorithm_nft": NFT.lower()}, "four addresses"),
        ({"name": "abc"}, "4 to 512"),
        ({"author": "🍂" * 129}, "1 to 256"),
        ({"description": "one line,\rthen another"}, "one line"),
        ({"chain_id": 0}, "`chain_id=`"),
        ({"node": "node.example"}, "`node=`"),
        ({"node": "https://me:secret@node.example"}, "no password"),
        ({"image": "hideleaf:latest"}, "DIGEST"),
    ],
)
def test_faulty_terms_are_refused(terms, message):
    with pytest.raises(hideleaf.HideleafError, match=message):
        hideleaf.ocean.pack(RELEASE, output="offer", **TERMS | terms)
    assert not Path("offer").exists()


def test_only_a_whole_labelled_release_is_packed(shop, cli):
    altered = bytearray(shop.release.read_bytes())
    altered[len(altered) // 2] ^= 1
    Path("altered").write_bytes(altered)
    faults = {
        shop.table: "not a release",
        "altered": "cut off or altered",
        FROZEN / "baskets-1" / "release.parquet": "no label",
    }
    for path, message in faults.items():
        assert message in cli("ocean", "pack", path, "-o", "offer", status=2).err
    assert not Path("offer").exists()


def test_the_manual_shows_the_keys_that_are_printed(cli):
    page = (ROOT / "docs" / "ocean.md").read_text("utf-8")
    Path("release.parquet").write_bytes(RELEASE.read_bytes())
    Path("job/inputs").mkdir(parents=True)
    Path("job/inputs/release.parquet").write_bytes(RELEASE.read_bytes())
    commands = re.findall("^hideleaf (ocean .*)", page, re.M)
    shown = re.findall("```json\n(.*?)```", page, re.S)
    for command, example in zip(commands, shown, strict=True):
        assert list(cli(*shlex.split(command), "--json").json) == list(json.loads(example))


def test_only_the_listed_consumers_are_allowed(cli):
    other = "0x" + "12" * 20
    flags = "--allow", f"{NFT.lower()}, {other}", "--allow", NFT
    said = cli("ocean", "pack", RELEASE, "-o", "offer", *flags).err
    allowed = {"allow": [{"type": "address", "values": [NFT, other]}], "deny": []}
    assert ddo("dataset")["credentials"] == allowed
    assert "their own code" in said and "is anyone" not in said
    assert "is anyone" in cli("ocean", "pack", RELEASE, "-o", "offer").err
    for faulty in ([], "", ["*", NFT], NFT[:-1] + "b"):
        with pytest.raises(hideleaf.HideleafError, match="`allow=`"):
            hideleaf.ocean.pack(RELEASE, output="offer", allow=faulty)


def test_a_clear_table_is_closed_until_its_owner_says_who_may_use_it(shop):
    def packed(**terms):
        result = hideleaf.ocean.pack(shop.table, output="offer", epsilon=1, **TERMS, **terms)
        return result.missing, ddo("dataset")["credentials"]["allow"][0]["values"]

    assert packed() == (["--allow"], [f"0x{5:040}"])
    assert packed(allow="*") == ([], ["*"])
