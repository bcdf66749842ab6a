import { BoundedCache } from "../bounded_cache.ts";
import { sha256 } from "../hash.ts";
import { isJsonObject, type Json, type JsonObject, textOf } from "../json.ts";
import { KiB } from "../limits.ts";
import type { Correlation } from "../store/traces/spans.ts";
import { withoutSecrets } from "./secret_patterns.ts";

const MAX_STRING_BYTES = 128 * KiB;
/** Searched past the cut, so that the cut cannot hide a secret by halving it. */
const LOOK_PAST_CHARS = 16 * KiB;
const CUT_NOTE = "…[truncated]";
const MASK = "[redacted]";

const JSON_MEMBER = /("([^"\\]{1,64})"\s{0,8}:\s{0,8})"((?:[^"\\]|\\.)*)"/g;

const [MASKED, PARTIAL, HASHED] = [1, 2, 4];

const MASKED_NAMES = ("api_key apikey api-key secret password passwd access_token refresh_token " +
  "id_token auth_token session_token bearer authorization private_key credential signature")
  .split(" ");
const PARTIAL_NAMES = ["email", "phone", "ssn", "credit_card", "card_number", "iban"];
const HASHED_NAMES = ["user_id", "userid"];

/** What the trace store may keep of a value. Whatever needs no change is given back itself. */
export interface Redactor {
  value<Value extends Json | undefined>(value: Value): Value;
  text(text: string): string;
  userId(plain: string): string;
  correlation(correlation: Correlation): Correlation;
}

export const NO_REDACTION: Redactor = {
  value: (value) => value,
  text: (text) => text,
  userId: (plain) => plain,
  correlation: (correlation) => correlation,
};

export function createRedactor(hashKey: string, moreMaskedNames: string[] = []): Redactor {
  const names: [rule: number, parts: string[]][] = [
    [MASKED, [...MASKED_NAMES, ...moreMaskedNames.map((name) => name.toLowerCase())]],
    [PARTIAL, PARTIAL_NAMES],
    [HASHED, HASHED_NAMES],
  ];
  const keys = new BoundedCache<{ rules: number; shown: string }>(64 * KiB);
  const readKey = (key: string) =>
    keys.get(key, (weigh) => {
      weigh(key.length + 16);
      const lower = key.toLowerCase();
      const found = names.filter(([, parts]) => parts.some((part) => lower.includes(part)));
      return { rules: found.reduce((rules, [rule]) => rules | rule, 0), shown: text(key) };
    });

  // A hash stays as it is, so that a daemon that is forwarded to keeps one id for one user.
  const hashOf = (plain: string) =>
    /^sha256:[0-9a-f]{24}$/.test(plain) ? plain : `sha256:${sha256(hashKey + plain).slice(0, 24)}`;
  // A trace's spans come together, and name the same user.
  let last = { plain: "", hash: hashOf("") };
  const userId = (plain: string) =>
    (last = last.plain === plain ? last : { plain, hash: hashOf(plain) }).hash;

  function walk(value: Json | undefined, rules: number): Json | undefined {
    if (value === null || value === undefined) return value;
    if (Array.isArray(value)) return value.map((item) => walk(item, rules) ?? null);
    if (isJsonObject(value)) return walkObject(value, rules);
    if (rules === 0) return typeof value === "string" ? withinJson(text(value)) : value;
    if (rules === HASHED) return userId(textOf(value));
    return rules === PARTIAL ? partOf(textOf(value)) : MASK;
  }

  /** Many libraries send a value as JSON text, which may be cut short and so not parse. */
  function withinJson(whole: string): string {
    if (!/^\s*[{[]/.test(whole)) return whole;
    return whole.replace(JSON_MEMBER, (member, head: string, key: string, value: string) => {
      const { rules } = readKey(key);
      return rules === 0 ? member : head + JSON.stringify(walk(value, rules));
    });
  }

  function walkObject(object: JsonObject, rules: number): JsonObject {
    const entries = Object.entries(object);
    let isChanged = false;
    for (const entry of entries) {
      const [key, member] = entry;
      const read = readKey(key);
      entry[0] = read.shown;
      entry[1] = walk(member, rules | read.rules);
      isChanged ||= entry[0] !== key || entry[1] !== member;
    }
    return isChanged ? Object.fromEntries(entries) : object;
  }

  return {
    value: (value) => walk(value, 0) as typeof value,
    text,
    userId,
    correlation(correlation) {
      const shown = { ...correlation };
      for (const name in shown) {
        const id = shown[name];
        if (id !== undefined && name !== "project") {
          shown[name] = name === "user_id" ? userId(id) : text(id);
        }
      }
      return shown;
    },
  };
}

function text(whole: string): string {
  if (whole.length <= MAX_STRING_BYTES + LOOK_PAST_CHARS) return cut(withoutSecrets(whole));
  const searched = withoutSecrets(whole.slice(0, MAX_STRING_BYTES + LOOK_PAST_CHARS));
  return cut(searched.slice(0, -LOOK_PAST_CHARS) + CUT_NOTE);
}

/** At most 128 KiB of UTF-8, the note included. */
export function cut(whole: string): string {
  if (whole.length * 3 <= MAX_STRING_BYTES) return whole;
  const encoder = new TextEncoder();
  const room = new Uint8Array(MAX_STRING_BYTES);
  if (encoder.encodeInto(whole, room).read === whole.length) return whole;
  const { read } = encoder.encodeInto(whole, room.subarray(encoder.encode(CUT_NOTE).length));
  return whole.slice(0, read) + CUT_NOTE;
}

function partOf(whole: string): string {
  if ([...whole.slice(0, 14)].length <= 6) return MASK;
  const first = [...whole.slice(0, 4)].slice(0, 2);
  const last = [...whole.slice(-4)].slice(-2);
  return [...first, "…", ...last].join("");
}
