// The calls that a function makes: how a worker writes them, and what each begins in the engine.
//
// A worker sends a call again if the reply was lost, so one that has been taken changes nothing.

import { z } from "zod";
import { Payload } from "../../../protocol/requests/fields.ts";
import { Completion, Failure } from "../../../protocol/requests/leases.ts";
import { parseInstant } from "../../base/duration.ts";
import { explain, RaylineError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { MAX_DURATION_MS, MAX_RESULTS_BYTES } from "../../base/limits.ts";
import type { Prices } from "../../base/prices/prices.ts";
import { refusalOfName } from "../../engine/limits/places.ts";
import { LimitName } from "../../base/shared_limits.ts";
import { Label, Name, parseOrRefuse } from "../../base/validation.ts";
import { resultsExcess } from "../../engine/admission.ts";
import { askQuestion } from "../../engine/asks/asks.ts";
import { QuestionFields } from "../../engine/asks/question_fields.ts";
import { type Child, pinChildren, resolveChildren, startChildRun } from "../../engine/children.ts";
import { endRun } from "../../engine/endings.ts";
import { isTransient, type Tx } from "../../engine/engine.ts";
import { awaitEvent } from "../../engine/events.ts";
import type { Forms } from "../../engine/form.ts";
import { record } from "../../engine/journal.ts";
import { leaseIdOf, outcomeOf, type ReadyReport, takeReport } from "../../engine/leases.ts";
import { beginInline } from "../../engine/queue.ts";
import { Effect, RetryPolicy } from "../../engine/retry.ts";
import { childPins } from "../../engine/runs.ts";
import { sleepUntil } from "../../engine/waits.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { type CallState, failed, setCallState, stateOf, stepAt } from "./history.ts";

const MAX_REVISION = 1_000_000;

const DelayMs = z.int().min(0).max(MAX_DURATION_MS);
const TimeoutMs = DelayMs.min(1).optional();
const step_key = Name.regex(/^[^(]/, "must not start with a bracket");

const StepCall = z.strictObject({
  kind: z.literal("step"),
  step_key,
  attempt: z.int().min(0),
  span_id: z.string().regex(/^[\da-f]{16}$/, "must be 16 hex digits").optional(),
  /** Set if the worker began the step without asking. */
  elapsed_ms: DelayMs.optional(),
  effect: Effect.default("at_least_once"),
  step_timeout_ms: TimeoutMs,
  retry: RetryPolicy.optional(),
  limit: LimitName.optional(),
  // Unlike in other results, null is not the same as none.
  complete: Completion.extend({ output: z.custom<Json>().optional() }).optional(),
  fail: Failure.optional(),
});

const Instant = z.string().transform(parseInstant)
  .pipe(z.number("must be an RFC 3339 time such as 2030-01-31T09:00:00Z"));

const Call = z.discriminatedUnion("kind", [
  StepCall,
  z.strictObject({
    kind: z.literal("sleep"),
    step_key,
    ms: DelayMs.optional(),
    at: Instant.optional(),
  }).refine(({ ms, at }) => (ms === undefined) !== (at === undefined), {
    path: ["ms"],
    error: "is required, or else at, but not both",
  }),
  z.strictObject({
    kind: z.literal("wait"),
    step_key,
    event: Name,
    key: Label.min(1),
    timeout_ms: TimeoutMs,
    accept_parked: z.boolean().default(true),
  }),
  z.strictObject({ kind: z.literal("ask"), step_key, ...QuestionFields, timeout_ms: TimeoutMs }),
  z.strictObject({ kind: z.literal("call"), step_key, definition: Name, input: Payload }),
]);

/** A call, with all that had to be read or priced for it before the command. */
export type ReadyCall =
  | z.infer<typeof Call> & { report?: Omit<ReadyReport, "leaseId">; children?: Child[] }
  | { kind: "invalid"; step_key: string; problem: string };

export interface CallServices {
  prices: Prices;
  /** A child may be of any form, this one included. */
  forms(): Forms;
}

export async function prepareCall(
  { prices, forms }: CallServices,
  store: Store,
  { project, rootId }: Run,
  sent: { step_key: string },
): Promise<ReadyCall> {
  try {
    const call = parseOrRefuse(Call, sent);
    if (call.kind === "call" && !Object.hasOwn(childPins(store, rootId), call.definition)) {
      const children = [{ project, id: call.definition }];
      return { ...call, children: await resolveChildren({ store, forms: forms() }, { children }) };
    }
    const ending = call.kind === "step" && (call.fail ?? call.complete);
    if (!ending) return call;
    const { usage, ...result } = ending;
    const spend = usage && await prices.spendOf(usage);
    return { ...call, report: { outcome: outcomeOf(result), spend } };
  } catch (error) {
    if (!(error instanceof RaylineError) || isTransient(error)) throw error;
    return { kind: "invalid", step_key: sent.step_key, problem: explain(error) };
  }
}

/** `workerId` holds the function's lease. */
export function takeCall(tx: Tx, run: Run, call: ReadyCall, workerId: string | undefined): void {
  const { store, nowMs } = tx;
  const { step_key: stepKey } = call;
  if (call.kind === "invalid") return failRunAt(tx, run.id, stepKey, call.problem);
  const state = stateOf(store, run.id, stepKey);
  const excess = !state && !run.ending && historyExcess(store, run.id);
  if (excess) return failRunAt(tx, run.id, stepKey, excess);
  const problem = call.kind === "step" && call.limit && !state &&
    refusalOfName(tx, run, call.limit);
  if (problem) return failRunAt(tx, run.id, stepKey, problem);
  if (call.kind === "step") return takeStep(tx, run, call, state, workerId);
  if (state) return;

  const step = stepAt(run.id, stepKey);
  setCallState(store, run.id, stepKey, { kind: call.kind, status: "waiting" });
  switch (call.kind) {
    case "sleep":
      sleepUntil(tx, step, call.at ?? nowMs + call.ms!);
      return recordPlace(tx, run.id, "sleep", stepKey);
    case "wait": {
      const { event, key, timeout_ms: timeoutMs } = call;
      const expiresMs = timeoutMs && nowMs + timeoutMs;
      return awaitEvent(tx, { ...step, event, key, expiresMs }, call.accept_parked);
    }
    case "ask":
      return askQuestion(tx, step, { ...call, timeoutMs: call.timeout_ms });
    case "call": {
      const { definition: definitionId, input, children = [] } = call;
      const pinned = childPins(store, run.rootId);
      pinChildren(tx, run, children.filter(({ ref }) => !Object.hasOwn(pinned, ref.id)));
      const error = startChildRun(tx, run, { stepKey, definitionId, input });
      if (error) return setCallState(store, run.id, stepKey, failed("call", error));
      return recordPlace(tx, run.id, "subworkflow", stepKey);
    }
  }
}

/** Begins the attempt unless it has begun, and ends it if the call has its result. */
function takeStep(
  tx: Tx,
  run: Run,
  call: ReadyCall & { kind: "step" },
  state: CallState | undefined,
  workerId: string | undefined,
): void {
  const { store } = tx;
  const { step_key: stepKey, attempt, effect, report } = call;
  const isDue = state ? state.status === "ready" && state.attempt === attempt : attempt === 0;
  if (!isDue) return reportStep(tx, run.id, call);

  const last = state && store.attempts.latestOfStep.get({ runId: run.id, stepKey });
  const pendingId = last?.status === "pending" ? last.id : undefined;
  const leaseId = beginInline(tx, { workerId, elapsedMs: call.elapsed_ms, pendingId }, {
    ...stepAt(run.id, stepKey),
    kind: "task",
    effect,
    spanId: call.span_id,
    timeoutMs: call.step_timeout_ms,
    retry: call.retry,
    limitName: call.limit,
    // A person's retry starts the count again.
    failures: last && last.firstSeq > (run.reopenedSeq ?? 0) ? last.failures : 0,
  });
  if (leaseId && report) return void takeReport(tx, { leaseId, ...report });
  setCallState(store, run.id, stepKey, {
    kind: "step",
    status: leaseId ? "started" : "waiting",
    attempt,
  });
}

/** Hands in the result of an attempt that began earlier. The engine refuses one that is too late. */
export function reportStep(tx: Tx, runId: string, call: ReadyCall): void {
  if (call.kind !== "step" || !call.report) return;
  const { step_key: stepKey, attempt, report } = call;
  const { id, leaseToken } = tx.store.attempts.leaseOf.get({ runId, stepKey, attempt }) ?? {};
  if (id && leaseToken) takeReport(tx, { leaseId: leaseIdOf(id, leaseToken), ...report });
}

function historyExcess(store: Store, runId: string): string | undefined {
  const { revision = 0, totalBytes = 0 } = store.results.newest.get({ runId }) ?? {};
  if (totalBytes > MAX_RESULTS_BYTES) return resultsExcess(store, runId);
  if (revision < MAX_REVISION) return undefined;
  return `the run's history has reached ${MAX_REVISION} entries. ` +
    "Give parts of the work to child runs, with ctx.call";
}

export function failRunAt(tx: Tx, runId: string, stepKey: string, message: string): void {
  const error = `step "${stepKey}": ${message}`;
  endRun(tx, runId, { status: "failed", error, failedStepKey: stepKey });
}

/** Sleeps and child runs have no journal rows of their own, so this tells followers of them. */
export function recordPlace(tx: Tx, runId: string, construct: string, stepKey?: string): void {
  record(tx, runId, { kind: "run_cursor", payload: { index: 0, construct, step_key: stepKey } });
}
