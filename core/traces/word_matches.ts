// The traces that hold one word of a search, or a longer word that begins with it.
//
// SQLite answers `word*` by reading every match first, which would stall the daemon in a large
// store. So the terms that begin with the word are listed here, and asked for a few at a time.

import { endsUnspaced, inPairs } from "../store/traces/span_text.ts";
import { MAX_TERM_CHARS, termsOf, TRACE_LOOKUP_ROWS } from "../store/traces/words.ts";
import type { TraceDatabase } from "./trace_database.ts";

/** A shorter prefix would match too many words, so it is searched for as a whole word. */
const MIN_PREFIX_CHARS = 3;
const PHRASES_PER_LOOKUP = 16;
/** Above every trace's row id. */
export const LAST_TRACE = 2 ** 31;

export interface SearchContext {
  db: TraceDatabase;
  pace(): Promise<void>;
}

/** A trace matches if it holds any of them. */
type Phrases = string[];

export class WordMatches {
  readonly #context: SearchContext;
  /** For `seek`: the matches that were read and not passed yet, rising. */
  readonly #cursors: { phrases: Phrases; ahead: number[]; hasMore: boolean }[] = [];
  /** For `has`: the matches read so far, and the trace from which each lookup has yet to read on. */
  readonly #known = new Set<number>();
  readonly #unread = new Map<Phrases, number>();

  static async of(context: SearchContext, word: string): Promise<WordMatches> {
    return new WordMatches(context, await phrasesOf(context, word));
  }

  private constructor(context: SearchContext, all: Phrases) {
    this.#context = context;
    for (let at = 0; at < all.length; at += PHRASES_PER_LOOKUP) {
      const phrases = all.slice(at, at + PHRASES_PER_LOOKUP);
      this.#cursors.push({ phrases, ahead: [], hasMore: true });
      this.#unread.set(phrases, LAST_TRACE);
    }
  }

  /** The highest match that is not above `trace`, which must not rise from one call to the next. */
  async seek(trace: number): Promise<number | undefined> {
    let highest = 0;
    await this.#context.pace();
    for (const cursor of this.#cursors) {
      while ((cursor.ahead.at(-1) ?? 0) > trace) cursor.ahead.pop();
      if (cursor.ahead.length === 0 && cursor.hasMore) {
        Object.assign(cursor, await this.#readFrom(trace, cursor.phrases));
      }
      highest = Math.max(highest, cursor.ahead.at(-1) ?? 0);
    }
    return highest || undefined;
  }

  /** Each lookup also reads on through its matches, so that rare terms soon need no more of them. */
  async has(trace: number): Promise<boolean> {
    await this.#context.pace();
    for (const [phrases, from] of this.#unread) {
      if (this.#known.has(trace)) break;
      if (trace > from) continue;
      const { ahead, hasMore } = await this.#readFrom(from, phrases);
      for (const match of ahead) this.#known.add(match);
      if (hasMore) this.#unread.set(phrases, ahead[0]! - 1);
      else this.#unread.delete(phrases);
      if (!hasMore || trace >= ahead[0]!) continue;
      if (await this.#context.db.read(({ words }) => words.inTrace.get({ phrases, trace }))) {
        return true;
      }
    }
    return this.#known.has(trace);
  }

  async #readFrom(trace: number, phrases: Phrases) {
    const { db, pace } = this.#context;
    await pace();
    const { traces, rows } = await db.read(({ words }) => words.tracesFrom.one({ phrases, trace }));
    return { ahead: traces.sort((a, b) => a - b), hasMore: rows === TRACE_LOOKUP_ROWS };
  }
}

/** A word such as "order-17" is several terms to the index, which must then come in a row. */
async function phrasesOf({ db, pace }: SearchContext, word: string): Promise<string[]> {
  const terms = termsOf(inPairs(word));
  // With the u flag, the cut falls between characters.
  const last = terms.pop()?.match(new RegExp(`^.{0,${MAX_TERM_CHARS}}`, "u"))?.[0];
  if (last === undefined) return [];
  const isUnspaced = endsUnspaced(last);
  // The last pair already holds the last character.
  if (isUnspaced && terms.at(-1)?.slice(1).endsWith(last)) return [terms.join(" ")];
  if (!isUnspaced && last.length < MIN_PREFIX_CHARS) return [[...terms, last].join(" ")];
  const phrases: string[] = [];
  for (let from = last;; await pace()) {
    const term = await db.read(({ words }) => words.termFrom.get({ from })?.term);
    if (!term?.startsWith(last)) return phrases;
    phrases.push([...terms, term].join(" "));
    // The least text after this term. Asking for "greater than" would read all of its matches.
    from = `${term}\x01`;
  }
}
