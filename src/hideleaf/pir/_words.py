"""The words of a document or a query. pages/words.js does the same, and the format fixes both."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+)"
)
# Accents, the soft hyphen and variation selectors.
_DROPPED = [*range(0x300, 0x370), 0xAD, *range(0xFE00, 0xFE10)]


class _Replacements(dict[int, str]):
    def __missing__(self, point: int) -> str:
        in_a_word = unicodedata.category(chr(point))[0] in "LMN"
        return self.setdefault(point, chr(point) if in_a_word else " ")


_REPLACEMENTS = _Replacements({**dict.fromkeys(_DROPPED, ""), ord("ß"): "ss", ord("ς"): "σ"})


def words_of(text: str) -> list[str]:
    """Return the runs of letters and digits, in lower case and without accents.

    In a script without spaces, each character and each pair of neighbours is a word.
    """
    plain = unicodedata.normalize("NFKD", text).lower().translate(_REPLACEMENTS)
    words: list[str] = []
    for place, run in enumerate(_UNSPACED.split(unicodedata.normalize("NFC", plain))):
        if place % 2:
            words += (run[k // 2 : (k + 1) // 2 + 1] for k in range(2 * len(run) - 1))
        else:
            words += run.split()
    return words
