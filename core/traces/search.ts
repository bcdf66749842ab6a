// A page of the traces that hold every one of some words, in any of their spans.
//
// The index gives matches from the last trace to arrive backwards. That is quick for a page of
// the newest traces, and for rare words. Otherwise the words are common, so it is quicker
// to walk the list in its own order and ask the index about each trace.

import { badField } from "../base/validation.ts";
import type { ListedTrace, PageRequest } from "../store/traces/trace_page.ts";
import { LAST_TRACE, type SearchContext, WordMatches } from "./word_matches.ts";

const MAX_WORDS = 16;
const MAX_MATCHES_SORTED = 2000;
const TRACES_READ_AT_ONCE = 64;

export async function searchTraces(
  context: SearchContext,
  text: string,
  request: PageRequest,
): Promise<ListedTrace[]> {
  const typed = [...new Set(text.split(/[\s\p{Cc}]+/u))].filter((word) =>
    /[\p{L}\p{N}]/u.test(word)
  );
  if (typed.length > MAX_WORDS) throw badField(["q"], `must have at most ${MAX_WORDS} words`);
  if (typed.length === 0) return [];
  const words: WordMatches[] = [];
  for (const word of typed) words.push(await WordMatches.of(context, word));
  return await sortMatches(context, words, request) ?? await walkList(context, words, request);
}

/** Returns undefined when there are too many matches to sort. */
async function sortMatches({ db }: SearchContext, words: WordMatches[], request: PageRequest) {
  const { project, limit, sort, order } = request;
  const sign = order === "asc" ? 1 : -1;
  let best: ListedTrace[] = [];
  let seen = 0;
  for await (const ids of matches(words, limit)) {
    const found = await db.read((store) => store.tracePage({ ...request, ids }));
    best = [...best, ...found].sort((a, b) => sign * (a.key - b.key || a.id - b.id)).slice(
      0,
      limit,
    );
    const last = best[limit - 1];
    if (last && sort === "start_time" && order === "desc") {
      const { horizonUs } = await db.read(({ traces }) => traces.horizon.one({ project, ids }));
      if (horizonUs !== undefined && horizonUs <= last.key) return best;
    }
    if ((seen += ids.length) > MAX_MATCHES_SORTED) return undefined;
  }
  return best;
}

/** Row ids, downwards, `count` at a time. Each word skips ahead to where the others have come. */
async function* matches(words: WordMatches[], count: number): AsyncGenerator<number[]> {
  let ids: number[] = [];
  let trace = LAST_TRACE;
  for (let turn = 0, agreeing = 0;; turn++) {
    const next = await words[turn % words.length]!.seek(trace);
    if (next === undefined) return yield ids;
    agreeing = next === trace ? agreeing + 1 : 1;
    trace = next;
    if (agreeing < words.length) continue;
    agreeing = 0;
    if (ids.push(trace--) < count) continue;
    yield ids;
    ids = [];
  }
}

async function walkList({ db }: SearchContext, words: WordMatches[], request: PageRequest) {
  const found: ListedTrace[] = [];
  let { after } = request;
  do {
    const page = await db.read((store) =>
      store.tracePage({ ...request, after, limit: TRACES_READ_AT_ONCE })
    );
    for (const trace of page) {
      if (await holdsAll(trace, words) && found.push(trace) === request.limit) return found;
    }
    after = page.at(-1);
  } while (after);
  return found;
}

async function holdsAll({ id }: ListedTrace, words: WordMatches[]): Promise<boolean> {
  for (const word of words) if (!await word.has(id)) return false;
  return true;
}
