// A page of the traces that hold every one of some words, in any of their spans.
//
// The index gives matches from the last trace to arrive backwards. For a page of the newest that
// soon suffices, and for rare words it soon ends. Otherwise the words are common, so it is quicker
// to walk the list in its own order and ask the index about each trace.

import { yieldToEventLoop } from "../event_loop.ts";
import type { ListedTrace, PageRequest } from "../store/traces/trace_page.ts";
import { badField } from "../validation.ts";
import type { StoreKeeper } from "./store_keeper.ts";

const MAX_WORDS = 16;
const MAX_MATCHES_SORTED = 2000;
const LOOKUPS_PER_SLICE = 64;
const LAST_TRACE = 2 ** 31;

export async function searchTraces(
  keeper: StoreKeeper,
  text: string,
  request: PageRequest,
): Promise<ListedTrace[]> {
  // A word such as "order-17" is several tokens to the index, which must then come in a row.
  const phrases = [...new Set(text.split(/[\s\p{Cc}]+/u))].filter((word) =>
    /[\p{L}\p{N}]/u.test(word)
  );
  if (phrases.length > MAX_WORDS) throw badField(["q"], `must have at most ${MAX_WORDS} words`);
  if (phrases.length === 0) return [];
  return await sortMatches(keeper, phrases, request) ?? await walkList(keeper, phrases, request);
}

/** Unset when there are too many matches to sort. */
async function sortMatches(keeper: StoreKeeper, phrases: string[], request: PageRequest) {
  const { project, limit, sort, order } = request;
  const sign = order === "asc" ? 1 : -1;
  let best: ListedTrace[] = [];
  let seen = 0;
  for await (const ids of matches(keeper, phrases, limit)) {
    const found = keeper.read((store) => store.tracePage({ ...request, ids }));
    best = [...best, ...found].sort((a, b) => sign * (a.key - b.key || a.id - b.id)).slice(
      0,
      limit,
    );
    const last = best[limit - 1];
    if (last && sort === "start_time" && order === "desc") {
      const { horizonUs } = keeper.read(({ traces }) => traces.horizon.one({ project, ids }));
      if (horizonUs !== undefined && horizonUs <= last.key) return best;
    }
    if ((seen += ids.length) > MAX_MATCHES_SORTED) return undefined;
  }
  return best;
}

/** Row ids, downwards, `count` at a time. Each word skips ahead to where the others have come. */
async function* matches(
  keeper: StoreKeeper,
  phrases: string[],
  count: number,
): AsyncGenerator<number[]> {
  const cursors = phrases.map((phrase) => ({ phrase, ahead: [] as number[] }));
  let ids: number[] = [];
  let trace = LAST_TRACE;
  for (let turn = 0, agreeing = 0, lookups = 0;; turn++) {
    const cursor = cursors[turn % cursors.length]!;
    while (cursor.ahead.length > 0 && cursor.ahead.at(-1)! > trace) cursor.ahead.pop();
    if (cursor.ahead.length === 0) {
      if (++lookups % LOOKUPS_PER_SLICE === 0) await yieldToEventLoop();
      const { traces } = keeper.read(({ words }) => words.tracesFrom.one({ ...cursor, trace }));
      cursor.ahead = traces.sort((a, b) => a - b);
    }
    const next = cursor.ahead.at(-1);
    if (next === undefined) return yield ids;
    agreeing = next === trace ? agreeing + 1 : 1;
    trace = next;
    if (agreeing < cursors.length) continue;
    agreeing = 0;
    if (ids.push(trace--) < count) continue;
    yield ids;
    ids = [];
  }
}

async function walkList(keeper: StoreKeeper, phrases: string[], request: PageRequest) {
  const found: ListedTrace[] = [];
  let { after } = request;
  do {
    await yieldToEventLoop();
    after = keeper.read(({ tracePage, words }) => {
      const page = tracePage({ ...request, after, limit: LOOKUPS_PER_SLICE });
      const holdsAll = ({ id: trace }: ListedTrace) =>
        phrases.every((phrase) => words.inTrace.get({ phrase, trace }));
      found.push(...page.filter(holdsAll));
      return page.at(-1);
    });
  } while (after && found.length < request.limit);
  return found.slice(0, request.limit);
}
