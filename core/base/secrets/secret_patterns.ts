// Secrets that have a known format. Every pattern is linear in any text: it starts at a fixed
// prefix, and either cannot fail after its long run or cannot start again inside that run.

import { Buffer } from "node:buffer";

export const MASK = "[redacted]";

/** Not inside a word, though an escaped line break in quoted JSON does not count as one. */
const startsWord = (wordChars: string) => String.raw`(?:(?<![${wordChars}])|(?<=\\[nrt]))`;
const key = (pattern: RegExp) => new RegExp(`${startsWord("A-Za-z0-9")}(?:${pattern.source})`, "g");
const pemLine = (word: string) => `-----${word} [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----`;

// These secrets are recognised only by the text around them.
const BEARER = key(
  // A short word in lower case is prose, as in "bearer instruments".
  /(?:[Bb]earer|BEARER)[ \t]{1,8}(?![a-z]{1,15}\.?(?![\w.~+/=-]))([\w.~+/=-]{6,}|\[redacted\])/,
);
const BASIC = key(/(?:[Bb]asic|BASIC)[ \t]{1,8}([A-Za-z0-9+/]{4,}={0,2})/);
const URL_PASSWORD = /(:\/\/[^\s:/?#"]*:)([^\s/?#"]+)@/g;
const URL_KEY = /(?<=[?&](?:key|sig)=)[\w%.~+/=-]{16,}/g;

const PRIVATE_KEY = new RegExp(`${pemLine("BEGIN")}[^]*?(?:${pemLine("END")}|$)`, "g");

const KEY_FORMATS: [pattern: RegExp, what: string][] = [
  [new RegExp(String.raw`${startsWord("\\w-")}eyJ[\w-]{4,}\.[\w-]{2,}\.[\w-]*`, "g"), "jwt"],
  [key(/sk-[\w-]{20,}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}/), "api key"],
  [key(/[sr]k_(?:live|test)_\w{6,}|whsec_[\w+/=]{16,}/), "stripe key"],
  [key(/(?:AKIA|ASIA)[A-Z0-9]{16}/), "aws key"],
  [key(/gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}/), "github token"],
  [key(/glpat-[\w-]{20,}/), "gitlab token"],
  [key(/(?:xox[abeoprs]|xapp)-[\w-]{10,}|hooks\.slack\.com\/services\/[\w/]{20,}/), "slack token"],
  [key(/AIza[\w-]{35,}|ya29\.[\w-]{20,}/), "google key"],
];

const ANY_PREFIX = new RegExp(
  "-----BEGIN|earer|EARER|asic|ASIC|eyJ|://|key=|sig=|sk-|k_|hf_|npm_|whsec_|A[KS]IA|gh[pousr]_|" +
    "github_|glpat-|xox|xapp|hooks.slack|AIza|ya29",
);

/** `learn` is told of the secrets that would not be recognised if they stood alone. */
export function withoutSecrets(text: string, learn: (secret: string) => void = () => {}): string {
  if (!ANY_PREFIX.test(text)) return text;
  const hide = (what: string, secret: string) => {
    learn(secret);
    return `[redacted ${what}]`;
  };
  const rest = text.replace(PRIVATE_KEY, "[redacted private key]")
    .replace(BEARER, (_, token) => hide("bearer token", token))
    .replace(BASIC, (whole, encoded) => {
      const password = basicPasswordOf(encoded);
      return password === undefined ? whole : hide("basic credentials", password);
    })
    .replace(URL_PASSWORD, (_, head, password) => `${head}${hide("password", password)}@`);
  return KEY_FORMATS.reduce(
    (rest, [pattern, what]) => rest.replace(pattern, `[redacted ${what}]`),
    rest,
  )
    .replace(URL_KEY, (secret) => hide("api key", secret));
}

/** Returns undefined for a word of prose, as in "Basic training". */
function basicPasswordOf(encoded: string): string | undefined {
  const decoded = Buffer.from(encoded, "base64");
  if (decoded.toString("base64").replace(/=+$/, "") !== encoded.replace(/=+$/, "")) return;
  return /^[^:\p{C}\uFFFD]*:([^\p{C}\uFFFD]*)$/u.exec(decoded.toString())?.[1];
}
