import * as z from "zod";
import { rfc3339 } from "../../../../core/base/clock.ts";
import { childWaits } from "../../../../core/views/child_waits.ts";
import { failedSteps } from "../../../../core/views/failure.ts";
import { searchJournal } from "../../../../core/views/journal.ts";
import { pastSleeps } from "../../../../core/views/past_sleeps.ts";
import { type Agent, conversationOf, stepKeyOf } from "../../../../core/forms/state/agent.ts";
import type { Wait } from "../../../../core/store/waits.ts";
import { pageLimit, route, WholeNumber } from "../../../http/route.ts";
import { jsonArray, jsonStream } from "../../../http/streams.ts";
import { entryToWire, runToWire, timerToWire, waitToWire } from "../../../wire/run.ts";
import { countsToWire, summaryToWire } from "../../../wire/summary.ts";
import { pageOfRuns, runOf, RunQuery } from "../runs.ts";

const MAX_LISTED = 200;

/** A page is the last rows of its range if `latest`, or if it has only `before`. It always rises. */
export const RangeQuery = {
  after: WholeNumber.optional(),
  before: WholeNumber.optional(),
  latest: z.stringbool().optional(),
  limit: pageLimit(200, 1000),
};

export async function readRange<Row>(
  { after, before, latest, limit }: {
    after?: number;
    before?: number;
    latest?: boolean;
    limit: number;
  },
  read: Record<
    "first" | "last",
    (range: { after: number; before: number; limit: number }) => Row[] | Promise<Row[]>
  >,
): Promise<{ rows: Row[]; hasMore: boolean }> {
  const isBackwards = latest ?? (after === undefined && before !== undefined);
  const found = await read[isBackwards ? "last" : "first"]({
    after: after ?? -1,
    before: before ?? Number.MAX_SAFE_INTEGER,
    limit: limit + 1,
  });
  const rows = found.slice(0, limit);
  return { rows: isBackwards ? rows.reverse() : rows, hasMore: found.length > limit };
}

export const overviewRoutes = [
  route({
    method: "GET",
    path: "/v1/api/run-summaries",
    summary: "List runs without their payloads, each with its present, and count them by status",
    scope: "read",
    query: RunQuery,
    reply: (replies) => replies.SummaryPage,
    async handle(call) {
      const { daemon, query } = call;
      const { runs, page, project } = await pageOfRuns(call);
      const counts = countsToWire(daemon.runtime.engine.store, project, query.definition_id);
      return { runs: runs.map((run) => summaryToWire(daemon, run)), page, counts };
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/overview",
    summary: "Read a run with its present, and the first of its timers, waits, agents and children",
    scope: "read",
    reply: (replies) => replies.Overview,
    handle(call) {
      const { daemon } = call;
      const { store } = daemon.runtime.engine;
      const run = runOf(call);
      const ofRun = { runId: run.id };
      const agents = run.form === "state"
        ? store.console.someAgents.all({ ...ofRun, limit: MAX_LISTED }).map(({ body }) =>
          body as Agent
        )
        : undefined;
      return {
        run: { ...runToWire(store, run), ...summaryToWire(daemon, run) },
        timers: store.timers.ofRun.all(ofRun).slice(0, MAX_LISTED).map(timerToWire),
        waits: store.waits.ofRun.all(ofRun).slice(0, MAX_LISTED).map(openWaitToWire),
        child_waits: childWaits(store, run).slice(0, MAX_LISTED).map(({ child, wait }) => ({
          ...openWaitToWire(wait),
          workflow_id: child.definitionId,
        })),
        agents: agents?.map((agent) => {
          const { id, status, place, error } = agent;
          return {
            id,
            status,
            state: place.state,
            step_key: stepKeyOf(agent),
            error,
            session_id: conversationOf(agent)?.id,
          };
        }),
        children: store.console.children.all({ ...ofRun, limit: MAX_LISTED }).map((child) =>
          summaryToWire(daemon, child)
        ),
        past_sleeps: pastSleeps(store, run).slice(-MAX_LISTED).map(({ stepKey, fromMs, toMs }) => ({
          step_key: stepKey,
          started_at: rfc3339(fromMs),
          ended_at: rfc3339(toMs),
        })),
        failed_steps: failedSteps(store, run),
        last_seq: store.journal.last.one(ofRun).seq,
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/journal",
    summary: "Page through a run's journal in either direction, by agent, kind or text",
    scope: "read",
    query: z.object({
      ...RangeQuery,
      agent: z.string().optional(),
      q: z.string().max(200).optional(),
      kinds: z.string().optional(),
      preview_bytes: WholeNumber.min(1).describe("A larger payload is sent as {preview}")
        .optional(),
    }),
    reply: (replies) => replies.RunEventPage,
    async handle(call) {
      const { store } = call.daemon.runtime.engine;
      const { agent: agentId, q: text, kinds, preview_bytes: maxBytes } = call.query;
      const filter = { runId: runOf(call).id, agentId, text, kinds: kinds?.split(","), maxBytes };
      const { rows, hasMore } = await readRange(call.query, {
        first: (range) => searchJournal(store, filter, range, "first"),
        last: (range) => searchJournal(store, filter, range, "last"),
      });
      return jsonStream(
        jsonArray(
          rows.map((entry) => entryToWire(filter.runId, entry)),
          `{"has_more":${hasMore},"events":`,
          "}",
        ),
      );
    },
  }),
];

function openWaitToWire(wait: Wait) {
  return { ...waitToWire(wait), created_at: rfc3339(wait.createdMs) };
}
