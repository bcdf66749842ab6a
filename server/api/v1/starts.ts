import * as z from "zod";
import { KiB } from "../../../core/base/limits.ts";
import { Name, optional, OptionalName, parseOrRefuse } from "../../../core/base/validation.ts";
import { startRun } from "../../../core/commands/start.ts";
import { Version } from "../../../core/commands/workflows.ts";
import type { Core } from "../../../core/core.ts";
import { readRun, waitForAnyToEnd } from "../../../core/views/runs.ts";
import { refusalOfItem } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";
import { frame } from "../../http/streams.ts";
import { CeilingFields, ceilingsOf, Correlation, InProject, Payload, WaitMs } from "../fields.ts";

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
  budget: refusedField("max_cost_usd"),
  limits: refusedField("max_cost_usd, max_steps or run_timeout_ms, beside definition_id"),
});

/** Other unknown fields are ignored, but ignoring this one would leave a run with no limit. */
function refusedField(rightName: string) {
  const problem = `is not a field of a start. Use ${rightName}`;
  return z.unknown().refine((value) => value === null, problem).optional()
    .meta({ type: "null", description: `Refused. Use ${rightName}` });
}

/** A started run, with its index in the batch. */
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
      const { core, request: { signal }, body: { wait_ms: waitMs } } = call;
      const { run, isRepeat } = await start(call, call.body);
      if (waitMs) await waitForAnyToEnd(core, [run], { waitMs, signal });
      return { ...await readRun(core, run.id), already_started: isRepeat || undefined };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/batch",
    summary: "Start several runs, and answer for each as it ends or when wait_ms is over",
    scope: "execute",
    // Each is checked on its own, so that a bad one does not fail the others.
    body: z.object({ runs: z.array(z.unknown()).max(MAX_STARTS), wait_ms: optional(WaitMs) }),
    reply: "text/event-stream",
    async handle(call) {
      const { core, daemon, body: { runs, wait_ms: waitMs = 0 } } = call;
      const untilMs = core.clock.nowMs() + waitMs;
      const outcomes = await Promise.allSettled(
        runs.map(async (sent) => (await start(call, parseOrRefuse(Start, sent))).run),
      );
      const source = (closing: AbortSignal) => replyFrames(core, outcomes, untilMs, closing);
      return daemon.streams.open(source, { hearsNotices: false });
    },
  }),
];

function start({ core, caller }: Call, body: z.infer<typeof Start>): ReturnType<typeof startRun> {
  return startRun(core, {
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
