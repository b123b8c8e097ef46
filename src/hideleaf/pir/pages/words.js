/** The words of a query. `_words.py` does the same, and the format fixes both. */

// Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
const UNSPACED = /([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\u{20000}-\u{3ffff}]+)/u;
// Accents, the soft hyphen and variation selectors.
const DROPPED = /[\u0300-\u036f\u00ad\ufe00-\ufe0f]/gu;

/** @param {string} text */
export function wordsOf(text) {
  const lower = text.normalize("NFKD").toLowerCase().replace(DROPPED, "");
  const plain = lower.replaceAll("ß", "ss").replaceAll("ς", "σ").replace(/[^\p{L}\p{M}\p{N}]/gu, " ");
  return plain
    .normalize("NFC")
    .split(UNSPACED)
    .flatMap((run, place) => (place % 2 ? charactersAndPairs([...run]) : run.split(" ").filter(Boolean)));
}

/** @param {string[]} characters */
const charactersAndPairs = (characters) =>
  characters.flatMap((each, place) => (place ? [characters[place - 1] + each, each] : [each]));
