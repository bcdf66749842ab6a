import * as z from "zod";
import { getRun } from "../../../../core/engine/runs.ts";
import { askOf, pendingAsk, settledAsk } from "../../../../core/engine/asks/asks.ts";
import { STATE_PROJECT } from "../../../../core/forms/state/launch.ts";
import type { Wait } from "../../../../core/store/waits.ts";
import type { Daemon } from "../../../daemon.ts";
import { pageLimit, route } from "../../../http/route.ts";
import { jsonArray, jsonStream } from "../../../http/streams.ts";
import { askToWire, settledAskToWire } from "../../raymond/wire/ask.ts";
import { InProject } from "../../../wire/fields.ts";
import { runOf } from "../runs.ts";

export const inboxRoutes = [
  route({
    method: "GET",
    path: "/v1/api/asks",
    summary: "List the open asks of all runs, nearest deadline first",
    scope: "read",
    query: z.object({
      ...InProject,
      limit: pageLimit(50, 200),
      cursor: z.string().regex(/^\d{1,16}\.\d{1,15}$/, "is not one that a page gave").default(
        "0.0",
      ),
    }),
    reply: (replies) => replies.AskPage,
    handle({ daemon, caller, query: { project, limit, cursor } }) {
      if (caller.project(project) !== STATE_PROJECT) {
        return { asks: [], total: 0, page: { has_more: false } };
      }
      const { console } = daemon.runtime.engine.store;
      const [deadlineMs = 0, id = 0] = cursor.split(".").map(Number);
      const found = console.asksByDeadline.all({ deadlineMs, id, limit: limit + 1 });
      const last = found.length > limit ? found[limit - 1] : undefined;
      const page = {
        has_more: last !== undefined,
        next_cursor: last && `${last.expiresMs ?? Number.MAX_SAFE_INTEGER}.${last.id}`,
      };
      const head = `{"total":${console.askCount.one().count},"page":${
        JSON.stringify(page)
      },"asks":`;
      return jsonStream(
        jsonArray(found.slice(0, limit).map((wait) => toWire(daemon, wait)), head, "}"),
      );
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks/:ask",
    summary: "Read an open ask",
    scope: "read",
    reply: (replies) => replies.InboxAsk,
    handle(call) {
      const { store, clock } = call.daemon.runtime.engine;
      return toWire(call.daemon, pendingAsk(store, runOf(call).id, call.params.ask, clock.nowMs()));
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/asks/:ask/outcome",
    summary: "Read the answer that an ask got, or that it timed out",
    scope: "read",
    reply: (replies) => replies.Resolved,
    handle(call) {
      const { store } = call.daemon.runtime.engine;
      return settledAskToWire(settledAsk(store, runOf(call).id, call.params.ask));
    },
  }),
];

function toWire({ runtime, uploadCaps }: Daemon, wait: Wait) {
  return {
    ...askToWire(askOf(runtime.engine.store, wait), uploadCaps),
    workflow_id: getRun(runtime.engine.store, wait.runId).definitionId,
  };
}
