// Turns the journal into spans shortly after each commit, so that no run waits for tracing.
//
// Its position in the journal is kept in memory, and saved as a mark in the run store every few
// seconds. After a crash some rows are read twice, which is harmless: they give the same spans.

import { explain } from "../../base/errors.ts";
import { yieldToEventLoop } from "../../base/event_loop.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Pipeline } from "../pipeline.ts";
import { SLICE_CHARGES, writeCharges, writeSlice } from "./slice.ts";
import { OutboxThread } from "./thread.ts";

/** Long enough that most steps are over, and so are written once. */
const DEBOUNCE_MS = 500;
const SAVE_MARK_MS = 2000;
const RETRY_MS = 1000;
const THREAD_SLICE_ROWS = 1600;
/** Without the thread, as while it starts, every request waits for the slice. */
const OWN_SLICE_ROWS = 100;
/** A smaller backlog is not worth a thread. */
const LONG_BACKLOG_ROWS = 1000;
/** How much of a backlog a reader, or a daemon that is stopping, waits for. */
const MAX_ROWS_WAITED_FOR = 32 * THREAD_SLICE_ROWS;

export class Outbox implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #pipeline: Pipeline;
  readonly #thread: OutboxThread;
  readonly #stopListening: () => void;
  /** The last write that was queued. Writes take turns, since each goes on from the one before. */
  #lastWrite: Promise<unknown> = Promise.resolve();
  #ordinal: number;
  #savedOrdinal: number;
  /** Its position among the charges that have no journal row. */
  #chargeId = 0;
  #savedChargeId = 0;
  #cancelDrain: (() => void) | undefined;
  #cancelSave: (() => void) | undefined;
  #isFailing = false;
  #isStopped = false;

  constructor(engine: Engine, pipeline: Pipeline) {
    this.#engine = engine;
    this.#pipeline = pipeline;
    this.#thread = new OutboxThread(engine, pipeline);
    this.#savedOrdinal = this.#ordinal = engine.store.outbox.mark.one().ordinal;
    engine.afterCommit.add(this.#wake);
    this.#stopListening = engine.topics.listen("charged", this.#wake);
    if (this.#unwritten().first || this.#hasCharges()) this.#wake();
  }

  /** Writes what is waiting, so that a reader sees what a run has just done. It never throws. */
  async flush(): Promise<void> {
    await this.#drain(MAX_ROWS_WAITED_FOR);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#engine.afterCommit.delete(this.#wake);
    this.#stopListening();
    await this.flush();
    this.#isStopped = true;
    await this.#lastWrite;
    await this.#thread[Symbol.asyncDispose]();
    this.#cancelDrain?.();
    this.#cancelSave?.();
    await this.#saveMark();
  }

  readonly #wake = (): void => this.#drainIn(DEBOUNCE_MS);

  #drainIn(delayMs: number): void {
    if (this.#cancelDrain || this.#isStopped) return;
    const { clock } = this.#engine;
    this.#cancelDrain = clock.alarm(clock.nowMs() + delayMs, async () => {
      const isDone = await this.#drain(Infinity);
      this.#cancelDrain = undefined;
      if (this.#isFailing) this.#drainIn(RETRY_MS);
      else if (!isDone) this.#wake();
    });
  }

  /** Writes the rows that were there when it began. Resolves with whether nothing is left. */
  async #drain(maxRows: number): Promise<boolean> {
    if (this.#isStopped) return true;
    try {
      const { last: goal = 0 } = this.#unwritten();
      if (this.#pipeline.keepsNothing && goal > 0) this.#advanceTo(goal);
      for (let rows = 0; this.#ordinal < goal && rows < maxRows;) {
        const sliceRows = await this.#inTurn(() => this.#writeSlice(goal));
        if (!sliceRows) break;
        rows += sliceRows;
      }
      if (this.#isStopped) return true;
      if (this.#hasCharges()) await this.#inTurn(() => this.#writeCharges());
      this.#isFailing = false;
      return this.#unwritten().first === undefined && !this.#hasCharges();
    } catch (error) {
      this.#reportFailure(error);
      return false;
    }
  }

  #inTurn<T>(write: () => Promise<T>): Promise<T | undefined> {
    const written = this.#lastWrite.then(() => this.#isStopped ? undefined : write());
    this.#lastWrite = written.catch(() => {});
    return written;
  }

  /** Resolves with the size of a full slice, or with 0 if no row up to `goal` was left. */
  async #writeSlice(goal: number): Promise<number> {
    const { first } = this.#unwritten();
    if (first === undefined || first > goal) return 0;
    if (goal - this.#ordinal > LONG_BACKLOG_ROWS) this.#thread.keepAlive();
    // Requests that waited for the last slice, or for the thread to be made, go first.
    await yieldToEventLoop();
    const sliceOf = (rows: number) => ({ first, last: Math.min(first + rows - 1, goal) });
    const onThread = this.#thread.write(sliceOf(THREAD_SLICE_ROWS));
    const { ordinal, problems } = await (onThread ??
      writeSlice(this.#engine.store, this.#pipeline, sliceOf(OWN_SLICE_ROWS)));
    for (const problem of problems) this.#engine.report(new Error(problem));
    this.#advanceTo(ordinal);
    return onThread ? THREAD_SLICE_ROWS : OWN_SLICE_ROWS;
  }

  async #writeCharges(): Promise<void> {
    if (!this.#hasCharges()) return;
    const { store } = this.#engine;
    this.#chargeId = this.#pipeline.keepsNothing
      ? store.outbox.charges.all({ after: this.#chargeId, limit: SLICE_CHARGES }).at(-1)!.id
      : await writeCharges(store, this.#pipeline, this.#chargeId);
    this.#advanceTo(this.#ordinal);
  }

  #unwritten(): { first?: number; last?: number } {
    return this.#engine.store.outbox.range.one({ after: this.#ordinal });
  }

  #hasCharges(): boolean {
    return !!this.#engine.store.outbox.charges.get({ after: this.#chargeId, limit: 1 });
  }

  #advanceTo(ordinal: number): void {
    this.#ordinal = ordinal;
    const { clock } = this.#engine;
    this.#cancelSave ??= clock.alarm(clock.nowMs() + SAVE_MARK_MS, () => {
      this.#cancelSave = undefined;
      this.#saveMark();
    });
  }

  async #saveMark(): Promise<void> {
    const ordinal = this.#ordinal;
    const chargeId = this.#chargeId;
    if (ordinal === this.#savedOrdinal && chargeId === this.#savedChargeId) return;
    const { store } = this.#engine;
    const { db, keepsNothing } = this.#pipeline;
    try {
      // The spans must be on disk before the mark says that they are.
      if (!keepsNothing) await db.transact(({ settings }) => settings.touch.run());
      await store.transact(() => {
        store.outbox.setMark.run({ ordinal });
        store.outbox.deleteCharges.run({ upTo: chargeId });
      });
      this.#savedChargeId = chargeId;
      this.#savedOrdinal = ordinal;
    } catch {
      // An unsaved mark only means a replay. The next drain or command reports the error.
      if (!this.#isStopped) this.#advanceTo(this.#ordinal);
    }
  }

  #reportFailure(error: unknown): void {
    const message = `Traces are held back, and runs go on. ${explain(error)}`;
    if (!this.#isFailing) this.#engine.report(new Error(message));
    this.#isFailing = true;
  }
}
