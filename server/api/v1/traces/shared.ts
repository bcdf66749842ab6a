import * as z from "zod";
import type { ListMark } from "../../../../core/store/traces/trace_page.ts";
import type { IngestParts } from "../../../../core/traces/ingest.ts";
import type { Daemon } from "../../../daemon.ts";

export const Amount = z.coerce.number("must be a number").optional();

export const Cursor = z.string().transform((text): ListMark => {
  const [, key, id] = /^([\d.e+-]{1,30})_(\d{1,15})$/.exec(text) ?? [];
  return { key: Number(key), id: Number(id) };
}).refine(({ key }) => Number.isFinite(key), "is not one that a page gave");

/** `rows` were read one past `limit`, to learn whether more follow. */
export function pageOf<Item>(rows: (ListMark & { body: Item })[], limit: number) {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit).map(({ body }) => body),
    page: {
      has_more: last !== undefined,
      next_cursor: last && `${last.key}_${last.id}`.replace("+", ""),
    },
  };
}

export function partsOf({ tracing, prices, runtime }: Daemon): IngestParts {
  return { pipeline: tracing.pipeline, prices, random: runtime.engine.random };
}
