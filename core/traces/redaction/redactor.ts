import { BoundedCache } from "../../base/bounded_cache.ts";
import { sha256 } from "../../base/ids.ts";
import { isJsonObject, type Json, type JsonObject, textOf } from "../../base/json.ts";
import { KiB } from "../../base/limits.ts";
import type { Correlation } from "../../store/traces/spans.ts";
import {
  HASHED,
  KeyRules,
  MASKED,
  MASKED_UNLESS_COUNT,
  PARTIAL,
} from "../../base/secrets/key_rules.ts";
import type { KnownSecrets } from "../../base/secrets/known_secrets.ts";
import { hideNamedValues } from "../../base/secrets/named_values.ts";
import { MASK, withoutSecrets } from "../../base/secrets/secret_patterns.ts";

const MAX_STRING_BYTES = 128 * KiB;
/** How far past the truncation point to search, so that a secret that spans it is still found. */
const LOOK_PAST_CHARS = 16 * KiB;
const CUT_NOTE = "…[truncated]";

const COUNT = /^[\d.,]{1,15} ?[kKM]?$/;

/**
 * What the trace store may keep of a value. Redacting a second time changes nothing more.
 * With `known`, those secrets are masked too, and it learns each value that is masked.
 */
export interface Redactor {
  value<Value extends Json | undefined>(value: Value, known?: KnownSecrets): Value;
  userId(plain: string): string;
  correlation(correlation: Correlation): Correlation;
}

export const NO_REDACTION: Redactor = {
  value: (value) => value,
  userId: (plain) => plain,
  correlation: (correlation) => correlation,
};

export function createRedactor(hashKey: string, moreMaskedNames: string[] = []): Redactor {
  const keys = new KeyRules(moreMaskedNames);
  const shownKeys = new BoundedCache<string>(64 * KiB);
  const showKey = (key: string) =>
    shownKeys.get(key, (weigh) => {
      weigh(key.length + 16);
      return text(key);
    });

  // A hash stays as it is, so that a daemon that is forwarded to keeps one id for one user.
  const hashOf = (plain: string) =>
    /^sha256:[0-9a-f]{24}$/.test(plain) ? plain : `sha256:${sha256(hashKey + plain).slice(0, 24)}`;
  // A trace's spans come together, and name the same user.
  let last = { plain: "", hash: hashOf("") };
  const userId = (plain: string) =>
    (last = last.plain === plain ? last : { plain, hash: hashOf(plain) }).hash;

  function walk(value: Json | undefined, rules: number, known?: KnownSecrets): Json | undefined {
    if (value === null || value === undefined) return value;
    if (Array.isArray(value)) return value.map((item) => walk(item, rules, known) ?? null);
    if (isJsonObject(value)) return walkObject(value, rules, known);
    if (rules === 0 && typeof value === "string") return text(value, known);
    if (rules === 0 && !known?.count) return value;
    const plain = textOf(value);
    if (rules === 0) return known?.mask(plain) === MASK ? MASK : value;
    const hidden = hide(plain, rules, known);
    return hidden === plain ? value : hidden;
  }

  function walkObject(object: JsonObject, rules: number, known?: KnownSecrets): JsonObject {
    // Lists of headers and variables hold `{name, value}` pairs.
    const name = object.name ?? object.key;
    const pairRules = typeof name === "string" && "value" in object ? keys.of(name) & MASKED : 0;
    const entries = Object.entries(object);
    let isChanged = false;
    for (const entry of entries) {
      const [key, member] = entry;
      const ownRules = keys.of(key) | (key === "value" ? pairRules : 0);
      entry[0] = ownRules === 0 && known?.mask(key) === MASK ? MASK : showKey(key);
      entry[1] = walk(member, rules | ownRules, known);
      isChanged ||= entry[0] !== key || entry[1] !== member;
    }
    return isChanged ? Object.fromEntries(entries) : object;
  }

  function hide(plain: string, rules: number, known?: KnownSecrets): string {
    if (rules === MASKED_UNLESS_COUNT && COUNT.test(plain)) return plain;
    if (rules === HASHED) return userId(plain);
    if (rules === PARTIAL) return partOf(plain);
    // A secret in a known format need not be learnt: its pattern finds it anywhere.
    if (known && plain.length <= MAX_STRING_BYTES) {
      known.learn(withoutSecrets(plain, (secret) => known.learn(secret)));
    }
    return MASK;
  }

  function text(whole: string, known?: KnownSecrets): string {
    const isLong = whole.length > MAX_STRING_BYTES + LOOK_PAST_CHARS;
    const searched = isLong ? whole.slice(0, MAX_STRING_BYTES + LOOK_PAST_CHARS) : whole;
    const shown = hideNamedValues(
      withoutSecrets(known?.mask(searched) ?? searched, (secret) => known?.learn(secret)),
      keys,
      // In "the token: expired", the word is hidden there but is no secret elsewhere.
      (value, rules, mayBeProse) =>
        hide(value, rules, mayBeProse && /^[\p{L} ]+$/u.test(value) ? undefined : known),
    );
    return cut(isLong ? shown.slice(0, -LOOK_PAST_CHARS) + CUT_NOTE : shown);
  }

  return {
    value: (value, known) => walk(value, 0, known) as typeof value,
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

/** At most 128 KiB of UTF-8, the note included. */
export function cut(whole: string): string {
  if (whole.length * 3 <= MAX_STRING_BYTES) return whole;
  const encoder = new TextEncoder();
  const buffer = new Uint8Array(MAX_STRING_BYTES);
  if (encoder.encodeInto(whole, buffer).read === whole.length) return whole;
  const { read } = encoder.encodeInto(whole, buffer.subarray(encoder.encode(CUT_NOTE).length));
  return whole.slice(0, read) + CUT_NOTE;
}

function partOf(whole: string): string {
  if (whole === MASK || /^.{2}\u2026.{2}$/u.test(whole)) return whole;
  if ([...whole.slice(0, 14)].length <= 6) return MASK;
  const first = [...whole.slice(0, 4)].slice(0, 2);
  const last = [...whole.slice(-4)].slice(-2);
  return [...first, "…", ...last].join("");
}
