import * as z from "zod";
import { getRun, runNotFound } from "../../../core/engine/runs.ts";
import { Name, optional, OptionalName, parseOrRefuse } from "../../../core/base/validation.ts";
import { KiB } from "../../../core/base/limits.ts";
import { Version } from "../../../core/forms/step/language/body.ts";
import type { Run } from "../../../core/store/runs.ts";
import type { Daemon } from "../../daemon.ts";
import { longPoll, type Poll } from "../../http/long_poll.ts";
import { refusalOf, refusalOfItem } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";
import { startRun } from "../../../core/commands/start.ts";
import { frame } from "../../http/streams.ts";
import { CeilingFields, ceilingsOf } from "../../wire/ceilings.ts";
import { Correlation, InProject, Payload, WaitMs } from "../../wire/fields.ts";
import { runToWire } from "../../wire/run.ts";

const MAX_STARTS = 100;
const CHUNK_CHARS = 256 * KiB;

const Start = z.object({
  ...InProject,
  definition_id: Name,
  version: optional(Version),
  input: Payload,
  correlation: optional(Correlation),
  idempotency_key: OptionalName,
  model: OptionalName.describe("For the prompts of a state workflow"),
  ...CeilingFields.shape,
  budget: misnamed("max_cost_usd"),
  limits: misnamed("max_cost_usd, max_steps or run_timeout_ms, beside definition_id"),
});

/** Other unknown fields are ignored, but ignoring this one would leave a run with no ceiling. */
function misnamed(rightName: string) {
  const problem = `is not a field of a start. Use ${rightName}`;
  return z.unknown().refine((value) => value === null, problem).optional()
    .meta({ type: "null", description: `Refused. Use ${rightName}` });
}

/** One of a batch, by its place there. */
type Started = { index: number; id: string };

export const startRoutes = [
  route({
    method: "POST",
    path: "/v1/api/runs",
    summary: "Start a workflow of either form; with wait_ms, wait that long for it to end",
    scope: "execute",
    body: Start.extend({ wait_ms: optional(WaitMs) }),
    reply: (replies) => replies.StartedRun,
    async handle(call) {
      const { daemon, request, body } = call;
      const { store } = daemon.runtime.engine;
      const { run, isRepeat } = await start(call, body);
      if (body.wait_ms) {
        await firstToEnd(daemon, [run], { waitMs: body.wait_ms, signal: request.signal });
      }
      const latest = body.wait_ms ? getRun(store, run.id) : run;
      return { ...runToWire(store, latest), already_started: isRepeat || undefined };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/batch",
    summary: "Start several runs, and answer for each as it ends or when wait_ms is over",
    scope: "execute",
    // Each is checked on its own, so that a bad one does not sink the others.
    body: z.object({ runs: z.array(z.unknown()).max(MAX_STARTS), wait_ms: optional(WaitMs) }),
    reply: "text/event-stream",
    async handle(call) {
      const { daemon, body: { runs, wait_ms: waitMs = 0 } } = call;
      const untilMs = daemon.runtime.engine.clock.nowMs() + waitMs;
      const outcomes = await Promise.allSettled(
        runs.map(async (sent) => (await start(call, parseOrRefuse(Start, sent))).run),
      );
      const source = (closing: AbortSignal) => answers(daemon, outcomes, untilMs, closing);
      return daemon.streams.open(source, { hearsNotices: false });
    },
  }),
];

function start({ daemon, caller }: Call, body: z.infer<typeof Start>): ReturnType<typeof startRun> {
  return startRun(daemon, {
    project: caller.project(body.project),
    definitionId: body.definition_id,
    version: body.version,
    input: body.input,
    idempotencyKey: body.idempotency_key,
    correlation: body.correlation,
    ceilings: ceilingsOf(body),
    model: body.model,
  });
}

/** Those of the runs that have ended, as soon as any has. */
function firstToEnd<Item extends { id: string }>(
  daemon: Daemon,
  runs: Item[],
  poll: Omit<Poll, "listen">,
): Promise<Item[] | undefined> {
  const { store, topics } = daemon.runtime.engine;
  const listen: Poll["listen"] = (wake) => {
    const stops = runs.map(({ id }) => topics.listen(`ended:${id}`, wake));
    return () => stops.forEach((stop) => stop());
  };
  return longPoll(daemon, { ...poll, listen }, () => {
    const ended = runs.filter((run) => store.runs.byId.get(run)?.status !== "running");
    return ended.length > 0 ? ended : undefined;
  });
}

/** One frame for each start, whose id is its place in the batch. */
async function* answers(
  daemon: Daemon,
  outcomes: PromiseSettledResult<Run>[],
  untilMs: number,
  signal: AbortSignal,
): AsyncGenerator<string> {
  const left = new Set<Started>();
  for (const [index, outcome] of outcomes.entries()) {
    if (outcome.status === "fulfilled") left.add({ index, id: outcome.value.id });
    else yield frame(refusalOfItem(daemon.runtime.engine, outcome.reason), index);
  }
  while (left.size > 0) {
    const waitMs = untilMs - daemon.runtime.engine.clock.nowMs();
    let chunk = "";
    for (const started of await firstToEnd(daemon, [...left], { waitMs, signal }) ?? left) {
      left.delete(started);
      chunk += frame(answerFor(daemon, started.id), started.index);
      if (chunk.length < CHUNK_CHARS) continue;
      yield chunk;
      chunk = "";
    }
    if (chunk) yield chunk;
  }
}

function answerFor({ runtime: { engine: { store } } }: Daemon, id: string): unknown {
  const run = store.runs.byId.get({ id });
  return run ? { status: 200, body: runToWire(store, run) } : refusalOf(runNotFound(id), "v1");
}
