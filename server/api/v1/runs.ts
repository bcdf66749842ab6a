import * as z from "zod";
import { findRuns } from "../../../core/views/run_search.ts";
import { cancelRun, getRun } from "../../../core/engine/runs.ts";
import { Name } from "../../../core/base/validation.ts";
import { SHORT_ID_CHARS } from "../../../core/base/short_id.ts";
import { causeOf, MAX_CAUSE_DEPTH } from "../../../core/forms/step/cause.ts";
import { type Run, RUN_STATUSES } from "../../../core/store/runs.ts";
import type { Store } from "../../../core/store/store.ts";
import { type Call, pageLimit, route } from "../../http/route.ts";
import { jsonArray, jsonStream } from "../../http/streams.ts";
import { InProject } from "../../wire/fields.ts";
import { attemptToWire, runToWire, timerToWire, waitToWire } from "../../wire/run.ts";

const ATTEMPTS_READ_AT_ONCE = 16;

const Cursor = z.string().regex(/^\d{1,15}\.[\w-]+$/, "is not one that a page gave").transform(
  (text) => {
    const [updatedMs, id = ""] = text.split(".");
    return { updatedMs: Number(updatedMs), id };
  },
);

export const RunQuery = z.object({
  ...InProject,
  status: z.enum(RUN_STATUSES).optional(),
  definition_id: z.string().optional(),
  q: z.string().max(200).describe("Words that a run's ids, workflow, input or error must hold")
    .optional(),
  short_id: z.string().length(
    SHORT_ID_CHARS,
    `must be the last ${SHORT_ID_CHARS} characters of an id`,
  )
    .optional(),
  limit: pageLimit(50, 500),
  cursor: Cursor.optional(),
});

export const v1RunRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs",
    summary: "List runs, most recently updated first",
    scope: "read",
    query: RunQuery,
    reply: (replies) => replies.RunPage,
    async handle(call) {
      const { runs, page } = await pageOfRuns(call);
      const whole = runs.values().map((run) => runToWire(call.daemon.runtime.engine.store, run));
      return jsonStream(jsonArray(whole, `{"page":${JSON.stringify(page)},"runs":`, "}"));
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run",
    summary: "Read a run with its attempts, timers and waits",
    scope: "read",
    reply: (replies) => replies.RunDetail,
    handle(call) {
      const { store } = call.daemon.runtime.engine;
      const run = runOf(call);
      const head = JSON.stringify({
        run: runToWire(store, run),
        timers: store.timers.ofRun.all({ runId: run.id }).map(timerToWire),
        waits: store.waits.ofRun.all({ runId: run.id }).map(waitToWire),
      });
      return jsonStream(
        jsonArray(attemptsOf(store, run.id), `${head.slice(0, -1)},"attempts":`, "}"),
      );
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/cause",
    summary: "Trace a step's input back through the steps that it came from",
    scope: "read",
    query: z.object({ step: Name, max_depth: pageLimit(MAX_CAUSE_DEPTH, MAX_CAUSE_DEPTH) }),
    reply: (replies) => replies.StepCause,
    handle: (call) =>
      causeOf(call.daemon.runtime.engine.store, runOf(call), call.query.step, call.query.max_depth),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/cancel",
    summary: "Cancel a run and its descendants",
    scope: "execute",
    reply: (replies) => replies.Run,
    async handle(call) {
      const { engine, runner } = call.daemon.runtime;
      const { id } = runOf(call);
      const ended = await engine.command((tx) => {
        cancelRun(tx, id);
        return new Set(tx.recorded.map(({ runId }) => runId));
      });
      await Promise.all([...ended].map((runId) => runner.stepsEnded(runId)));
      return runToWire(engine.store, getRun(engine.store, id));
    },
  }),
];

/** The run that the path names, if the caller reaches its project. */
export function runOf({ daemon, caller, params }: Call<":run">): Run {
  const run = getRun(daemon.runtime.engine.store, params.run);
  caller.project(run.project);
  return run;
}

export async function pageOfRuns(
  { daemon, caller, query, request }: Call<string, unknown, z.infer<typeof RunQuery>>,
) {
  const { status, definition_id: definitionId, limit, cursor: after } = query;
  const project = caller.project(query.project);
  const found = await findRuns(daemon.runtime.engine.store, {
    project,
    status,
    definitionId,
    after,
    text: query.q,
    shortId: query.short_id,
    limit: limit + 1,
  }, request.signal);
  const last = found.length > limit ? found[limit - 1] : undefined;
  const page = {
    has_more: last !== undefined,
    next_cursor: last && `${last.updatedMs}.${last.id}`,
  };
  return { project, runs: found.slice(0, limit), page };
}

function* attemptsOf(store: Store, runId: string): Generator<unknown> {
  for (let afterId = 0;;) {
    const page = store.attempts.pageOfRun.all({ runId, afterId, limit: ATTEMPTS_READ_AT_ONCE });
    for (const attempt of page) yield attemptToWire(store, attempt);
    if (page.length < ATTEMPTS_READ_AT_ONCE) return;
    afterId = page.at(-1)!.id;
  }
}
