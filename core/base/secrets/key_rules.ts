// Which keys hold secrets or personal data, judged by their names.

import { BoundedCache } from "../bounded_cache.ts";
import { KiB } from "../limits.ts";

/** A key's rules are a set of these bits. */
export const MASKED = 1;
export const PARTIAL = 2;
export const HASHED = 4;
/** Under `tokens`, a number is a count and text is a secret. */
export const MASKED_UNLESS_COUNT = 8;

/** `api_key` also stands for `apiKey`, `api-key` and `api.key`. */
const anyOf = (names: string) => new RegExp(names.replaceAll("_", "[-_. ]?"), "i");

const SECRET = anyOf(
  "api_key|access_key|private_key|secret|password|passwd|passphrase|bearer|authorization|" +
    "credential|signature|cookie|(access|refresh|id|auth|session)_token(?!s|_count)|^auth$",
);
const PERSONAL = anyOf("email|phone|ssn|credit_card|card_number|iban");
const USER_ID = anyOf("user_id");
const TOKEN = anyOf(String.raw`token(_(value|string|key|\d{1,3}))?$`);
const TOKENS = /tokens$/i;
const TOKEN_COUNT = anyOf(
  "(input|output|prompt|completion|total|max|cached?|reasoning|first|per)_tokens?$",
);

export class KeyRules {
  readonly #more: RegExp[];
  readonly #anyName: RegExp;
  readonly #cache = new BoundedCache<number>(64 * KiB);

  /** A key that holds one of `moreMaskedNames` is masked too. */
  constructor(moreMaskedNames: string[]) {
    this.#more = moreMaskedNames.map((name) => new RegExp(RegExp.escape(name), "i"));
    const names = [SECRET, PERSONAL, USER_ID, /token|auth/, ...this.#more];
    this.#anyName = new RegExp(names.map(({ source }) => source).join("|"), "i");
  }

  of(key: string): number {
    return this.#cache.get(key, (weigh) => {
      weigh(key.length + 16);
      const isCount = TOKEN_COUNT.test(key);
      const isMasked = [SECRET, ...this.#more].some((name) => name.test(key)) ||
        (TOKEN.test(key) && !isCount);
      return (isMasked ? MASKED : 0) | (PERSONAL.test(key) ? PARTIAL : 0) |
        (USER_ID.test(key) ? HASHED : 0) | (TOKENS.test(key) && !isCount ? MASKED_UNLESS_COUNT : 0);
    });
  }

  /** False for most texts, which then need no closer reading. */
  mayApplyIn(text: string): boolean {
    return this.#anyName.test(text);
  }
}
