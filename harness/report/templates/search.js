// Finding what people type: words, an id, or a place such as test.txt:12.
const LETTERS = { "ى": "ي", "ة": "ه", "ٱ": "ا" };
const IN_WORD = "[\\p{L}\\p{N}\\p{M}]";
// An Arabic word may follow its conjunction, its preposition and its article without a space.
const WORD_START = `(?<=(?<!${IN_WORD})[وف]?(?:[بكل]?(?:ال)?|لل))`;
const WORD_END = `(?!${IN_WORD})`;
const WITHOUT_SPACES = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

// Return a text without capitals, vowel marks, hamzas or tatweel.
function plain(text) {
  const bare = text.normalize("NFKD").toLowerCase().replace(/[\p{Mn}\p{Cf}ـ]/gu, "");
  return bare.replace(/[ىةٱ]/g, (letter) => LETTERS[letter]);
}

// Return each token with the space that stands before it, if there is one.
const spacedTokens = ({ tokens, unspaced }) => tokens.map((token, at) => (unspaced.includes(at) ? token : ` ${token}`));

// A match starts where a word starts. Spaces may differ around punctuation, as in "AT & T". They may differ between
// letters only if the match ends where a word ends, so that "theme" does not find "the men".
function patternOf(wanted) {
  const spaced = (parts) => parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("\\s*");
  const words = spaced(wanted.match(new RegExp(`${IN_WORD}+|\\S`, "gu")));
  const letters = spaced(wanted.match(/\S/gu));
  if (WITHOUT_SPACES.test(wanted)) return letters;
  const start = new RegExp(`^${IN_WORD}`, "u").test(wanted) ? WORD_START : "";
  return `${start}(?:${words}|${letters}${WORD_END})`;
}

// Return the tests for one query: whether a sentence `fits`, which of its `tokens` match, and whether it `isId`.
function searching(query) {
  const wanted = plain(query).trim();
  if (!wanted) return { fits: () => true, tokens: () => [], isId: () => false };
  const inText = new RegExp(patternOf(wanted), "gu");
  const plainText = (sentence) => (sentence.plain ??= plain(spacedTokens(sentence).join("")));

  // A part of an id needs a digit, or the word "test" would find every one of test_1, test_2 and so on.
  const inId = new RegExp(patternOf(wanted) + WORD_END, "u");
  const isId = (id = "") => plain(id) === wanted || (/\d/.test(wanted) && inId.test(plain(id)));

  const [, file, line] = /^(?:.*[/\\])?(.*):(\d+)$/.exec(wanted) ?? [];
  const isAt = ({ file: own, lines }) => line && plain(own).endsWith(file) && lines[0] <= line && line <= lines[1];

  function tokens(sentence) {
    const matches = [...plainText(sentence).matchAll(inText)];
    let end = 0;
    return spacedTokens(sentence).flatMap((token, at) => {
      const start = end;
      end += plain(token).length;
      return matches.some((match) => match.index < end && start < match.index + match[0].length) ? [at] : [];
    });
  }
  const fits = (sentence) =>
    plainText(sentence).search(inText) >= 0 || isAt(sentence) || isId(sentence.id) || isId(sentence.document);
  return { fits, tokens, isId };
}
