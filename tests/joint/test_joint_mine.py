import asyncio
import functools
import importlib.util

import numpy as np
import pytest
from joint_parties import NO_PSI, agree, together

import hideleaf
from hideleaf import HideleafError, TableError
from hideleaf.joint._links import PeerLink


def test_the_rules_equal_the_pooled_ones(tmp_path):
    pytest.importorskip("private_set_intersection", reason=NO_PSI)
    generator = np.random.default_rng(2)
    chances = generator.uniform(0.05, 0.8, (2, 9))[generator.integers(2, size=150)]
    bought = np.argwhere(generator.random(chances.shape) < chances)
    rows = [{"id": int(customer), "item": f"item {item}"} for customer, item in bought]
    rows += [rows[0], {"id": 999, "item": ""}]
    north = [row for row in rows if row["item"] < "item 4"]
    south = [{**row, "id": f" {row['id']}.0"} for row in rows[::-1] if row["item"] >= "item 4"]
    agreement = agree(tmp_path, "[mine]\nmin_support = 0.12\nmin_confidence = 0.6")
    mine = functools.partial(hideleaf.joint.mine, agreement=agreement)
    ours, theirs = together(
        lambda: mine(north, key=tmp_path / "north.key", output=tmp_path / "rules.json"),
        lambda: mine(south, key=tmp_path / "south.key"),
    )
    pooled = hideleaf.mine(rows, group="id", item="item", min_support=0.12, min_confidence=0.6)
    assert ours.baskets == pooled.baskets > ours.common
    assert ours.itemsets == theirs.itemsets == pooled.itemsets
    assert len(pooled.itemsets[-1].items) >= 3
    items = [sorted(rule.antecedent + rule.consequent) for rule in pooled.rules]
    spanning = [r for r, x in zip(pooled.rules, items, strict=True) if x[0] < "item 4" <= x[-1]]
    assert ours.rules == theirs.rules == spanning != pooled.rules
    assert hideleaf.recommend(tmp_path / "rules.json", spanning[0].antecedent).items


def test_the_server_never_uses_a_key_twice():
    pytest.importorskip("private_set_intersection", reason=NO_PSI)
    from hideleaf.joint._intersections import Intersector, SetPair

    sets = {"few": ["customer 1", "customer 2"], "many": [f"customer {n}" for n in range(2, 6)]}
    queues, sent = [asyncio.Queue(), asyncio.Queue()], [[], []]

    class InMemory(PeerLink):
        def __init__(self, side):
            self.side, self.timeout, self.receive = side, 1, queues[side].get

        def send(self, payload):
            sent[self.side].append(payload)
            queues[1 - self.side].put_nowait(payload)

    async def intersect_twice():
        sides = [Intersector(InMemory(side), side == 0, sets.get) for side in (0, 1)]
        pairs = [SetPair("few", 2, 4)] * 2, [SetPair("many", 4, 2)] * 2
        return await asyncio.gather(*(s.sizes(p, "") for s, p in zip(sides, pairs, strict=True)))

    assert asyncio.run(intersect_twice()) == [[1, 1], [1, 1]]
    assert len(set(sent[1])) == len(sent[1]) == 5
    assert not any(b"customer" in payload for side in sent for payload in side)


def test_a_row_with_no_id_is_found_before_connecting(tmp_path):
    pytest.importorskip("private_set_intersection", reason=NO_PSI)
    agreement, rows = agree(tmp_path, "[mine]\nmin_support = 1"), [{"id": " ", "item": "tea"}]
    with pytest.raises(TableError, match="names no customer"):
        hideleaf.joint.mine(rows, agreement=agreement, key=tmp_path / "north.key")


def test_a_missing_library_is_explained(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(HideleafError, match=r'^[^\n]*pip install "\.\[joint\]".*glibc[^\n]*$'):
        hideleaf.joint.mine("shop.csv", agreement="agreement.toml", key="shop.key")
