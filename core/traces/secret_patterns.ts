// Secrets that are known by their look. Every pattern is linear in any text: it starts at a fixed
// prefix, and either cannot fail after its long run or cannot start again inside that run.

/** Not inside a word, though an escaped line break in quoted JSON does not count as one. */
const startsWord = (wordChars: string) => String.raw`(?:(?<![${wordChars}])|(?<=\\[nrt]))`;
const key = (pattern: RegExp) => new RegExp(`${startsWord("A-Za-z0-9")}(?:${pattern.source})`, "g");
const pemLine = (word: string) => `-----${word} [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----`;

const PATTERNS: [pattern: RegExp, replacement: string][] = [
  [new RegExp(`${pemLine("BEGIN")}[^]*?(?:${pemLine("END")}|$)`, "g"), "[redacted private key]"],
  // A short word in lower case is prose, as in "bearer instruments".
  [
    key(/(?:[Bb]earer|BEARER)[ \t]{1,8}(?![a-z]{1,15}\.?(?![\w.~+/=-]))[\w.~+/=-]{6,}/),
    "[redacted bearer token]",
  ],
  [
    new RegExp(String.raw`${startsWord("\\w-")}eyJ[\w-]{4,}\.[\w-]{2,}\.[\w-]*`, "g"),
    "[redacted jwt]",
  ],
  [/(:\/\/[^\s:/?#"]*:)[^\s/?#"]+@/g, "$1[redacted password]@"],
  [key(/sk-[\w-]{20,}/), "[redacted api key]"],
  [key(/(?:AKIA|ASIA)[A-Z0-9]{16}/), "[redacted aws key]"],
  [key(/gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}/), "[redacted github token]"],
  [key(/(?:xox[abeoprs]|xapp)-[\w-]{10,}/), "[redacted slack token]"],
  [key(/AIza[\w-]{35,}/), "[redacted google key]"],
];

const ANY_PREFIX = /-----BEGIN|earer|EARER|eyJ|:\/\/|sk-|A[KS]IA|gh[pousr]_|github_|xox|xapp|AIza/;

export function withoutSecrets(text: string): string {
  if (!ANY_PREFIX.test(text)) return text;
  return PATTERNS.reduce(
    (rest, [pattern, replacement]) => rest.replace(pattern, replacement),
    text,
  );
}
