// Runs a code workflow's function under one lease, with its steps inline.
//
// The calls that it makes go to the daemon as progress, one report at a time, and each reply brings
// the history that is new. The lease ends when the function does, or has nothing to do but wait.

import { CancelledError } from "../code/errors.ts";
import { type Call, type HistoryEntry, jsonOrStop, Replay } from "../code/replay.ts";
import type { Program } from "../code/workflow.ts";
import { toJson } from "../json.ts";
import { randomHex } from "../random.ts";
import type { Usage } from "../types/runs.ts";
import { Job } from "./job.ts";
import { type Lease, MAX_PER_CLAIM } from "./lease.ts";
import type { HeldRun, ReplayCache } from "./replay_cache.ts";
import {
  isTooLarge,
  MAX_BATCH_CHARS,
  type Outcome,
  reportOf,
  Result,
  stepErrorOf,
} from "./result.ts";
import type { SpanSender } from "./span_sender.ts";

/** A quicker step is reported only once, with its result. */
const SLOW_STEP_MS = 100;

export interface FunctionHost {
  spans: SpanSender;
  replays: ReplayCache;
  send(result: Result): void;
  /** Waits for entries past `revision`, through any outage. It may give none. */
  readHistory(leaseId: string, revision: number, signal: AbortSignal): Promise<HistoryEntry[]>;
  onLeaseError(job: FunctionJob, error: unknown): void;
}

interface RunningStep {
  job: Job;
  /** Unset once the step has turned out slow. */
  timer?: ReturnType<typeof setTimeout>;
}

export class FunctionJob {
  readonly lease: Lease;
  /** Whether it has given up its lease, or been dropped. */
  hasEnded = false;
  readonly #host: FunctionHost;
  readonly #held: HeldRun;
  readonly #replay: Replay;
  readonly #running = new Map<string, RunningStep>();
  /** The steps that wait for the daemon's permission to begin, with their spans' ids. */
  readonly #asking = new Map<string, string>();
  /** The calls that wait for a report, as JSON. */
  readonly #unsent: string[] = [];
  /** Whether one of those is a step's, so that the reply will give the function more to do. */
  #expectsReply = false;
  #isReporting = false;
  #isSettling = false;
  #isDraining = false;
  #listening: AbortController | undefined;
  #state: Lease["state"];

  constructor(lease: Lease, program: Program, host: FunctionHost) {
    const { run_id: runId, generation, revision = 0, input } = lease;
    const held = host.replays.take(runId);
    const fits = held && held.generation === generation && held.replay.program === program &&
      held.replay.revision <= revision;
    this.#held = fits ? held : { replay: new Replay(program, runId, input), generation, chars: 0 };
    this.#replay = this.#held.replay;
    this.#replay.onChange = () => this.#advance();
    this.#replay.renew();
    this.lease = lease;
    this.#host = host;
    this.#state = lease.state;
  }

  run(): void {
    this.#take(this.lease.history ?? []);
  }

  /** The daemon has taken the last report. */
  acknowledged(history: HistoryEntry[] = []): void {
    this.#isReporting = false;
    this.#take(history);
  }

  /** Begins no more steps, and hands the run back once those under way are done. */
  drain(): void {
    this.#isDraining = true;
    this.#advance();
  }

  /** Aborts its steps' signals, and ignores their results. */
  drop(reason: unknown): void {
    this.#end();
    for (const key of this.#running.keys()) this.#forget(key)?.drop(reason);
  }

  #take(history: HistoryEntry[]): void {
    if (this.hasEnded) return;
    const news = history.filter(({ revision }) => revision > this.#replay.revision);
    if (news.length > 0) this.#held.chars += toJson(news).length;
    this.#replay.add(news);
    this.#advance();
  }

  async #advance(): Promise<void> {
    if (this.#isSettling || this.hasEnded) return;
    // With only part of its history, the function would begin steps that have run.
    if (this.#replay.revision < (this.lease.revision ?? 0)) return void this.#listen();
    this.#isSettling = true;
    // More history may come between the replay's last look and here.
    let revision = -1;
    while (revision !== this.#replay.revision) {
      revision = this.#replay.revision;
      await this.#replay.settle();
    }
    if (!this.hasEnded) this.#replay.takeDue().forEach((call) => this.#begin(call));
    this.#isSettling = false;
    if (!this.hasEnded) this.#report();
  }

  #begin(call: Call): void {
    const { kind, key, fields, entry } = call;
    if (kind !== "step") return this.#queue(call, {});
    if (entry?.value.status === "started") {
      const spanId = this.#asking.get(key);
      if (this.#asking.delete(key)) this.#runStep(call, spanId!, true);
      return;
    }
    // The daemon has timed the last attempt out before this process has.
    this.#forget(key)?.drop(new Error(`Step ${key} is being tried again`));
    if (this.#isDraining) return;
    const spanId = randomHex(8);
    // Any option but these may be a reason for the daemon to refuse the step, or to hold it back.
    const mustAsk = this.lease.must_ask ||
      Object.entries(fields).some(([name, value]) =>
        name !== "retry" && !(name === "effect" && value === "at_least_once")
      );
    if (!mustAsk) return this.#runStep(call, spanId, false);
    this.#asking.set(key, spanId);
    this.#queue(call, { attempt: entry?.value.attempt ?? 0, span_id: spanId });
  }

  #runStep(call: Call, spanId: string, isKnown: boolean): void {
    const { key, fields, entry } = call;
    const attempt = entry?.value.attempt ?? 0;
    const startedMs = performance.now();
    const tell = (report?: object) => {
      const elapsedMs = Math.round(performance.now() - startedMs);
      this.#queue(call, { attempt, span_id: spanId, elapsed_ms: elapsedMs, ...report });
    };
    const lease = {
      ...this.lease,
      step_key: key,
      attempt,
      effect: fields.effect,
      deadline_ms: fields.step_timeout_ms,
      idempotency_key: `${this.lease.run_id}:${key}`,
      span_id: spanId,
      state: this.#state,
    } as Lease;
    const job = new Job(lease, this.#host.spans, (outcome: Outcome, usage?: Usage) => {
      this.#forget(key);
      if ("state" in outcome && outcome.state) this.#state = { ...this.#state, ...outcome.state };
      tell(reportOf(outcome, usage));
      this.#advance();
    });
    const step: RunningStep = {
      job,
      timer: setTimeout(() => {
        step.timer = undefined;
        if (!isKnown) tell();
        this.#advance();
      }, SLOW_STEP_MS),
    };
    this.#running.set(key, step);
    job.run(this.#replay.handlerOf(call));
  }

  #forget(key: string): Job | undefined {
    const step = this.#running.get(key);
    clearTimeout(step?.timer);
    this.#running.delete(key);
    return step?.job;
  }

  #queue({ kind, key, fields }: Call, more: object): void {
    const json = jsonOrStop(this.#replay, key, { ...fields, kind, step_key: key, ...more });
    if (json === undefined) return;
    if (isTooLarge(json)) {
      const fix = "Keep large data elsewhere, and pass its address";
      return this.#replay.stop(`step "${key}": a value is larger than 32 MiB. ${fix}`, key);
    }
    this.#unsent.push(json);
    this.#expectsReply ||= kind === "step";
  }

  /** Sends what there is to send, or ends the lease if nothing is left to do here. */
  #report(): void {
    if (this.#isReporting) return;
    const replay = this.#replay;
    const isIdle = this.#running.size === 0 && !this.#expectsReply;
    if (isIdle && replay.isOver) return this.#finish();
    const calls = this.#takeUnsent();
    const hasNothingToDo = isIdle && this.#unsent.length === 0;
    const leave = hasNothingToDo &&
      (this.#isDraining ? "stopping" : replay.openCount > 0 && "waiting");
    if (leave || calls.length > 0) return this.#sendProgress(calls, leave);
    // A sleep or a child may end while a slow step runs, and no reply would tell of it.
    const isSlow = [...this.#running.values()].some(({ timer }) => timer === undefined);
    if (isSlow && replay.openCount > this.#running.size) this.#listen();
  }

  #takeUnsent(): string[] {
    let [count, chars] = [0, 0];
    for (const json of this.#unsent) {
      chars += json.length;
      if (count === MAX_PER_CLAIM || (count > 0 && chars > MAX_BATCH_CHARS)) break;
      count++;
    }
    this.#expectsReply &&= count < this.#unsent.length;
    return this.#unsent.splice(0, count);
  }

  #sendProgress(calls: string[], leave: "waiting" | "stopping" | false): void {
    const { lease_id: leaseId, run_id: runId } = this.lease;
    const leaving = leave ? `,"leave":"${leave}"` : "";
    const progressJson =
      `{"revision":${this.#replay.revision},"calls":[${calls.join()}]${leaving}}`;
    this.#isReporting = true;
    if (leave) this.#end();
    // Now, since the run's next lease may come before the reply to this report.
    if (leave === "waiting") this.#host.replays.keep(runId, this.#held);
    this.#host.send(new Result(leaseId, { progressJson, keepsLease: !leave }));
  }

  #finish(): void {
    const ending = this.#replay.ending!;
    this.#end();
    if ("output" in ending) {
      return this.#host.send(new Result(this.lease.lease_id, { ...ending, state: undefined }));
    }
    const { thrown, stepKey, hasCleanedUp, beforeThrow } = ending;
    // A bug's message alone does not say where it is.
    const isBug = thrown instanceof Error && stepKey === undefined && !this.#replay.isStopped;
    const place = isBug && /^\s+at .*/m.exec(thrown.stack ?? "")?.[0].trim();
    const message = stepErrorOf(thrown).message + (place ? ` (${place.slice(0, 300)})` : "");
    // What passed through it is a cancel only if this run has had one.
    const isCancel = thrown instanceof CancelledError && this.#replay.cancel;
    const errorClass = isCancel ? "cancelled" : "fatal";
    const details = { step_key: stepKey, cleaned_up: hasCleanedUp, before_throw: beforeThrow };
    const error = { class: errorClass, message, details } as const;
    this.#host.send(new Result(this.lease.lease_id, { error }));
  }

  async #listen(): Promise<void> {
    if (this.#listening) return;
    const { signal } = this.#listening = new AbortController();
    try {
      const { lease_id: leaseId } = this.lease;
      const history = await this.#host.readHistory(leaseId, this.#replay.revision, signal);
      this.#listening = undefined;
      this.#take(history);
    } catch (error) {
      if (!signal.aborted) this.#host.onLeaseError(this, error);
    }
  }

  #end(): void {
    this.hasEnded = true;
    this.#listening?.abort();
  }
}
