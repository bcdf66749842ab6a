// The engine as a `WorkSource`: what ray's own worker calls, directly or by way of workers/.

import { explain } from "../base/errors.ts";
import type { AttemptRef } from "../store/attempts.ts";
import type { Control, JobAtDaemon, Report, WorkSource } from "../worker/work_source.ts";
import { requestOf, spendAnswer } from "./asks/permissions.ts";
import { blobsOf, savedConversations } from "./blobs.ts";
import { endRun } from "./endings.ts";
import { type Engine, isTransient, type Tx } from "./engine.ts";
import { exchange, jobOf, prepareReport } from "./exchange.ts";
import {
  attemptOfLease,
  findLease,
  leaseIdOf,
  type ReadyReport,
  releaseProcess,
  takeProgress,
  takeReport,
} from "./leases.ts";
import { mustStopSpending } from "./limits/spend.ts";
import type { LiveOutput } from "./live_output.ts";
import { messagesFor } from "./messages.ts";
import { claimLeases, type Lease, type LocalClaim, readyLocally } from "./queue.ts";
import { getRun } from "./runs.ts";
import { hasNewSecrets } from "./secrets.ts";
import type { RunFiles } from "./workers/run_files.ts";

export interface EngineWorkSource extends WorkSource {
  hasWork(): boolean;
  /** Also for a lease that an earlier daemon gave to this worker. */
  jobAt(leaseId: string): JobAtDaemon;
  forget(leaseId: string): void;
}

/**
 * The engine as ray's own worker sees it, in this process or as `remote`. Its commands retry while
 * the store is full or locked.
 */
export function engineWorkSource(
  engine: Engine,
  liveOutput: LiveOutput,
  files: RunFiles,
  remote?: LocalClaim["remote"],
): EngineWorkSource {
  const { store, topics } = engine;
  const lastServed: LocalClaim["lastServed"] = {};
  /** The attempts that the worker is running, by lease id. */
  const held = new Map<string, AttemptRef & { at: JobAtDaemon }>();
  /** The leases whose turns are being stopped because a spend limit is reached. */
  const overLimit = new Set<string>();

  const commandUntil = (signal: AbortSignal): Engine["command"] => (decide) =>
    engine.commandWithRetry(decide, signal);

  async function prepare(report: Report, signal: AbortSignal): Promise<ReadyReport> {
    const running = held.get(report.leaseId);
    const attempt = running ?? attemptOfLease(store, report.leaseId);
    const lastOutput = liveOutput.tailOf(attempt.id)?.text;
    const ready = await prepareReport(engine, attempt, report, signal);
    const { failure } = ready.outcome;
    if (failure?.cause === "interrupted" && overLimit.has(report.leaseId)) {
      const error = { message: "stopped because a spend limit is reached" };
      ready.outcome = { ...ready.outcome, failure: { ...failure, error } };
    }
    // After the form has had its say, since an ask adds files. If it fails, the next step says why.
    if (running?.at.job.tasks) await files.sync(running.at, signal).catch(engine.report);
    return { ...ready, lastOutput };
  }

  /** The leases that a remote worker has already, as they were granted. */
  function heldLeases(processGroup?: number): Lease[] {
    if (!remote) return [];
    return store.queue.heldBy.all({ workerId: remote.id, processGroup }).map((attempt) => ({
      id: leaseIdOf(attempt.id, attempt.leaseToken),
      run: getRun(store, attempt.runId),
      attempt,
      maxCostUsd: attempt.maxCostUsd,
    }));
  }

  function forget(leaseId: string): void {
    const attempt = held.get(leaseId);
    if (attempt) liveOutput.forget(attempt.id);
    held.delete(leaseId);
    overLimit.delete(leaseId);
  }

  const hasWork = () => readyLocally(engine, { lastServed, remote }).length > 0;

  /** One run's trouble must not stop the others. */
  function failRunOf(tx: Tx, leaseId: string, error: unknown): void {
    const attempt = findLease(tx.store, leaseId);
    if (!attempt) return;
    releaseProcess(tx, attempt);
    endRun(tx, attempt.runId, { status: "failed", error: `internal error: ${explain(error)}` });
    engine.report(error);
  }

  return {
    hasWork,
    forget,

    jobAt(leaseId) {
      const lease = held.has(leaseId) ? undefined : heldLeases().find(({ id }) => id === leaseId);
      if (lease) held.set(leaseId, { ...lease.attempt, at: jobOf(engine, lease) as JobAtDaemon });
      return held.get(leaseId)!.at;
    },

    async site(leaseId, signal) {
      const { at } = held.get(leaseId)!;
      if (at.job.tasks) await files.sync(at, signal);
      return at.site;
    },

    leftovers: () =>
      Promise.resolve(
        store.queue.withProcess.all({ runId: engine.onlyRunId })
          .filter(({ leaseOwner }) => leaseOwner === remote?.id)
          .map(({ id, leaseToken, ...process }) => ({
            leaseId: leaseIdOf(id, leaseToken),
            ...process,
          })),
      ),

    async waitForWork(signal) {
      while (!signal.aborted && !hasWork()) {
        await topics.next("local_work", signal);
      }
    },

    async exchange(reports, wanted, signal) {
      const command = commandUntil(signal);
      // The run of a remote step may have been deleted, and no worker reports another's step.
      if (remote) {
        reports = reports.filter(({ leaseId }) =>
          findLease(store, leaseId)?.leaseOwner === remote.id
        );
      }
      const { acks, claimed } = await exchange(
        command,
        reports.map((report) => prepare(report, signal)),
        takeReport,
        (tx) => {
          if (!wanted || wanted.signal.aborted) return undefined;
          // A claim whose reply was lost comes again with the same process group.
          const [given] = heldLeases(wanted.processGroup);
          const [lease] = given
            ? [given]
            : claimLeases(tx, { ...wanted, max: 1, lastServed, remote });
          if (lease) lastServed[lease.attempt.kind] = lease.attempt.runOrdinal;
          return lease && { ...lease, at: jobOf(tx, lease) as JobAtDaemon };
        },
      );
      for (const [index, { leaseId }] of reports.entries()) {
        const ack = acks[index];
        if (ack?.status === "rejected") {
          if (isTransient(ack.reason)) throw ack.reason;
          await command((tx) => failRunOf(tx, leaseId, ack.reason));
        }
        forget(leaseId);
      }
      if (!claimed) return undefined;
      const { id: leaseId, attempt, at } = claimed;
      held.set(leaseId, { ...attempt, at });
      return { leaseId, job: at.job };
    },

    progress(leaseId, events, signal) {
      const stored = events.filter((event) => {
        if (event.kind !== "output" && event.kind !== "secrets") return true;
        const { id: attemptId, runId, agentId = "" } = held.get(leaseId)!;
        // Every step sends them, and only the first should cost a commit.
        if (event.kind === "secrets") return hasNewSecrets(store, runId, event.fingerprints);
        liveOutput.add({ runId, attemptId, agentId, text: event.text });
      });
      if (stored.length === 0) return undefined;
      return engine.commandWithRetry((tx) => {
        const turn = stored.some(({ kind }) => kind === "spend") && held.get(leaseId);
        if (turn && mustStopSpending(tx, turn)) {
          overLimit.add(leaseId);
          tx.announce(`stopped:${turn.runId}`);
        }
        takeProgress(tx, leaseId, stored);
      }, signal);
    },

    watch(leaseId, onControl) {
      const stopIfOver = () => {
        const attempt = findLease(store, leaseId);
        if (attempt?.status !== "started" || overLimit.has(leaseId)) onControl({ kind: "stop" });
        return attempt;
      };
      // The run may have ended in the very commit that granted the lease.
      const attempt = stopIfOver();
      const stopListening = topics.listen(`stopped:${attempt?.runId}`, stopIfOver);
      const stopSending = attempt?.kind === "agent" && sendControls(engine, attempt, onControl);
      return () => {
        stopListening();
        if (stopSending) stopSending();
      };
    },

    blobs: (leaseId, signal) => blobsOf(store, held.get(leaseId)!.runId, commandUntil(signal)),

    conversations(leaseId, signal) {
      const { runId, attempt, at } = held.get(leaseId)!;
      return {
        ...savedConversations(store, runId, commandUntil(signal)),
        // A worktree that has changed machines may have been built again since the earlier attempt.
        distrustsCliCopy: attempt > 0 && at.job.workspace?.arrival !== undefined,
      };
    },
  };
}

/** Sends a turn its messages and the news of its requests, now and until it is told to stop. */
function sendControls(engine: Engine, turn: AttemptRef, send: (control: Control) => void) {
  const { store, topics } = engine;
  const stopped = new AbortController();
  const { signal } = stopped;
  function look(): void {
    for (const { seq: id, text } of messagesFor(store, turn)) send({ kind: "message", id, text });
    const request = requestOf(store, turn);
    if (!request) return;
    if (!request.answer) return send({ kind: "asked", requestId: request.requestId });
    engine.commandWithRetry((tx) => signal.aborted ? undefined : spendAnswer(tx, turn), signal)
      .then((answer) => answer && send(answer), (error) => signal.aborted || engine.report(error));
  }
  signal.addEventListener("abort", topics.listen(`control:${turn.runId}`, look));
  look();
  return () => stopped.abort();
}
