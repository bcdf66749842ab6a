import type { Actor } from "../../core/base/actor.ts";
import type * as z from "zod";
import { type Retry, retryRun } from "../../core/commands/retry.ts";
import { readRun } from "../../core/views/runs.ts";
import { readStateRun } from "../../core/views/state_run.ts";
import { limitsOf } from "../../protocol/requests/fields.ts";
import { bypassOf, RetryBody } from "../../protocol/requests/runs.ts";
import { route } from "../http/route.ts";

const SUMMARY =
  "Go on with a run that failed or was cancelled, or with agents that are paused or wait out a usage limit";

export const retryRoutes = [
  route({
    method: "POST",
    path: "/runs/:id/retry",
    summary: SUMMARY,
    scope: "execute",
    body: RetryBody,
    reply: (replies) => replies.Retried,
    async handle({ core, caller, params: { id }, body }) {
      const changed = await retryRun(core, id, retryOf(body, caller.actor));
      const { status } = await readStateRun(core, id);
      return { run_id: id, status, changed_states: changed };
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/runs/:run/retry",
    summary: SUMMARY,
    scope: "execute",
    body: RetryBody,
    reply: (replies) => replies.RetriedRun,
    async handle({ core, caller, params: { run: id }, body }) {
      const changed = await retryRun(core, id, retryOf(body, caller.actor));
      return { ...await readRun(core, id), changed_states: changed };
    },
  }),
];

function retryOf(body: z.infer<typeof RetryBody>, by: Actor): Retry {
  const limits = limitsOf({ ...body, max_cost_usd: body.max_cost_usd ?? body.budget });
  return { by, limits, isForced: body.force, isFresh: body.fresh, bypass: bypassOf(body) };
}
