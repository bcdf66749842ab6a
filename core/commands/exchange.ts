// What the user's workers do: claim steps, keep their leases, and hand in results.

import type { Ack as WireAck, HistoryEntry, HistoryPage } from "../../protocol/replies/leases.ts";
import type { FunctionResult, HandlerResult } from "../../protocol/requests/leases.ts";
import { rfc3339 } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { MiB } from "../base/limits.ts";
import { badField } from "../base/validation.ts";
import type { Core } from "../core.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import { exchange, jobOf, prepareReport } from "../engine/exchange.ts";
import { type Ack, attemptOfLease, checkHeld, renewLease, takeReport } from "../engine/leases.ts";
import { type Claim, claimLeases, readyFor, type WantedDefinition } from "../engine/queue.ts";
import { resultsPage } from "../engine/results.ts";
import { getRun } from "../engine/runs.ts";
import type { LeasedAttempt } from "../store/leases.ts";
import type { Store } from "../store/store.ts";
import { longPoll } from "../views/long_poll.ts";
import type { Report } from "../worker/work_source.ts";

/** A reply takes no further lease once it is this large. */
const FULL_REPLY_CHARS = 8 * MiB;

export type WorkerReport = Report<HandlerResult | FunctionResult>;

export interface WorkerCall {
  /** Throws if the caller may not reach the project. */
  checkProject(project: string): void;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

export interface ClaimRequest extends Omit<Claim, "definitions"> {
  definitions?: Omit<WantedDefinition, "stepsServed">[];
}

/** Waits up to `waitMs` for work. Each lease is JSON text, since its size decides how many fit. */
export async function claimSteps(
  core: Core,
  { signal }: WorkerCall,
  request: ClaimRequest,
  waitMs: number,
): Promise<string[]> {
  const { engine } = core.runtime;
  const claim = claimOf(core, request);
  core.shutdown.refuseIfClosing();
  const listen = (wake: () => void) => engine.waitingClaims.add(claim, wake);
  const leases = await longPoll(core, { listen, waitMs, signal }, () => {
    if (readyFor(engine.store, claim, 1).length === 0) return undefined;
    return engine.command((tx) => {
      const taken = lease(core, tx, claim, signal);
      return taken.length > 0 ? taken : undefined;
    });
  });
  if (signal.aborted) core.presence.forget(claim);
  return leases ?? [];
}

/** The results and the claim share a commit. A report that could not be read comes as its error. */
export async function exchangeSteps(
  core: Core,
  call: WorkerCall,
  reports: (WorkerReport | Error)[],
  request?: ClaimRequest,
): Promise<{ acks: (WireAck | Error)[]; leases: string[] }> {
  const { engine } = core.runtime;
  const claim = request && claimOf(core, request);
  const { acks, claimed } = await exchange(
    engine.command,
    reports.map(async (report) => {
      if (report instanceof Error) throw report;
      const { leaseId, result } = report;
      const attempt = leased(engine, call, leaseId);
      const progress = "calls" in result ? result : undefined;
      if (progress && attempt.kind !== "function") {
        throw badField(["progress"], "is only for the lease of a code workflow's function");
      }
      return { ...await prepareReport(engine, attempt, report, call.signal), progress };
    }),
    (tx, report) => ackOf(tx, takeReport(tx, report), report.progress),
    (tx) => claim ? lease(core, tx, claim, call.signal) : [],
  );
  return {
    acks: acks.map((ack) => ack.status === "fulfilled" ? ack.value : ack.reason),
    leases: claimed,
  };
}

/** A heartbeat, or with `starts` the worker's word that the step's body is about to run. */
export function renewStep(core: Core, call: WorkerCall, leaseId: string, starts: boolean) {
  return core.runtime.engine.command((tx) => {
    const attempt = leased(tx, call, leaseId);
    const { expiresMs, reclaimed } = renewLease(tx, attempt, starts);
    const run = getRun(tx.store, attempt.runId);
    core.presence.noteHeartbeat(attempt.leaseOwner ?? "", run, tx.nowMs);
    return { expires_at: rfc3339(expiresMs), reclaimed };
  });
}

/** Waits up to `waitMs` for an entry past `revision`. Refuses a lease that is over, or comes to be. */
export async function readHistory(
  core: Core,
  call: WorkerCall,
  leaseId: string,
  revision: number,
  waitMs: number,
): Promise<HistoryPage> {
  const { engine } = core.runtime;
  const { runId } = leased(engine, call, leaseId);
  const listen = (wake: () => void) => engine.topics.listen(`journal:${runId}`, wake);
  const history = await longPoll(core, { listen, waitMs, signal: call.signal }, () => {
    checkHeld(engine, leaseId);
    const page = resultsPage(engine.store, runId, revision);
    return page.length > 0 ? page as HistoryEntry[] : undefined;
  });
  return { history: history ?? [] };
}

function claimOf({ runtime: { engine }, presence }: Core, request: ClaimRequest): Claim {
  const { project } = request;
  const definitions = request.definitions?.map((wanted): WantedDefinition => {
    if (wanted.codeVersion === undefined) return wanted;
    const code = { project, id: wanted.id, version: wanted.codeVersion };
    const stepsServed = (version: number) =>
      Object.values(engine.forms).map((form) => form.stepsServedBy(engine.store, code, version))
        .find(Boolean) ?? (() => false);
    return { ...wanted, stepsServed };
  });
  const claim = { ...request, definitions };
  if (claim.max > 0) presence.note(claim, engine.clock.nowMs());
  return claim;
}

function lease({ shutdown }: Core, tx: Tx, claim: Claim, signal: AbortSignal): string[] {
  if (signal.aborted || shutdown.isClosing) return [];
  const leases: string[] = [];
  let chars = 0;
  // A copy, since the jobs add to it and this command may be undone.
  const knownRevisions = claim.knownRevisions && new Map(claim.knownRevisions);
  for (const granted of claimLeases(tx, { ...claim, knownRevisions })) {
    const json = JSON.stringify(jobOf(tx, granted));
    leases.push(json);
    if ((chars += json.length) > FULL_REPLY_CHARS) break;
  }
  return leases;
}

function leased({ store }: Tx | Engine, call: WorkerCall, leaseId: string): LeasedAttempt {
  const attempt = attemptOfLease(store, leaseId);
  call.checkProject(attempt.project);
  if (attempt.queue) {
    throw new RaylineError({ code: "conflict", message: "This lease is for ray worker" });
  }
  return attempt;
}

function ackOf(
  tx: Tx,
  { runId, attemptsLeft, refusal }: Ack,
  progress?: FunctionResult,
): WireAck | Error {
  if (refusal) return refusal;
  tx.runDeferred();
  const { status, rootId } = getRun(tx.store, runId);
  if (progress && !progress.leave) {
    const history = tx.store.results.after.all({ runId, revision: progress.revision });
    return { run_status: status, next: "idle", history: history as HistoryEntry[] };
  }
  const next = hasWork(tx.store, rootId) ? "claim" : "idle";
  return { run_status: status, next, attempts_left: attemptsLeft };
}

function hasWork(store: Store, rootId: string): boolean {
  if (getRun(store, rootId).status !== "running") return false;
  const isReady = (runId: string) => store.queue.anyReadyInRun.get({ runId }) !== undefined;
  return isReady(rootId) ||
    store.runs.runningDescendants.all({ rootId }).some(({ id }) => isReady(id));
}
