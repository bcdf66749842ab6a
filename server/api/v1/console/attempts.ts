import { basename } from "node:path";
import * as z from "zod";
import { rfc3339 } from "../../../../core/base/clock.ts";
import { listAttempts } from "../../../../core/views/attempts.ts";
import { listGroups } from "../../../../core/views/groups.ts";
import { RaylineError } from "../../../../core/base/errors.ts";
import { statIfThere } from "../../../../core/base/files.ts";
import { debugFileOf } from "../../../../core/base/pool.ts";
import { loadSettings } from "../../../../core/forms/state/settings.ts";
import type { Attempt } from "../../../../core/store/attempts.ts";
import type { Store } from "../../../../core/store/store.ts";
import type { ListedAttempt } from "../../../../core/store/timeline.ts";
import { fileResponse } from "../../../http/file_response.ts";
import { type Call, pageLimit, route } from "../../../http/route.ts";
import { attemptToWire } from "../../../wire/run.ts";
import { runOf } from "../runs.ts";
import { RangeQuery, readRange } from "./overview.ts";

export const attemptRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts",
    summary: "Page through a run's attempts in either direction, without their payloads",
    scope: "read",
    query: z.object({
      ...RangeQuery,
      failed: z.stringbool().describe("Leaves out those that were only cut off").optional(),
      prefix: z.string().optional(),
      q: z.string().max(200).describe("Words of a step's key or of its name").optional(),
      step: z.string().describe("A step's key, in place of a search").optional(),
      agent: z.string().describe("The step that this agent is at, in place of a search").optional(),
      ids: z.string().regex(/^\d{1,15}(,\d{1,15})*$/, "must be ids with commas between").optional(),
    }),
    reply: (replies) => replies.AttemptPage,
    async handle(call) {
      const { store } = call.daemon.runtime.engine;
      const { query } = call;
      const list = await listAttempts(store, runOf(call), {
        ids: query.ids?.split(",").map(Number),
        stepKey: query.step,
        agentId: query.agent,
        isErrorsOnly: query.failed,
        prefix: query.prefix,
        search: query.q,
      });
      const { rows, hasMore } = await readRange(query, list);
      const attempts = rows.map((attempt) => toWire(store, attempt));
      return { attempts, has_more: hasMore, total: list.total };
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/groups",
    summary:
      "List a run's agents or fan-outs with their status, counts and cost, failed ones first",
    scope: "read",
    query: z.object({ q: z.string().max(200).optional(), limit: pageLimit(200, 1000) }),
    reply: (replies) => replies.GroupPage,
    handle(call) {
      const { q: search, limit } = call.query;
      return listGroups(call.daemon.runtime.engine.store, runOf(call), { search, limit });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts/:id",
    summary: "Read an attempt, with the tail of its output while it runs or if it was cut off",
    scope: "read",
    reply: (replies) => replies.AttemptDetail,
    handle(call) {
      const { engine, liveOutput } = call.daemon.runtime;
      const attempt = attemptOf(call);
      const live = liveOutput.tailOf(attempt.id);
      const hasOutputFile = outputFileOf(engine.store, attempt) !== undefined;
      return {
        ...toWire(engine.store, attempt),
        live_output: live?.text,
        live_output_end: live?.endChars,
        last_output: attempt.lastOutput,
        has_output_file: hasOutputFile,
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/attempts/:id/output",
    summary: "Download all that a script or an agent CLI printed",
    scope: "read",
    reply: "text/plain",
    async handle(call) {
      const path = outputFileOf(call.daemon.runtime.engine.store, attemptOf(call));
      if (!path) {
        throw new RaylineError({ code: "not_found", message: "No output is kept of this attempt" });
      }
      return await fileResponse(call.request, await Deno.open(path), {
        name: basename(path),
        contentType: "text/plain; charset=utf-8",
      });
    },
  }),
];

function attemptOf(call: Call<":run/:id">): Attempt {
  const { id: runId } = runOf(call);
  const attempt = call.daemon.runtime.engine.store.attempts.byId.get({
    id: Number(call.params.id) || 0,
  });
  if (attempt?.runId === runId) return attempt;
  throw new RaylineError({
    code: "not_found",
    message: `Run "${runId}" has no attempt ${call.params.id}`,
  });
}

function outputFileOf(store: Store, attempt: Attempt): string | undefined {
  const debugDir = attempt.executor === "local" && loadSettings(store, attempt.runId).debugDir;
  const path = debugDir && debugFileOf(debugDir, attempt);
  return path && statIfThere(path) ? path : undefined;
}

function toWire(store: Store, attempt: ListedAttempt) {
  const { id, openedMs, leasedMs, firstSeq, lastSeq } = attempt;
  return {
    id,
    ...attemptToWire(store, attempt),
    called_workflow: attempt.calledWorkflow,
    opened_at: rfc3339(openedMs),
    leased_at: rfc3339(leasedMs),
    first_seq: firstSeq,
    last_seq: lastSeq,
  };
}
