// The daemon as `ray worker` sees it: a `WorkSource` over HTTP.
//
// One long poll is always open. It renews all of this worker's leases, and brings their controls.
// Each reply moves the reaper's deadline, so the steps die in time even if this process is frozen.

import type { SentReport } from "../../../protocol/requests/workers.ts";
import { sleep } from "../../base/clock.ts";
import { explain, RaylineError } from "../../base/errors.ts";
import type { Blobs } from "../blobs.ts";
import type { SavedConversations } from "../conversations/snapshots.ts";
import { movesToPaths, movesToPlaces, type Paths } from "../places.ts";
import type { Supervisor } from "../processes/process.ts";
import type { Sandbox } from "../sandbox/confinement.ts";
import type {
  Control,
  Job,
  JobResult,
  Leftover,
  Progress,
  Report,
  Site,
  WorkSource,
} from "../work_source.ts";
import { Connection, type ConnectionOptions } from "./connection.ts";
import { ProgressQueue } from "./progress_queue.ts";
import type { RunFolders } from "./run_folders.ts";
import { leaseTimes, resultToWire, type SentLease, withMoves, type WorkerReplies } from "./wire.ts";

const WAIT_TIMEOUT_MS = 60_000;
const NO_PROCESS_PAUSE_MS = 1000;

export interface RemoteSourceOptions extends ConnectionOptions {
  folders: RunFolders;
  supervisor: Supervisor;
  scratchDir: string;
  /** How this machine confines the job. Unset if it does not. Throws if it must and cannot. */
  confinementOf(job: Job): Promise<{ sandbox: Sandbox; isExempt?: boolean } | undefined>;
  report(error: unknown): void;
}

interface HeldLease extends SentLease {
  paths: Paths;
  progress: ProgressQueue;
  onControl?(control: Control): void;
  isStopped?: boolean;
  /** Whether it went unrenewed for so long that the reaper may have killed its step. */
  hasLapsed?: boolean;
  /** As its turn left it, to be sent with the result. */
  conversation?: SentReport["conversation"];
  isConversationUnsaved?: boolean;
}

export class RemoteWorkSource implements WorkSource {
  readonly #options: RemoteSourceOptions;
  readonly #connection: Connection;
  readonly #held = new Map<string, HeldLease>();
  /** Aborts when calls are no longer to be tried again. */
  readonly #stopping = new AbortController();
  readonly #closed = new AbortController();
  #controls: WorkerReplies["poll"]["controls"] = [];
  #endedRunIds = new Set<string>();
  /** Aborts when the worker takes no more jobs. */
  #closing?: AbortSignal;
  #claimsInFlight = 0;
  #leaseTtlMs = 0;
  #deadlineMs = 0;
  #cancelAlarm?: () => void;

  constructor(options: RemoteSourceOptions) {
    this.#options = options;
    this.#connection = new Connection(options);
  }

  async leftovers(): Promise<Leftover[]> {
    const { leftovers, leaseTtlMs } = await this.#renewing((onTry) =>
      this.#connection.call("start", {}, { signal: this.#stopping.signal, onTry })
    );
    this.#leaseTtlMs = leaseTtlMs;
    return leftovers;
  }

  /** Renews the leases until `close`. Rejects if the daemon will have nothing more of this worker. */
  async keepLeases(): Promise<void> {
    const { signal } = this.#closed;
    const { folders } = this.#options;
    let version: string | undefined;
    while (!signal.aborted) {
      const { pollTimeoutMs } = leaseTimes(this.#leaseTtlMs);
      const leases = [...this.#held.values()].filter(({ isStopped }) => !isStopped);
      const leaseIds = leases.map(({ leaseId }) => leaseId);
      const isDraining = this.#closing?.aborted ?? false;
      const request = { version, isDraining, leaseIds, runIds: folders.runIds().slice(0, 10_000) };
      const reply = await this.#renewing((onTry) =>
        this.#connection.call("poll", request, { signal, pollTimeoutMs, onTry })
      ).catch((error: unknown) => signal.aborted ? undefined : Promise.reject(error));
      if (!reply) return;
      version = reply.version;
      this.#controls = reply.controls;
      for (const { leaseId, control } of reply.controls) this.#send(leaseId, control);
      this.#endedRunIds = new Set(reply.endedRunIds);
      this.#removeEnded();
      this.#giveBackUnknown(reply.leaseIds.filter((leaseId) => !leaseIds.includes(leaseId)));
    }
  }

  /**
   * A claim that we gave up on can still arrive, when a cut link heals, and win a lease that we never
   * hear of. Our polls would renew it for good.
   */
  #giveBackUnknown(leaseIds: string[]): void {
    if (this.#claimsInFlight > 0) return;
    const reports = leaseIds.filter((leaseId) => !this.#held.has(leaseId))
      .map((leaseId): Report => ({ leaseId, result: { kind: "interrupted" } }));
    if (reports.length === 0) return;
    this.exchange(reports, undefined, this.#stopping.signal).catch(this.#options.report);
  }

  /** From now on each call gets one try. */
  stopRetrying(): void {
    this.#stopping.abort();
  }

  close(): void {
    this.stopRetrying();
    this.#closed.abort();
    this.#cancelAlarm?.();
  }

  async waitForWork(signal: AbortSignal): Promise<void> {
    this.#closing = signal;
    const options = { signal, pollTimeoutMs: WAIT_TIMEOUT_MS };
    try {
      while (!signal.aborted && !(await this.#connection.call("wait", {}, options)).hasWork);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async exchange(
    reports: Report[],
    wanted: Parameters<WorkSource["exchange"]>[1],
    signal: AbortSignal,
  ): ReturnType<WorkSource["exchange"]> {
    const { folders, clock, report } = this.#options;
    using untilHeld = new DisposableStack();
    if (wanted) {
      this.#claimsInFlight++;
      untilHeld.defer(() => void this.#claimsInFlight--);
    }
    const sent = await Promise.all(reports.map((one) => this.#toWire(one, signal)));
    // The group tells the daemon a repeated claim from a new one.
    const { processGroup } = wanted && !wanted.signal.aborted ? wanted : {};
    const claim = processGroup === undefined ? undefined : { processGroup };
    const call = (reports: SentReport[]) =>
      this.#renewing((onTry) =>
        this.#connection.call("exchange", { reports, claim }, { signal, onTry })
      );
    const { lease } = await call(sent).catch((error: unknown) => {
      if (!(error instanceof RaylineError) || error.code === "forbidden") throw error;
      const reason = `the daemon refused the step's result: ${explain(error)}`;
      const result = { kind: "crashed", reason } as const;
      return call(sent.map(({ leaseId, spend }) => ({ leaseId, spend, result, tasks: [] })));
    }).catch((error: unknown): WorkerReplies["exchange"] => {
      // The daemon finds these leases lost, or the next process reports them.
      if (signal.aborted) return {};
      throw error;
    }).finally(() => {
      for (const { leaseId, result } of sent) {
        const held = this.#held.get(leaseId);
        if (!held) continue;
        this.#logStep(held, "step_ended", wasStopped(result) ? "was stopped" : "ended");
        folders.close(held);
        this.#held.delete(leaseId);
      }
    });
    if (lease) this.#endedRunIds.delete(lease.job.runId);
    this.#removeEnded();
    // No process could be started, so asking again at once would only spin.
    if (wanted && wanted.processGroup === undefined) await sleep(clock, NO_PROCESS_PAUSE_MS);
    if (!lease) return undefined;
    const { leaseId } = lease;
    const progress = new ProgressQueue(
      clock,
      (progress) =>
        this.#connection.call("progress", { leaseId, progress }, { signal: this.#stopping.signal })
          .catch(report),
    );
    this.#held.set(leaseId, { ...lease, paths: folders.pathsOf(lease), progress });
    this.#logStep(lease, "step_started", "started");
    this.#checkDeadline();
    return lease;
  }

  async site(leaseId: string, signal: AbortSignal): Promise<Site> {
    const { folders, confinementOf, scratchDir } = this.#options;
    const held = this.#held.get(leaseId)!;
    const { paths, job } = held;
    const blobs = this.#connection.blobs(leaseId, signal);
    const confinement = await confinementOf(job);
    Deno.mkdirSync(scratchDir, { recursive: true, mode: 0o700 });
    const stored = (owner: string) => ({
      blobs,
      changesAfter: (revision: number) =>
        this.#connection.call("task-files", { leaseId, owner, revision }, { signal }),
    });
    await folders.open(held, stored, blobs);
    this.#checkDeadline();
    const workflows = paths.workflow ? [{ location: paths.workflow, files: [] }] : [];
    return { paths, confinement: confinement && { ...confinement, workflows } };
  }

  progress(leaseId: string, events: Progress[]): Promise<void> | undefined {
    return this.#held.get(leaseId)?.progress.add(events);
  }

  watch(leaseId: string, onControl: (control: Control) => void): () => void {
    const held = this.#held.get(leaseId)!;
    held.onControl = onControl;
    if (held.isStopped) onControl({ kind: "stop" });
    // The poll may have brought these before the lease itself came.
    for (const one of this.#controls) if (one.leaseId === leaseId) this.#send(leaseId, one.control);
    return () => held.onControl = undefined;
  }

  /** A stop does not end these calls: a step that has finished keeps its result through an outage. */
  blobs(leaseId: string): Blobs {
    return this.#connection.blobs(leaseId, this.#stopping.signal);
  }

  conversations(leaseId: string, signal: AbortSignal): SavedConversations {
    const held = this.#held.get(leaseId)!;
    const { paths, attempt, job } = held;
    return {
      blobs: this.blobs(leaseId),
      // Since the earlier attempt, the worktree may have been built again from its checkpoint.
      distrustsCliCopy: attempt > 0 && job.workspace !== undefined,
      latest: async (conversationId) => {
        const request = { leaseId, conversationId };
        const { snapshot } = await this.#connection.call("read-conversation", request, { signal });
        return snapshot && withMoves(snapshot, movesToPaths(paths));
      },
      save(id, snapshot) {
        held.conversation = { id, snapshot: withMoves(snapshot, movesToPlaces(paths)) };
        return Promise.resolve();
      },
      onUnsaved: (error) => {
        held.isConversationUnsaved = true;
        this.#checkDeadline();
        if (!held.hasLapsed && !held.isStopped) this.#options.report(error);
      },
    };
  }

  async #toWire({ leaseId, result, spend }: Report, signal: AbortSignal): Promise<SentReport> {
    this.#checkDeadline();
    const held = this.#held.get(leaseId);
    if (!held) return { leaseId, result: resultToWire(result, []), tasks: [] };
    const isCutOff = held.isConversationUnsaved
      ? held.hasLapsed || signal.aborted
      : held.hasLapsed && !hasFinished(result);
    if (isCutOff) result = { kind: "interrupted", saved: result.saved };
    let conversation = held.job.workspace && !result.saved ? undefined : held.conversation;
    const tasks = await this.#options.folders.changes(held, this.blobs(leaseId))
      .catch((error: unknown) => {
        if (signal.aborted) conversation = undefined;
        result = signal.aborted
          ? { kind: "interrupted" }
          : { ...result, violation: explain(error) };
        return [];
      });
    const progress = await held.progress.close();
    const moves = movesToPlaces(held.paths);
    return { leaseId, progress, result: resultToWire(result, moves), spend, conversation, tasks };
  }

  #logStep({ job: { runId }, stepKey }: SentLease, event: string, verb: string): void {
    const fields = { run_id: runId, step_key: stepKey };
    this.#options.log({ level: "info", event, message: `${runId} ${stepKey} ${verb}`, fields });
  }

  #removeEnded(): void {
    const { folders, report } = this.#options;
    for (const runId of this.#endedRunIds) {
      if ([...this.#held.values()].some(({ job }) => job.runId === runId)) continue;
      this.#endedRunIds.delete(runId);
      folders.remove(runId).catch(report);
    }
  }

  #send(leaseId: string, control: Control): void {
    const held = this.#held.get(leaseId);
    if (held && control.kind === "stop") held.isStopped = true;
    held?.onControl?.(control);
  }

  /** The daemon heard from us no earlier than the call was sent, so the deadline counts from then. */
  async #renewing<Reply extends object>(call: (onTry: () => void) => Promise<Reply>) {
    const { clock, supervisor } = this.#options;
    let sentMs = 0;
    const reply = await call(() => sentMs = clock.nowMs());
    if ("leaseTtlMs" in reply) this.#leaseTtlMs = Number(reply.leaseTtlMs);
    const { killMs, pollMs } = leaseTimes(this.#leaseTtlMs);
    this.#connection.maxRetryMs = Math.min(pollMs, 1000);
    this.#checkDeadline();
    if (sentMs + killMs > this.#deadlineMs && !this.#closed.signal.aborted) {
      this.#deadlineMs = sentMs + killMs;
      supervisor.endAllAt(this.#deadlineMs);
      this.#cancelAlarm?.();
      this.#cancelAlarm = clock.alarm(this.#deadlineMs, () => this.#checkDeadline());
    }
    return reply;
  }

  #checkDeadline(): void {
    const { clock, log } = this.#options;
    if (clock.nowMs() < this.#deadlineMs) return;
    for (const held of this.#held.values()) {
      if (held.hasLapsed) continue;
      held.hasLapsed = true;
      const message = `Stopping a step of ${held.job.runId}, whose lease could not be renewed`;
      log({ level: "warn", event: "lease_lapsed", message, fields: { run_id: held.job.runId } });
      this.#send(held.leaseId, { kind: "stop" });
    }
  }
}

function wasStopped(result: SentReport["result"]): boolean {
  if (result.kind === "script") return result.end.kind === "stopped";
  return result.kind === "turn" ? result.turn.kind === "stopped" : result.kind === "interrupted";
}

/** A step that the reaper killed looks like one that failed, so only a whole answer stands. */
function hasFinished(result: JobResult): boolean {
  if (result.violation) return false;
  if (result.kind === "turn") return ["answered", "stopped"].includes(result.turn.kind);
  return result.kind === "script" && result.end.kind === "exited" && result.end.code === 0 &&
    result.tags.tags.length > 0;
}
