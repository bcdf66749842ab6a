import { KiB } from "../limits.ts";
import type { SpanRow } from "../store/traces/spans.ts";

/** Bounds how long erasing one span can keep the event loop. */
const MAX_INDEXED_CHARS = 128 * KiB;

// These texts must never change for a stored span: the index is told them again to remove it.
// JSON's escapes would otherwise join the word that follows.
const unescaped = (json: string) =>
  json.slice(0, MAX_INDEXED_CHARS).replace(/\\(?:u[0-9a-f]{4}|.)/g, " ");

/** What a search finds a span by: its name with its input, and its output. */
export function wordsOf({ head, inputText = "", outputText = "" }: SpanRow): string[] {
  return [unescaped(`${JSON.stringify(head.name)} ${inputText}`), unescaped(outputText)];
}
