"""Make the search blocks. The same documents always give the same bytes."""

import array
import bisect
import codecs
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._database import Inventory
from hideleaf.pir._directory import block_digest, write_record
from hideleaf.pir._layout import round_up
from hideleaf.pir._postings import (
    KEY_BYTES,
    MAX_DOCUMENTS,
    MAX_FREQUENCY,
    NO_KEY,
    RECORD_HEAD,
    WORD_BLOCKS,
    SearchIndex,
    bm25_weights,
    title_key,
    varint_sizes,
    word_key,
    write_varints,
)
from hideleaf.pir._schemes.base import BLOCK_BYTES_MULTIPLE, BLOCKS_MULTIPLE
from hideleaf.pir._words import words_of
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log, report_progress

MAX_SEARCHED_BYTES = 16 << 20
MAX_TITLE_CHARACTERS = 120
_SHORTEST_BLOCK, _LONGEST_BLOCK = 256, 16 << 10
_FIRST_LINE = re.compile(r"\S[^\r\n]{0,1000}")


def search_blocks(
    inventory: Inventory, read: Callable[[str], bytes], seed: bytes
) -> tuple[Array, SearchIndex]:
    """Index every document of the inventory. `read` returns an id's content."""
    if len(inventory.documents) > MAX_DOCUMENTS:
        raise HideleafError(f"`search=True` takes {MAX_DOCUMENTS:,} documents at most")
    postings = _Postings.of(_texts(inventory, read))
    report_progress("writing the search blocks")
    length = postings.block_bytes()
    blocks: list[bytearray] = []
    titles = ((title_key(number), [title]) for number, title in enumerate(postings.titles))
    for key, values in itertools.chain(titles, postings.values(length - RECORD_HEAD.size)):
        for value in values:
            record = RECORD_HEAD.pack(key, len(value)) + value
            # Each piece of a long list begins a block, so that the index shows them all.
            if len(values) > 1 or not blocks or len(blocks[-1]) + len(record) > length:
                blocks.append(bytearray())
            blocks[-1] += record
    count = round_up(max(len(blocks), 1), BLOCKS_MULTIPLE)
    content = b"".join(block.ljust(length, b"\0") for block in blocks).ljust(count * length, b"\0")
    rows = np.frombuffer(content, np.uint8).reshape(count, length)
    keys = [bytes(block[:KEY_BYTES]) for block in blocks] + [NO_KEY] * (count - len(blocks))
    digests = b"".join(block_digest(seed, number, row.data) for number, row in enumerate(rows))
    return rows, SearchIndex(digests, keys, postings.lengths)


def _texts(inventory: Inventory, read: Callable[[str], bytes]) -> Iterator[tuple[bytes, str]]:
    """Yield each document's id and title as a record, and the text that finds it."""
    not_text = too_long = 0
    for done, (name, stored) in enumerate(sorted(inventory.documents.items())):
        content = read(name)
        text = _as_text(content[:MAX_SEARCHED_BYTES])
        not_text += text is None
        too_long += text is not None and len(content) > MAX_SEARCHED_BYTES
        text = name if text is None else text
        title = inventory.titles.get(name, "")
        if not text.startswith(title):
            text = f"{title}\n{text}"
        first_line = _FIRST_LINE.search(text)
        title = " ".join((title or (first_line[0] if first_line else name)).split())
        if len(title) > MAX_TITLE_CHARACTERS:
            title = title[: MAX_TITLE_CHARACTERS - 1] + "…"
        yield write_record(name, title.encode()), " ".join([text, *stored.keywords])
        if done % 256 == 0:
            report_progress(f"indexed {done:,} of {len(inventory.documents):,} documents")
    if not_text:
        log.warning(
            f"{not_text:,} document(s) are not text in UTF-8 or UTF-16, so a search finds them "
            "only by the words of their ids"
        )
    if too_long:
        log.warning(f"a search sees only the first 16 MiB of {too_long:,} document(s)")


def _as_text(start: bytes) -> str | None:
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")().decode(start)
    except UnicodeError:
        return None
    return None if "\0" in text or text.startswith("%PDF-") else text


@dataclass
class _Postings:
    titles: list[bytes]
    lengths: Array
    keys: list[bytes]
    starts: Array
    """Where each key's postings begin in `codes`, and where the last ends."""
    codes: Array
    """A posting is (frequency - 1) * documents + document. A key's are in rising order."""

    @classmethod
    def of(cls, texts: Iterator[tuple[bytes, str]]) -> "_Postings":
        vocabulary: dict[str, int] = defaultdict(itertools.count().__next__)
        words, frequencies = array.array("I"), array.array("I")
        titles, lengths, distinct = [], [], []
        for title, text in texts:
            counts = Counter(words_of(text))
            words.extend(map(vocabulary.__getitem__, counts))
            frequencies.extend(counts.values())
            titles.append(title)
            lengths.append(counts.total())
            distinct.append(len(counts))
        # Numbered by length, the documents' lengths shrink to a short table of runs.
        order = np.argsort(lengths, kind="stable")
        codes = (np.minimum(frequencies, MAX_FREQUENCY).astype(np.int64) - 1) * len(titles)
        codes += np.repeat(np.argsort(order), distinct)
        hashes = np.frombuffer(b"".join(map(word_key, vocabulary)), ">u8")
        keys, places = np.unique(hashes, return_inverse=True)
        owners = places.astype(np.uint32)[np.asarray(words)]
        return cls(
            [titles[number] for number in order],
            np.array(lengths, np.int64)[order],
            [key.to_bytes(KEY_BYTES, "big") for key in keys.tolist()],
            np.append(0, np.cumsum(np.bincount(owners))),
            codes[np.lexsort((codes, owners))],
        )

    def block_bytes(self) -> int:
        """Longer blocks let a search read more of each list, and make the hint larger."""
        heads = RECORD_HEAD.size * (len(self.keys) + len(self.titles))
        size = heads + 2 * len(self.codes) + sum(map(len, self.titles))
        # A posting in a long list takes one byte, so a search can read one for most documents.
        deep = min(0.75 * len(self.titles) / WORD_BLOCKS, _LONGEST_BLOCK / 2)
        balanced = min(math.sqrt(size) / 2, _LONGEST_BLOCK)
        title = RECORD_HEAD.size + max(map(len, self.titles), default=0)
        return round_up(int(max(deep, balanced, title, _SHORTEST_BLOCK)), BLOCK_BYTES_MULTIPLE)

    def values(self, room: int) -> Iterator[tuple[bytes, list[bytes]]]:
        """Yield each key with its list, in pieces of `room` bytes at most."""
        firsts, counts = self.starts[:-1], np.diff(self.starts)
        gaps = np.diff(self.codes, prepend=0)
        gaps[firsts] = self.codes[firsts]
        numbers = np.insert(gaps, firsts, counts)
        content = write_varints(numbers)
        offsets = np.append(0, np.cumsum(varint_sizes(numbers)))
        bounds = offsets[self.starts + np.arange(len(self.starts))].tolist()
        for place, (start, end) in enumerate(itertools.pairwise(bounds)):
            if end - start <= room:
                yield self.keys[place], [content[start:end]]
            else:
                codes = self.codes[self.starts[place] : self.starts[place + 1]]
                yield self.keys[place], self._pieces(codes, room)

    def _pieces(self, codes: Array, room: int) -> list[bytes]:
        """Split a long list, best postings first. Drop what no search could reach."""
        repeats, documents = np.divmod(codes, len(self.lengths))
        weights = bm25_weights(repeats + 1, self.lengths[documents], float(self.lengths.mean()))
        left = codes[np.argsort(-weights, kind="stable")]

        def numbers(count: int) -> Array:
            return np.append(len(codes), np.diff(np.sort(left[:count]), prepend=0))

        pieces: list[bytes] = []
        while len(left) and len(pieces) < WORD_BLOCKS:
            counts = range(1, min(len(left), room) + 1)
            count = bisect.bisect_right(counts, room, key=lambda n: varint_sizes(numbers(n)).sum())
            pieces.append(write_varints(numbers(count)))
            left = left[count:]
        return pieces
