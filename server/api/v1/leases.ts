import * as z from "zod";
import { rfc3339 } from "../../../core/base/clock.ts";
import { RaylineError } from "../../../core/base/errors.ts";
import { MAX_DURATION_MS } from "../../../core/base/limits.ts";
import { Usage } from "../../../core/base/prices/usage.ts";
import { optional } from "../../../core/base/validation.ts";
import type { Spend } from "../../../core/engine/attempts.ts";
import type { Tx } from "../../../core/engine/engine.ts";
import {
  attemptOfLease,
  chargeLate,
  completeLease,
  failLease,
  keepLateResult,
  renewLease,
} from "../../../core/engine/leases.ts";
import { getRun } from "../../../core/engine/runs.ts";
import type { LeasedAttempt } from "../../../core/store/leases.ts";
import type { Store } from "../../../core/store/store.ts";
import { PayloadObject } from "../../../protocol/fields.ts";
import type { Ack } from "../../../protocol/replies/leases.ts";
import { Payload } from "../../../protocol/requests/fields.ts";
import { type Call, route } from "../../http/route.ts";

const MAX_MESSAGE_CHARS = 16_384;

export const Completion = z.object({
  output: Payload,
  state: optional(PayloadObject),
  usage: optional(Usage),
});

export const Failure = z.object({
  error: z.object({
    class: z.enum(["retryable", "fatal", "invalid_input", "cancelled", "unservable"]),
    // It is copied into the journal, the results and the run's error.
    message: z.string().refine((text) => text.trim() !== "", "must not be blank")
      .transform((text) => text.slice(0, MAX_MESSAGE_CHARS)),
    details: Payload,
    retry_after_ms: optional(z.number().min(0).max(MAX_DURATION_MS).transform(Math.ceil)),
  }),
  usage: optional(Usage),
});

type Worker = Pick<Call, "daemon" | "caller">;
type Report = z.infer<typeof Completion> | z.infer<typeof Failure>;

export const leaseRoutes = [
  ...(["started", "heartbeat"] as const).map((name) =>
    route({
      method: "POST",
      path: `/v1/api/steps/:lease/${name}` as const,
      summary: name === "started"
        ? "Say that a leased step's body is about to run"
        : "Keep a lease",
      scope: "worker",
      reply: (replies) => replies.Renewal,
      handle: (call) =>
        call.daemon.runtime.engine.command((tx) => {
          const attempt = leased(call, tx, call.params.lease);
          const { expiresMs, reclaimed } = renewLease(tx, attempt, name === "started");
          const run = getRun(tx.store, attempt.runId);
          call.daemon.sightings.noteHeartbeat(attempt.leaseOwner ?? "", run, tx.nowMs);
          return { expires_at: rfc3339(expiresMs), reclaimed };
        }),
    })
  ),
  route({
    method: "POST",
    path: "/v1/api/steps/:lease/complete",
    summary: "End a leased step with its output",
    scope: "worker",
    body: Completion,
    reply: (replies) => replies.Ack,
    handle: async (call) => commitReport(call, await price(call, call.params.lease, call.body)),
  }),
  route({
    method: "POST",
    path: "/v1/api/steps/:lease/fail",
    summary: "End a leased step with an error",
    scope: "worker",
    body: Failure,
    reply: (replies) => replies.Ack,
    handle: async (call) => commitReport(call, await price(call, call.params.lease, call.body)),
  }),
];

/** A report with its price, which cannot be looked up inside a command. */
export interface Priced {
  leaseId: string;
  report: Report;
  spend?: Spend;
}

export async function price({ daemon }: Worker, leaseId: string, report: Report): Promise<Priced> {
  return { leaseId, report, spend: report.usage && await daemon.prices.spendOf(report.usage) };
}

/** Ends the lease's attempt, and gives the acknowledgement. */
export function takeReport(worker: Worker, tx: Tx, { leaseId, report, spend }: Priced): Ack {
  const attempt = leased(worker, tx, leaseId);
  const rowsBefore = tx.recorded.length;
  if ("error" in report) failLease(tx, attempt, report.error, spend);
  else completeLease(tx, attempt, { output: report.output, state: report.state, spend });
  tx.catchUp();
  const { status, rootId } = getRun(tx.store, attempt.runId);
  const failed = tx.recorded.slice(rowsBefore).find(({ kind }) => kind === "step_failed");
  return {
    run_status: status,
    next: hasWork(tx.store, rootId) ? "claim" : "idle",
    attempts_left: "error" in report ? failed?.payload.attempts_left as number : undefined,
  };
}

export async function commitReport(worker: Worker, priced: Priced): Promise<Ack> {
  const { engine } = worker.daemon.runtime;
  const { leaseId, report, spend } = priced;
  try {
    return await engine.command((tx) => takeReport(worker, tx, priced));
  } catch (error) {
    if (error instanceof RaylineError && error.code === "conflict") {
      await engine.command((tx) => {
        const attempt = leased(worker, tx, leaseId);
        if (spend) chargeLate(tx, attempt, spend);
        if (!("error" in report)) keepLateResult(tx, attempt, report);
      });
    }
    throw error;
  }
}

function leased({ caller }: Worker, { store }: Tx, leaseId: string): LeasedAttempt {
  const attempt = attemptOfLease(store, leaseId);
  caller.project(attempt.project);
  return attempt;
}

function hasWork(store: Store, rootId: string): boolean {
  if (getRun(store, rootId).status !== "running") return false;
  const offers = (runId: string) => store.leases.anyOfferOfRun.get({ runId }) !== undefined;
  return offers(rootId) ||
    store.runs.runningDescendants.all({ rootId }).some(({ id }) => offers(id));
}
