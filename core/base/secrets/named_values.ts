// Finds the values that a text gives to names: `"key": …` in JSON, and `key=…`, `key: …` or
// `--key …` anywhere. No parser would do, since such JSON follows a prefix, sits escaped inside
// other JSON, is cut short, or is really Python's or JavaScript's way of printing an object.
//
// Each character is read a bounded number of times: the search goes on after each value's end.

import { type KeyRules, MASKED } from "./key_rules.ts";

/** What to show in place of a value that is under some rules. */
export type Hide = (value: string, rules: number, mayBeProse?: boolean) => string;

/** In JSON that is quoted inside other JSON, a quote has backslashes before it. */
const QUOTE = String.raw`\\{0,7}["']`;

const NAME = new RegExp(
  [
    String.raw`["'](?<quoted>[^"'\\\n]{1,64})${QUOTE}\s{0,8}(?::|=>)\s{0,64}`,
    String.raw`(?<![\w.-])(?<bare>[\w.-]{1,128})(?:${QUOTE})?` +
    String.raw`(?:(?<equals>=)(?![=>])|(?: ?= ?|:)(?=${QUOTE})|:[ \t]{1,8})`,
    String.raw`(?<![\w-])--(?<flag>[\w-]{1,64}) (?!-)`,
  ].join("|"),
  "g",
);

const OPENING = new RegExp(QUOTE, "y");
const LITERAL = /[^\s"'\\,:[\]{}]+/y;
const IS_NAME = /\s{0,8}(?::|=>)/y;
const WORD = /[^\s"'\\&;]+/y;
const REST_OF_LINE = /[^\r\n"\\]+/y;
/** The headers whose value is several words. */
const LONG_HEADER = /(authorization|cookie)$/i;
const EMPTY = /^(null|None|nil|undefined)\W*$/;

interface Replacement {
  shown: string;
  end: number;
}

export function hideNamedValues(text: string, keys: KeyRules, hide: Hide): string {
  if (!keys.mayApplyIn(text)) return text;
  let shown = "";
  let copiedUntil = 0;
  for (let from = 0, found; (found = matchAt(NAME, text, from));) {
    const { quoted, bare, flag, equals } = found.groups!;
    const at = from = found.index + found[0].length;
    const name = quoted ?? bare ?? flag!;
    // Outside JSON only secrets are hidden, so that an address in prose stays.
    const rules = quoted ? keys.of(name) : keys.of(name) & MASKED;
    if (rules === 0 || text.startsWith("[redacted", at)) continue;
    const isData = quoted !== undefined || /["'\\[{]/.test(text[at] ?? "");
    const value = isData
      ? hideData(text, at, { rules, keys, hide, quote: /\\*["']/.exec(found[0].slice(1))?.[0] })
      : hideWords(text, at, LONG_HEADER.test(name) ? REST_OF_LINE : WORD, !equals, hide);
    if (!value) continue;
    shown += text.slice(copiedUntil, at) + value.shown;
    from = copiedUntil = value.end;
  }
  return shown + text.slice(copiedUntil);
}

function hideWords(
  text: string,
  at: number,
  extent: RegExp,
  mayBeProse: boolean,
  hide: Hide,
): Replacement | undefined {
  const value = matchAt(extent, text, at)?.[0].replace(/[,.)]$/, "");
  if (!value || EMPTY.test(value)) return undefined;
  return { shown: hide(value, MASKED, mayBeProse), end: at + value.length };
}

/** A string, a literal, or a list or object with every value in it. Its shape and keys stay. */
function hideData(
  text: string,
  start: number,
  { rules, keys, hide, quote = '"' }: { rules: number; keys: KeyRules; hide: Hide; quote?: string },
): Replacement {
  const outerRules: number[] = [];
  let valueRules = rules;
  let shown = "";
  let at = start;
  do {
    const token = stringAt(text, at) ?? literalAt(text, at);
    const end = token?.end ?? at + (/^\\[nrt]/.test(text.slice(at, at + 2)) ? 2 : 1);
    let piece = text.slice(at, end);
    if (!token) {
      if (piece === "{" || piece === "[") outerRules.push(valueRules);
      if (piece === "}" || piece === "]") outerRules.pop();
      if (piece === ",") valueRules = outerRules.at(-1) ?? rules;
    } else if (outerRules.length > 0 && matchAt(IS_NAME, text, end)) {
      valueRules = outerRules.at(-1)! | keys.of(token.value);
    } else if (token.quote || !EMPTY.test(token.value)) {
      const hidden = hide(token.value, valueRules);
      const around = token.quote ?? quote;
      if (hidden !== token.value) piece = around + hidden.replace(/["'\\]/g, "…") + around;
    }
    shown += piece;
    at = end;
  } while (outerRules.length > 0 && at < text.length);
  return { shown, end: at };
}

interface Token {
  value: string;
  end: number;
  quote?: string;
}

/** One that is never closed ends with its line. */
function stringAt(text: string, at: number): Token | undefined {
  const quote = matchAt(OPENING, text, at)?.[0];
  if (!quote) return undefined;
  const from = at + quote.length;
  let end = from;
  for (let backslashes = 0; end < text.length && text[end] !== "\n"; end++) {
    // Each level of quoting doubles the backslashes, and adds one before a quote.
    if (text[end] === quote.at(-1) && backslashes % (2 * quote.length) === quote.length - 1) {
      const value = text.slice(from, end + 1 - quote.length);
      return { value: unescaped(value, quote), end: end + 1, quote };
    }
    backslashes = text[end] === "\\" ? backslashes + 1 : 0;
  }
  return { value: text.slice(from, end), end, quote };
}

function unescaped(value: string, quote: string): string {
  try {
    for (let level = 1; level <= quote.length && value.includes("\\"); level *= 2) {
      value = JSON.parse(`"${value}"`);
    }
  } catch {
    // It is not JSON's escaping, so it stands as written.
  }
  return value;
}

function literalAt(text: string, at: number): Token | undefined {
  const value = matchAt(LITERAL, text, at)?.[0];
  return value === undefined ? undefined : { value, end: at + value.length };
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
