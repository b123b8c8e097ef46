import random
import sqlite3
import time

from hideleaf.guard._like import like


def test_like_agrees_with_sqlite():
    draw, oracle, outcomes = random.Random(0), sqlite3.connect(":memory:"), set()
    for length in [0, 1, 2, 3, 5, 61, 62, 63, 124, 186, 200] * 10:
        text = "".join(draw.choices("ab.é\U0001f600", k=length))
        signs = draw.choice(["_", "_%"])
        pattern = "".join(draw.choice(signs) if draw.random() < 0.1 else x for x in text)
        pattern += draw.choice(["", "%"])
        cuts = [draw.randint(0, length) for _ in range(5)]
        texts = ["", text, *(text[:n] + "\U0010ffff" + text[n + n % 2 :] for n in cuts)]
        expected = [oracle.execute("SELECT ? LIKE ?", [x, pattern]).fetchone()[0] for x in texts]
        assert like(texts, pattern).tolist() == expected, pattern
        outcomes |= set(expected)
    oracle.close()
    assert outcomes == {0, 1}
    assert like([], "a%").tolist() == []
    assert like(["a" * 999 + "b", "a" * 1000 + "b"], "%b").tolist() == [True, False]


def test_one_long_text_hardly_slows_a_match():
    def seconds(text):
        started = time.perf_counter()
        like([text], f"%a{'_' * 190}c")
        return time.perf_counter() - started

    long = "".join(random.Random(0).choices("aaaaaaab", k=1000))
    slow, quick = (min(map(seconds, [text] * 20)) for text in (long, "a"))
    assert slow < 3 * quick
