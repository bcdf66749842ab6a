// How views hand over long lists: by cursor, by range, or as a stream.

import type { Page } from "../../protocol/fields.ts";
import type { Range } from "../store/timeline.ts";

/** A reply with one list that may not fit in memory, so its items are read as they are sent. */
export type Streamed<Reply extends Record<Field, unknown[]>, Field extends string> =
  & Omit<Reply, Field>
  & Record<Field, AsyncIterable<Reply[Field][number]>>;

export async function* streamOf<Row, Item>(
  rows: Row[],
  read: (row: Row) => Item,
): AsyncGenerator<Item> {
  for (const row of rows) yield read(row);
}

/** `found` has one row more than `limit` if there is another page. */
export function pageOf<Row>(
  found: Row[],
  limit: number,
  cursorOf: (last: Row) => string,
): { rows: Row[]; page: Page } {
  const last = found.length > limit ? found[limit - 1] : undefined;
  const page = { has_more: last !== undefined, next_cursor: last && cursorOf(last) };
  return { rows: found.slice(0, limit), page };
}

/** Asks for the range's first rows, or for its last if it has `latest`, or only `before`. */
export type RangeQuery = Partial<Range> & { limit: number; latest?: boolean };

/** `read` starts from the end that it is given. The result is always in ascending order. */
export async function readRange<Row>(
  { after, before, latest, limit }: RangeQuery,
  read: (range: Range, from: "first" | "last") => Row[] | Promise<Row[]>,
): Promise<{ rows: Row[]; hasMore: boolean }> {
  const isBackwards = latest ?? (after === undefined && before !== undefined);
  const range = { after: after ?? -1, before: before ?? Number.MAX_SAFE_INTEGER, limit: limit + 1 };
  const found = await read(range, isBackwards ? "last" : "first");
  const rows = found.slice(0, limit);
  return { rows: isBackwards ? rows.reverse() : rows, hasMore: found.length > limit };
}
