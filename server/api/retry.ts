import * as z from "zod";
import { RaylineError } from "../../core/base/errors.ts";
import { optional } from "../../core/base/validation.ts";
import { getRun, renewRun, reopenRun } from "../../core/engine/runs.ts";
import { hasAgent } from "../../core/forms/state/agent.ts";
import { leaveConversations } from "../../core/forms/state/conversations/fresh.ts";
import { pinScope } from "../../core/forms/state/pins.ts";
import { reloadScopes } from "../../core/forms/state/resume.ts";
import { usageLimitSleepers } from "../../core/forms/state/usage_limits.ts";
import type { Run } from "../../core/store/runs.ts";
import type { Store } from "../../core/store/store.ts";
import { getStateRun, statusOf } from "../../core/views/state_run.ts";
import { runToWire } from "../../core/views/wire.ts";
import { CeilingFields, ceilingsOf } from "../../protocol/requests/fields.ts";
import { type Daemon, route } from "../http/route.ts";

const Retry = CeilingFields.extend({
  force: optional(z.boolean()),
  fresh: optional(z.boolean()),
  /** Raymond's name for `max_cost_usd`. */
  budget: optional(z.number().positive()),
});

const SUMMARY =
  "Go on with a run that failed or was cancelled, or with agents that are paused or wait out a usage limit";

export const retryRoutes = [
  route({
    method: "POST",
    path: "/runs/:id/retry",
    summary: SUMMARY,
    scope: "execute",
    body: Retry,
    reply: (replies) => replies.Retried,
    async handle({ daemon, params: { id }, body }) {
      const { store } = daemon.runtime.engine;
      const changed = await retry(daemon, getStateRun(store, id), body);
      return { run_id: id, status: statusOf(store, getRun(store, id)), changed_states: changed };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/retry",
    summary: SUMMARY,
    scope: "execute",
    body: Retry,
    reply: (replies) => replies.RetriedRun,
    async handle(call) {
      const { store } = call.daemon.runtime.engine;
      const run = getRun(store, call.params.run);
      const changed = await retry(call.daemon, run, call.body);
      return { ...runToWire(store, getRun(store, run.id)), changed_states: changed };
    },
  }),
];

/** Gives the states that differ from what the run had pinned. */
async function retry(
  { runtime, shutdown }: Daemon,
  run: Run,
  body: z.infer<typeof Retry>,
): Promise<string[]> {
  const { engine, runner, pool } = runtime;
  shutdown.refuseNewWork();
  const stateRuns = unfinishedStateRuns(engine.store, run);
  checkRetryable(engine.store, run, stateRuns);
  // A step that is still dying must not meet its own second attempt.
  await Promise.all(
    stateRuns.filter(({ status }) => status !== "running").map(({ id }) => runner.stepsEnded(id)),
  );
  const pins = await Promise.all(
    stateRuns.map(async ({ id }) => ({ id, ...await reloadScopes(engine.store, id, pool) })),
  );
  const ceilings = ceilingsOf({ ...body, max_cost_usd: body.max_cost_usd ?? body.budget });
  await engine.command((tx) => {
    const now = getRun(tx.store, run.id);
    checkRetryable(tx.store, now, stateRuns);
    for (const { id, scopes } of pins) for (const scope of scopes) pinScope(tx.store, id, scope);
    const reopened = now.status === "running"
      ? stateRuns.filter((one) => isStalled(tx.store, one))
      : [now];
    if (body.fresh) {
      const stopped = now.status === "running" ? reopened : stateRuns;
      for (const { id } of stopped) leaveConversations(tx.store, id);
    }
    if (!reopened.some(({ id }) => id === now.id)) renewRun(tx, now, ceilings);
    for (const { id } of reopened) {
      reopenRun(tx, id, { ceilings, unknownOutcome: body.force ? "repeat" : "refuse" });
    }
  });
  return pins.flatMap(({ changed }) => changed);
}

/** Those that the tree stands at. A child that failed and was passed over stays as it is. */
function unfinishedStateRuns(store: Store, run: Run | undefined): Run[] {
  if (!run || run.status === "succeeded") return [];
  if (run.form === "state") return [run];
  return unfinishedStateRuns(
    store,
    store.runs.childOfStep.get({ runId: run.id, stepKey: run.cursor?.stepKey ?? "" }),
  );
}

/** Whether an agent is paused, or sleeps on a usage limit that may have been lifted. */
function isStalled(store: Store, { id }: Run): boolean {
  return hasAgent(store, id, "paused") || usageLimitSleepers(store, id).length > 0;
}

function checkRetryable(store: Store, { id, rootId, status }: Run, stateRuns: Run[]): void {
  if (rootId !== id) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${id}" is a step of another`,
      hint: `Retry its root, ${rootId}`,
    });
  }
  if (status === "running" && !stateRuns.some((run) => isStalled(store, run))) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${id}" is still going, and nothing in it is paused`,
    });
  }
}
