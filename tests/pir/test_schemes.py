import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hideleaf.pir._schemes import Shape, lwe, scheme_named
from hideleaf.pir._schemes.scans import selected_xors, weighted_sums

SEED = bytes(range(32))
FALSE_ALARMS = 1e-9


def random_bytes(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def as_rows(queries, count):
    return np.frombuffer(queries, np.uint8).reshape(count, -1)


@settings(max_examples=25)
@given(st.integers(1, 12), st.sampled_from([64, 192, 16448]), st.integers(1, 9))
def test_the_scans_agree_with_plain_numpy(eights, length, queries):
    blocks = random_bytes(8 * eights, length)
    weights = random_bytes(len(blocks), 4 * queries, seed=1).view(np.uint32)
    sums = np.ones((queries, length), np.uint32)
    weighted_sums(blocks, weights, sums)
    assert np.array_equal(sums, 1 + weights.T @ blocks.astype(np.uint32))
    selections = random_bytes(queries, len(blocks), seed=2) & 1
    expected = [np.bitwise_xor.reduce(blocks[chosen == 1]) for chosen in selections]
    assert np.array_equal(selected_xors(blocks, selections), expected)


@pytest.mark.slow
def test_the_scans_need_no_wide_vectors(tmp_path):
    check = (
        "import numpy as np; from hideleaf.pir._schemes.scans import *;"
        "d = np.random.randint(0, 256, (16, 128), np.uint8); s = np.zeros((5, 128), np.uint32);"
        "w = np.random.randint(0, 2**32, (16, 5), np.uint32); weighted_sums(d, w, s);"
        "assert (s == w.T @ d).all();"
        "assert (selected_xors(d, np.ones((1, 16), np.uint8)) == np.bitwise_xor.reduce(d)).all()"
    )
    oldest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", check], env=os.environ | oldest).returncode == 0


def test_the_unchecked_loop_is_never_given_odd_shapes():
    with pytest.raises(ValueError, match="eights"):
        weighted_sums(random_bytes(9, 64), np.zeros((9, 1)), np.zeros((1, 64), np.uint32))
    with pytest.raises(ValueError, match="shapes"):
        weighted_sums(random_bytes(8, 64), np.zeros((8, 1)), np.zeros((2, 64), np.uint32))


@pytest.mark.parametrize("name", ["lwe", "xor", "dpf"])
@pytest.mark.parametrize("count", [8, 128, 136, 1000])
def test_every_block_comes_back(name, count):
    blocks = random_bytes(count, 128)
    blocks[1], blocks[2] = 0, 255
    scheme = scheme_named(name)(Shape(count, 128, 1), SEED)
    hint = scheme.partial_hint(range(count), blocks).tobytes() if scheme.hint_bytes else b""
    queries, secrets = scheme.make_queries(range(count))
    answers = [scheme.preprocess(blocks)(as_rows(query, count)) for query in queries]
    assert [len(query) for query in queries] == [count * scheme.query_bytes] * scheme.servers
    assert scheme.decode(secrets, answers, hint) == blocks.tobytes()


def test_the_hint_is_the_product_of_the_database_and_the_public_matrix():
    scheme, blocks = lwe.Lwe(Shape(5000, 128, 1), SEED), random_bytes(5000, 128)
    expected = np.einsum("jn,jl->nl", scheme.rows_of_a(0, 5000), blocks.astype(np.uint32))
    assert np.array_equal(scheme.partial_hint(range(5000), blocks), expected)


def test_the_lwe_parameters_are_the_vetted_ones():
    assert lwe.Lwe.parameters == {"n": 1152, "log2_q": 32, "sigma": 6.4, "p": 256}
    exponent = lwe.DELTA**2 / (2 * lwe.SIGMA**2 * lwe.Lwe.max_blocks * lwe.P**2)
    assert 2 * np.exp(-exponent) < 2**-71


def check_noise_in_queries():
    """Take A·s and Δ off 200,000 words of real queries, and test what is left."""
    scheme, wanted = lwe.Lwe(Shape(4000, 128, 1), SEED), list(range(50))
    (sent,), (s, _) = scheme.make_queries(wanted)
    e = np.frombuffer(sent, np.uint32).reshape(50, -1) - s @ scheme.rows_of_a(0, 4000).T
    e[wanted, wanted] -= np.uint32(2**24)
    e = e.view(np.int32)
    support = np.arange(-200, 201)
    chances = np.exp(-(support**2) / (2 * 6.4**2))
    expected = np.bincount(support.clip(-22, 22) + 22, chances / chances.sum()) * e.size
    observed = np.bincount(e.clip(-22, 22).ravel() + 22, minlength=45)
    assert stats.chisquare(observed, expected).pvalue > FALSE_ALARMS
    assert np.abs(np.corrcoef(e) - np.eye(50)).max() < 0.15  # Nine standard deviations.


def check_secrets_are_fresh():
    """With a secret used twice, two queries would differ by a few units in nearly every word."""
    scheme = lwe.Lwe(Shape(512, 128, 1), SEED)
    sent = b"".join(scheme.make_queries([3, 3, 5])[0][0] for _ in range(3))
    for first, second in itertools.combinations(np.frombuffer(sent, np.int32).reshape(9, -1), 2):
        assert stats.kstest((first - second) / 2**32 + 0.5, "uniform").pvalue > FALSE_ALARMS


def test_the_noise_is_the_discrete_gaussian():
    check_noise_in_queries()


@pytest.mark.parametrize(
    "spoil",
    [np.zeros_like, lambda e: np.rint(e / 2.5066), np.abs, lambda e: np.resize(e[:4000], len(e))],
    ids=["zeroed", "width for sigma", "one-sided", "reused"],
)
def test_the_noise_check_catches_broken_noise(monkeypatch, spoil):
    honest = lwe.noise
    monkeypatch.setattr(lwe, "noise", lambda count: spoil(honest(count)).astype(np.int64))
    with pytest.raises(AssertionError):
        check_noise_in_queries()


def test_no_secret_is_used_twice():
    check_secrets_are_fresh()
    counts = np.bincount(lwe.fresh_secrets(50).view(np.uint8).ravel(), minlength=256)
    assert stats.chisquare(counts).pvalue > FALSE_ALARMS


@pytest.mark.parametrize("reuse", ["in a batch", "between batches"])
def test_the_secret_check_catches_reuse(monkeypatch, reuse):
    honest, fixed = lwe.fresh_secrets, lwe.fresh_secrets(3)
    spoiled = {"in a batch": lambda k: honest(1).repeat(k, 0), "between batches": lambda k: fixed}
    monkeypatch.setattr(lwe, "fresh_secrets", spoiled[reuse])
    with pytest.raises(AssertionError):
        check_secrets_are_fresh()


@pytest.mark.parametrize("name", ["xor", "dpf"])
def test_one_server_sees_fair_coins_that_never_repeat(name):
    scheme = scheme_named(name)(Shape(1024, 128, 1), SEED)
    for queries in scheme.make_queries([700] * 400)[0]:
        rows = as_rows(queries, 400)
        assert len(np.unique(rows, axis=0)) == 400
        chosen = np.unpackbits([scheme.selection(row) for row in rows], axis=1).sum(axis=0)
        assert 125 < chosen.min() <= chosen.max() < 275  # 7.5 standard deviations.


def test_no_bit_of_a_point_key_follows_the_block():
    scheme = scheme_named("dpf")(Shape(1024, 128, 1), SEED)
    assert scheme.query_bytes == 32 + 17 * 3
    low, high = (
        np.unpackbits(as_rows(scheme.make_queries([block] * 400)[0][0], 400), axis=1).mean(axis=0)
        for block in (0, 1023)
    )
    assert np.abs(low - high).max() < 0.27  # 7.5 standard deviations.


def test_a_residuosity_query_shows_no_odd_one_out():
    gmpy2 = pytest.importorskip("gmpy2")
    from hideleaf.pir._schemes.moduli import read_query

    scheme = scheme_named("qr")(Shape(16, 128, 1), SEED)
    (query,), p = scheme.make_queries([5])
    n, y = read_query(query)
    assert n.bit_length() == 3072 and n % p == 0 and len(set(y)) == 16
    assert [gmpy2.jacobi(value, n) for value in y] == [1] * 16
    assert [k for k, value in enumerate(y) if pow(value, (p - 1) // 2, p) != 1] == [5]
    assert read_query(scheme.make_queries([5])[0][0])[0] != n


def test_a_hidden_prime_power_is_large_enough_and_too_small_to_factor_by():
    gmpy2 = pytest.importorskip("gmpy2")
    from hideleaf.pir._schemes import phi
    from hideleaf.pir._schemes.moduli import read_query

    primes = phi.block_primes()[: phi.Phi.max_blocks]
    assert len(primes) == phi.Phi.max_blocks and all(map(gmpy2.is_prime, primes))
    assert 2**512 < primes[0] ** phi.EXPONENT < primes[-1] ** phi.EXPONENT < 2 ** (3071 // 5)
    scheme = phi.Phi(Shape(1024, 128, 1), SEED)
    (query,), secret = scheme.make_queries([1023])
    n, _ = read_query(query)
    a, rest = divmod(secret.factor - 1, 2 * primes[-1] ** phi.EXPONENT)
    assert rest == 0 and all(map(gmpy2.is_prime, [a, secret.factor, n // secret.factor]))
    for nonsense in (bytes(scheme.answer_bytes), os.urandom(scheme.answer_bytes)):
        assert len(scheme.decode(secret, [nonsense], b"")) == 128
