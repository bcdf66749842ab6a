import * as z from "zod";
import { rfc3339 } from "../../../core/clock.ts";
import type { Tx } from "../../../core/engine/engine.ts";
import {
  attemptOfLease,
  chargeLate,
  completeLease,
  failLease,
  renewLease,
} from "../../../core/engine/leases.ts";
import { RaylineError } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import { MAX_DURATION_MS } from "../../../core/limits.ts";
import type { Attempt } from "../../../core/store/attempts.ts";
import type { Store } from "../../../core/store/store.ts";
import { Usage } from "../../../core/traces/usage.ts";
import { type Call, optional, route } from "../../route.ts";
import { Payload, PayloadObject } from "../../wire/fields.ts";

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
      reply: "Renewal",
      handle: (call) =>
        call.daemon.runtime.engine.command((tx) => {
          const { expiresMs, reclaimed } = renewLease(
            tx,
            leased(call, tx, call.params.lease),
            name === "started",
          );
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
    reply: "Ack",
    handle: async (call) => (await prepareReport(call, call.params.lease, call.body))(),
  }),
  route({
    method: "POST",
    path: "/v1/api/steps/:lease/fail",
    summary: "End a leased step with an error",
    scope: "worker",
    body: Failure,
    reply: "Ack",
    handle: async (call) => (await prepareReport(call, call.params.lease, call.body))(),
  }),
];

/** Prices the report, and gives the function that commits it. */
export async function prepareReport(
  worker: Worker,
  leaseId: string,
  report: Report,
): Promise<() => Promise<JsonObject>> {
  const { runtime: { engine }, prices } = worker.daemon;
  const spend = report.usage && await prices.spendOf(report.usage);
  return () =>
    engine.command((tx) => {
      const attempt = leased(worker, tx, leaseId);
      if ("error" in report) failLease(tx, attempt, report.error, spend);
      else completeLease(tx, attempt, { ...report, spend });
      tx.catchUp();
      const { status, rootId } = tx.store.runs.statusOf.one({ id: attempt.runId });
      const failed = "error" in report
        ? tx.recorded.find(({ kind }) => kind === "step_failed")
        : undefined;
      return {
        run_status: status,
        next: hasWork(tx.store, rootId) ? "claim" : "idle",
        attempts_left: failed?.payload.attempts_left,
      };
    }).catch(async (error: unknown) => {
      const isConflict = error instanceof RaylineError && error.code === "conflict";
      if (spend && isConflict) {
        await engine.command((tx) => chargeLate(tx, leased(worker, tx, leaseId), spend));
      }
      throw error;
    });
}

function leased({ caller }: Worker, { store }: Tx, leaseId: string): Attempt {
  const attempt = attemptOfLease(store, leaseId);
  caller.project(attempt.project);
  return attempt;
}

function hasWork(store: Store, rootId: string): boolean {
  const offers = (runId: string) => store.leases.offersOfRun.get({ runId, limit: 1 }) !== undefined;
  return offers(rootId) ||
    store.runs.runningDescendants.all({ rootId }).some(({ id }) => offers(id));
}
