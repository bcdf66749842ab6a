// The local executor: it takes queued attempts as a worker would, and runs them as processes.
//
// A lane is a loop that holds one process at a time. It finishes one step and begins the next in
// the same turn of the event loop, so the two share a commit. Lanes open while there is work
// queued and close when there is none.

import { setImmediate } from "node:timers";
import { mayClear, type Tx } from "../../../engine/engine.ts";
import { endRun } from "../../../engine/runs.ts";
import { explain } from "../../../base/errors.ts";
import type { Slot, Supervisor } from "../../../worker/processes/process.ts";
import { removeIfThere } from "../../../base/files.ts";
import { beginNextStep } from "./begin.ts";
import { execute, type Surroundings } from "./execute.ts";
import { finishStep } from "./finish.ts";
import { INTERRUPTED, type Step, type StepReport } from "./step.ts";
import { logTransition } from "./transition_log.ts";

const MAX_PROCESSES = 128;

interface Executed {
  step: Step;
  report: StepReport;
}

export class Runner {
  readonly #around: Surroundings;
  readonly #supervisor: Supervisor;
  readonly #lanes = new Set<Promise<void>>();
  readonly #running = new Map<Step, { stop: AbortController; ended: Promise<unknown> }>();
  readonly #stopped = new AbortController();
  readonly #broken = Promise.withResolvers<unknown>();
  #stopping?: Promise<void>;
  #accepting = false;
  #isClosing = false;
  #lanesSeeking = 0;
  #stopListening?: () => void;

  constructor(around: Surroundings, supervisor: Supervisor) {
    this.#around = around;
    this.#supervisor = supervisor;
  }

  /** Resolves with the error that keeps the runner from going on. */
  get broken(): Promise<unknown> {
    return this.#broken.promise;
  }

  /** Queues again what an earlier process left unfinished, once its processes are dead. */
  async recover(): Promise<void> {
    const { engine, scratchDir } = this.#around;
    const leftovers = engine.store.attempts.leftovers.all({ runId: engine.onlyRunId });
    await Promise.all(leftovers.map(async ({ id, processGroup, startedMs }) => {
      await this.#supervisor.endLeftover(processGroup, startedMs);
      await this.#insist((tx) => {
        const attempt = tx.store.attempts.byId.get({ id });
        if (attempt) finishStep(tx, { attempt, startedMs }, { outcome: INTERRUPTED });
      });
    }));
    removeIfThere(scratchDir);
  }

  start(): void {
    if (this.#isClosing) return;
    Deno.mkdirSync(this.#around.scratchDir, { recursive: true, mode: 0o700 });
    this.#accepting = true;
    this.#stopListening = this.#around.engine.topics.listen("local_queue", () => this.#wake());
    this.#wake();
  }

  /** Starts nothing more, and resolves when the steps in flight have finished. */
  async quiesce(): Promise<void> {
    this.#isClosing = true;
    this.#accepting = false;
    this.#stopListening?.();
    await Promise.all(this.#lanes);
  }

  /** Kills the steps in flight. They are queued again, for the next start. */
  stop(): Promise<void> {
    return this.#stopping ??= this.#stop();
  }

  async #stop(): Promise<void> {
    this.#stopped.abort();
    for (const { stop } of this.#running.values()) stop.abort();
    await this.quiesce();
    await this.#supervisor.close();
    removeIfThere(this.#around.scratchDir);
  }

  /** Resolves when the steps that the run has in flight now are over. */
  async stepsEnded(runId: string): Promise<void> {
    const ofRun = [...this.#running].filter(([step]) => step.attempt.runId === runId);
    await Promise.all(ofRun.map(([, { ended }]) => ended));
  }

  busyRunIds(): Set<string> {
    return new Set([...this.#running.keys()].map(({ attempt }) => attempt.runId));
  }

  #wake(): void {
    if (!this.#accepting || this.#lanesSeeking > 0 || this.#lanes.size >= MAX_PROCESSES) return;
    if (!this.#around.engine.localQueue.hasNext) return;
    const lane = this.#runLane()
      .catch((error: unknown) => {
        this.#accepting = false;
        this.#broken.resolve(error);
      })
      .finally(() => {
        this.#lanes.delete(lane);
        this.#wake();
      });
    this.#lanes.add(lane);
  }

  async #runLane(): Promise<void> {
    let last: Executed | undefined;
    while (true) {
      this.#lanesSeeking++;
      const next = await this.#finishAndBegin(last).finally(() => this.#lanesSeeking--);
      if (!next) return;
      const executed = this.#execute(next.step, next.slot);
      this.#wake();
      last = await executed;
    }
  }

  async #finishAndBegin(
    last: Executed | undefined,
  ): Promise<{ step: Step; slot: Slot } | undefined> {
    const { engine } = this.#around;
    if (!this.#accepting) return await this.#finish(last);
    let slot: Slot;
    try {
      slot = await this.#supervisor.reserve();
    } catch (error) {
      await this.#finish(last);
      return await this.#failNextStep(`cannot start a process: ${explain(error)}`);
    }
    const [, step] = await Promise.all([
      this.#finish(last),
      this.#insist((tx) => this.#accepting ? beginNextStep(tx, engine, slot.group) : undefined),
    ]).catch((error: unknown) => {
      slot.release();
      throw error;
    });
    if (!step) slot.release();
    return step && { step, slot };
  }

  async #execute(step: Step, slot: Slot): Promise<Executed> {
    const { store, topics } = this.#around.engine;
    const stop = new AbortController();
    const stopListening = topics.listen(`ended:${step.attempt.runId}`, () => stop.abort());
    // The run may have ended in the very commit that began the step.
    const isLive = store.attempts.statusOf.get(step.attempt)?.status === "started";
    if (!isLive || this.#stopped.signal.aborted) stop.abort();
    const ended = execute(this.#around, step, slot, stop.signal).catch((
      error: unknown,
    ): StepReport => ({
      outcome: stop.signal.aborted
        ? INTERRUPTED
        : { kind: "blocked", reason: "validation_error", message: explain(error) },
    }));
    this.#running.set(step, { stop, ended });
    const report = await ended;
    this.#running.delete(step);
    stopListening();
    return { step, report };
  }

  async #finish(last: Executed | undefined): Promise<undefined> {
    if (!last) return;
    const { engine } = this.#around;
    const { step, report } = last;
    try {
      await this.#insist((tx) => finishStep(tx, step, report));
    } catch (error) {
      if (mayClear(error)) throw error;
      // One run's trouble must not stop the others.
      const ending = { status: "failed", error: `internal error: ${explain(error)}` } as const;
      await this.#insist((tx) => endRun(tx, step.attempt.runId, ending));
      engine.report(error);
    }
    // After the next step has been started, which it would otherwise delay.
    setImmediate(logTransition, step, report, engine.clock.nowMs());
  }

  async #failNextStep(message: string): Promise<undefined> {
    await this.#insist((tx) => {
      const step = beginNextStep(tx, this.#around.engine, undefined);
      if (step) {
        finishStep(tx, step, { outcome: { kind: "turn_failed", reason: "prompt_error", message } });
      }
    });
  }

  #insist<T>(decide: (tx: Tx) => T): Promise<T> {
    return this.#around.engine.insist(decide, this.#stopped.signal);
  }
}
