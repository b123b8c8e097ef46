"""Whatever arrives, a server answers or refuses, and a reader gets the right bytes or an error."""

import contextlib
import hashlib
import tempfile
import zlib

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import hideleaf
from hideleaf import HideleafError
from hideleaf.pir._database import DatabaseFile
from hideleaf.pir._directory import BlockIndex
from hideleaf.pir._get import get_through
from hideleaf.pir._local import LocalLink
from hideleaf.pir._manifest import FORMAT, KIND, _signing_key, _to_sign, read_manifest
from hideleaf.pir._oprf import Blinding
from hideleaf.pir._patches import apply_patch
from hideleaf.pir._schemes import BadRequestError, Shape
from hideleaf.pir._schemes.lwe import Lwe
from hideleaf.pir._wire import OPRF, QUERY
from hideleaf.spec.headers import write_header
from hideleaf.spec.keys import Key

pytest.importorskip("voprf")
pytest.importorskip("gmpy2")

DOCUMENTS = {"a": b"first " * 30, "b": b"second"}
fuzz = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
edits = st.lists(
    st.tuples(
        st.integers(0, 2**16),
        st.sampled_from([None, None, None, 0, 1, 32, 2**20]),
        st.binary(max_size=40) | st.sampled_from([bytes(32), bytes(96), b"\xff" * 96]),
    ),
    min_size=1,
    max_size=3,
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=6), inner),
    max_leaves=4,
)


def edited(content, edits):
    """Each edit replaces `cut` bytes or, for None, as many as keep the length."""
    for at, cut, new in edits:
        at %= len(content) + 1
        new = new[: len(content) - at] if cut is None else new
        content = content[:at] + new + content[at + (len(new) if cut is None else cut) :]
    return content


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("libraries"), {}

    def build(scheme):
        if scheme not in made:
            made[scheme] = hideleaf.pir.build(
                DOCUMENTS, output=folder / scheme, scheme=scheme, symmetric=scheme == "dpf"
            )
        return made[scheme]

    return build


@pytest.mark.parametrize("name", ["lwe", "xor", "dpf", "qr", "phi"])
def test_a_server_answers_in_full_or_refuses(library, name):
    service = LocalLink(library(name).output).service
    scheme = service.database.manifest.make_scheme()
    binding = hashlib.sha256(service.database.signed_manifest).digest()
    # Every number in it is odd and 3072 bits long, and the first is the largest.
    query = (b"\xff" + b"\x81" * scheme.query_bytes)[: scheme.query_bytes]
    query = query if name in ("qr", "phi") else scheme.make_queries([1])[0][0]
    assert len(service.answer(QUERY, binding + query)) == 32 + scheme.answer_bytes

    @settings(fuzz, max_examples=15)
    @given(edits)
    def check(edits):
        body = edited(query, edits)
        with contextlib.suppress(BadRequestError):
            answers = len(service.answer(QUERY, binding + body)[32:]) / scheme.answer_bytes
            assert answers == len(body) / scheme.query_bytes

    check()


@fuzz
@given(edits)
@example([(0, None, bytes(32))])
def test_a_server_evaluates_in_full_or_refuses(library, edits):
    service = LocalLink(library("dpf").output).service
    body = edited(Blinding([b"a", b"b"]).request, edits)
    binding = hashlib.sha256(service.database.signed_manifest).digest()
    with contextlib.suppress(BadRequestError):
        assert len(service.answer(OPRF, binding + body)) == 32 + 3 * len(body)


@pytest.mark.parametrize("name", ["lwe", "dpf"])
@fuzz
@given(st.integers(0, 4), edits)
@example(2, [(32, None, bytes(96))])
@example(2, [(32, None, bytes(32))])
@example(2, [(32, None, b"\xff" * 96)])
def test_a_reader_gets_the_right_bytes_or_an_error(library, name, spoiled, edits):
    class Garbled(LocalLink):
        def request(self, route, body, limit):
            reply = super().request(route, body, limit)
            return edited(reply, edits) if len(self.traffic) == spoiled + 1 else reply

    built = library(name)
    links = [Garbled(built.output), LocalLink(built.output)][: built.servers]
    with tempfile.TemporaryDirectory() as cache, contextlib.suppress(HideleafError):
        got = get_through(links, ["a", "c"], cache=cache, publisher=built.publisher)
        assert (got.documents, got.absent) == ({"a": DOCUMENTS["a"]}, ["c"])


@settings(fuzz, max_examples=80)
@given(st.data(), json_values)
def test_a_signed_manifest_with_any_field_is_sound_or_refused(library, data, value):
    built = library("lwe")
    body = DatabaseFile(built.output).manifest.model_dump()
    body[data.draw(st.sampled_from([*body, "unknown"]))] = value
    signature = _signing_key(Key.read(built.key)).sign(_to_sign(library=body)).hex()
    text = write_header(KIND, FORMAT, {"library": body, "signature": signature}).encode()
    with contextlib.suppress(HideleafError):
        manifest = read_manifest(text, "it")
        assert Lwe.fits(manifest.shape) and manifest.parameters == Lwe.parameters


@fuzz
@given(edits, st.binary(min_size=16, max_size=16))
def test_an_index_leads_to_a_block_or_is_refused(edits, tag):
    whole = BlockIndex(bytearray(8 * 16), [bytes(16), b"\x80" * 16], [3, 7]).content()
    with contextlib.suppress(ValueError):
        assert 0 <= BlockIndex.read(edited(whole, edits), 8).page_of(tag) < 8


@fuzz
@given(edits, st.booleans())
@example([(0, 2**20, b"")], False)
@example([(0, None, b"\xff" * 4)], False)
def test_a_patch_gives_a_whole_hint_or_is_refused(edits, after_packing):
    scheme, content = Lwe(Shape(8, 128, 1), bytes(32)), bytes(4) + bytes(range(256))
    patch = zlib.compress(content if after_packing else edited(content, edits))
    with contextlib.suppress(ValueError):
        patch = edited(patch, edits) if after_packing else patch
        assert len(apply_patch(scheme, bytes(scheme.hint_bytes), patch)) == scheme.hint_bytes
