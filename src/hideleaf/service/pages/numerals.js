// Numbers as people type them, in any of the usual conventions.

const NUMERALS = [
  { group: /,/g, shape: /^[+-]?(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?$/ },
  { group: /\./g, shape: /^[+-]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?$/ },
  { group: /[ '’]/g, shape: /^[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d*)?$/ },
];
// The zeros of Arabic, Persian, Devanagari, Bengali and Thai, each followed by its nine digits.
const ZEROS = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

/** @param {string} digit */
function westernDigit(digit) {
  const value = ZEROS.map((zero) => digit.charCodeAt(0) - zero).find((each) => each >= 0 && each < 10);
  return value === undefined ? digit : String(value);
}

/**
 * Return each number that a text can mean: none for "4o", one for "41,5", and two for "1,500".
 * @param {string} typed
 */
export function readingsOf(typed) {
  const marks = typed.normalize("NFKC").trim().replace("−", "-").replace("٫", ".").replaceAll("٬", " ");
  const text = marks.replace(/\p{Nd}/gu, westernDigit);
  const fitting = /\d/.test(text) ? NUMERALS.filter(({ shape }) => shape.test(text)) : [];
  return [...new Set(fitting.map(({ group }) => Number(text.replace(group, "").replace(",", "."))))];
}
