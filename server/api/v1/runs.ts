import * as z from "zod";
import { RaylineError } from "../../../core/base/errors.ts";
import { KiB } from "../../../core/base/limits.ts";
import { parseOrRefuse } from "../../../core/base/validation.ts";
import { forkRun } from "../../../core/commands/fork.ts";
import { moveRun } from "../../../core/commands/move.ts";
import { cancel, deleteRun } from "../../../core/commands/runs.ts";
import { startRun } from "../../../core/commands/start.ts";
import type { Core } from "../../../core/core.ts";
import { readOverview } from "../../../core/views/overview.ts";
import {
  readFork,
  readRun,
  readRunDetail,
  readRunPage,
  readStepCause,
  readSummaryPage,
  type RunSearch,
  waitForAnyToEnd,
} from "../../../core/views/runs.ts";
import { limitsOf } from "../../../protocol/requests/fields.ts";
import {
  CancelBody,
  CauseQuery,
  ForkBody,
  HeldStartBody,
  MoveBody,
  RunQuery,
  StartBatchBody,
  StartBody,
} from "../../../protocol/requests/runs.ts";
import { refusalOfItem } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";
import { frame, streamObject } from "../../http/streams.ts";

const CHUNK_CHARS = 256 * KiB;

/** A started run, with its index in the batch. */
type Started = { index: number; id: string };

export const v1RunRoutes = [
  route({
    method: "POST",
    path: "/v1/api/runs",
    summary: "Start a workflow of any form; with wait_ms, wait that long for it to end",
    scope: "start",
    body: HeldStartBody,
    reply: (replies) => replies.StartedRun,
    async handle(call) {
      const { core, signal, body: { wait_ms: waitMs } } = call;
      const { run, isRepeat } = await start(call, call.body);
      if (waitMs) await waitForAnyToEnd(core, [run], { waitMs, signal });
      return { ...await readRun(core, run.id), already_started: isRepeat || undefined };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/batch",
    summary: "Start several runs, and answer for each as it ends or when wait_ms is over",
    scope: "start",
    // Each is checked on its own, so that a bad one does not fail the others.
    body: StartBatchBody,
    reply: "text/event-stream",
    async handle(call) {
      const { core, daemon, body: { runs, wait_ms: waitMs = 0 } } = call;
      const untilMs = core.clock.nowMs() + waitMs;
      const outcomes = await Promise.allSettled(
        runs.map(async (sent) => (await start(call, parseOrRefuse(StartBody, sent))).run),
      );
      const source = (closing: AbortSignal) => replyFrames(core, outcomes, untilMs, closing);
      return daemon.streams.open(call.caller, source, { hearsNotices: false });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/runs",
    summary: "List runs, most recently updated first",
    scope: "read",
    query: RunQuery,
    reply: (replies) => replies.RunPage,
    handle: async (call) => streamObject(await readRunPage(call.core, searchOf(call)), "runs"),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run",
    summary: "Read a run with its attempts, timers and waits",
    scope: "read",
    reply: (replies) => replies.RunDetail,
    handle: async ({ core, params }) =>
      streamObject(await readRunDetail(core, params.run), "attempts"),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/cause",
    summary: "Trace a step's input back through the steps that it came from",
    scope: "read",
    query: CauseQuery,
    reply: (replies) => replies.StepCause,
    handle: ({ core, params, query }) =>
      readStepCause(core, params.run, query.step, query.max_depth),
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/cancel",
    summary: "Cancel a run and its descendants",
    scope: "execute",
    body: CancelBody,
    reply: (replies) => replies.Run,
    async handle({ core, caller, params, body }) {
      await cancel(core, params.run, { by: caller.actor, isForced: body.force });
      return readRun(core, params.run);
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/api/runs/:run",
    summary: "Delete an ended run of any form, with its children, files and trace",
    scope: "admin",
    status: 204,
    async handle({ core, params }) {
      await deleteRun(core, params.run);
      return new Response(null, { status: 204 });
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/fork",
    summary: "Start a new run at one of this run's steps, with all that came before it",
    scope: "execute",
    body: ForkBody,
    reply: (replies) => replies.ForkedRun,
    async handle({ core, caller, params, body }) {
      const id = await forkRun(core, params.run, {
        by: caller.actor,
        at: body.at,
        input: body.input,
        title: body.title,
        isFresh: body.fresh,
        isForced: body.force,
        limits: limitsOf(body),
        idempotencyKey: body.idempotency_key,
      });
      return readFork(core, id);
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/move",
    summary: "Put a live run on its workflow as it is now",
    scope: "execute",
    body: MoveBody,
    reply: (replies) => replies.Moved,
    handle: ({ core, caller, params, body }) =>
      moveRun(core, params.run, {
        by: caller.actor,
        version: body.version,
        isDryRun: body.dry_run,
      }),
  }),
  route({
    method: "GET",
    path: "/v1/api/run-summaries",
    summary:
      "List runs without their payloads, each with what it is doing, and count them by status",
    scope: "read",
    query: RunQuery,
    reply: (replies) => replies.SummaryPage,
    handle: (call) => readSummaryPage(call.core, searchOf(call)),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/overview",
    summary:
      "Read a run with what it is doing, and the first of its timers, waits, agents and children",
    scope: "read",
    reply: (replies) => replies.Overview,
    handle: ({ core, params }) => readOverview(core, params.run),
  }),
];

function searchOf(
  { caller, query, signal }: Call<string, unknown, z.infer<typeof RunQuery>>,
): RunSearch {
  return {
    project: caller.project(query.project),
    status: query.status,
    definitionId: query.definition_id,
    after: query.cursor,
    text: query.q,
    shortId: query.short_id,
    limit: query.limit,
    signal,
  };
}

async function start(
  { core, caller }: Call,
  body: z.infer<typeof StartBody>,
): ReturnType<typeof startRun> {
  const started = await startRun(core, {
    by: caller.actor,
    project: caller.project(body.project),
    definitionId: body.definition_id,
    version: body.version,
    title: body.title,
    input: body.input,
    idempotencyKey: body.idempotency_key,
    correlation: body.correlation,
    limits: limitsOf(body),
    processes: { model: body.model, worktree: body.worktree },
  });
  // The reply holds the run's input and output, and an idempotency key is often easy to guess.
  const { startedBy = caller.identity.name } = started.run;
  const mayOnlyStart = !caller.scopes.some((scope) => ["read", "execute", "admin"].includes(scope));
  if (startedBy === caller.identity.name || !mayOnlyStart) return started;
  throw new RaylineError({
    code: "conflict",
    message: "Somebody else has started a run with this idempotency key",
    hint: "Nothing was started. To be given that run, use a key with the read scope",
  });
}

/** One frame for each start, whose id is its index in the batch. */
async function* replyFrames(
  core: Core,
  outcomes: PromiseSettledResult<{ id: string }>[],
  untilMs: number,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const pending = new Set<Started>();
  for (const [index, outcome] of outcomes.entries()) {
    if (outcome.status === "fulfilled") pending.add({ index, id: outcome.value.id });
    else yield frame(refusalOfItem(core, outcome.reason), index);
  }
  while (pending.size > 0) {
    const waitMs = untilMs - core.clock.nowMs();
    let chunk = "";
    for (
      const started of await waitForAnyToEnd(core, [...pending], { waitMs, signal }) ?? pending
    ) {
      pending.delete(started);
      chunk += frame(await replyFor(core, started.id), started.index);
      if (chunk.length < CHUNK_CHARS) continue;
      yield chunk;
      chunk = "";
    }
    if (chunk) yield chunk;
  }
}

function replyFor(core: Core, id: string): Promise<unknown> {
  return readRun(core, id).then(
    (body) => ({ status: 200, body }),
    (error) => refusalOfItem(core, error),
  );
}
