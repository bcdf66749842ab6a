// Turns the journal into spans, a moment after the commit and off the runs' own path.
//
// How far it has come is kept in memory and saved late, as a mark in the run store: after a crash
// some rows are read twice, which writes the same spans again.

import type { Engine } from "../../engine/engine.ts";
import { explain } from "../../errors.ts";
import { yieldToEventLoop } from "../../event_loop.ts";
import type { Pipeline } from "../pipeline.ts";
import { hasProcess, type Landed, landSlice, type Slice } from "./slice.ts";
import { SliceThread } from "./thread.ts";

/** Long enough that most steps are over, and so are written once. */
const GATHER_MS = 500;
const SAVE_MARK_MS = 2000;
const RETRY_MS = 1000;
const SLICE_ROWS = 1600;
/** A smaller backlog is not worth a thread. */
const LONG_BACKLOG_ROWS = 1000;
/** How much of a backlog a reader, or a daemon that is stopping, waits for. */
const MAX_SLICES_WAITED_FOR = 32;

export class Outbox implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #pipeline: Pipeline;
  readonly #thread: SliceThread;
  readonly #unsettled = new Set<Landed["unsettled"][number]>();
  /** The slice that the thread has. */
  #away: Promise<unknown> | undefined;
  #ordinal: number;
  #savedOrdinal: number;
  #cancelDrain: (() => void) | undefined;
  #cancelSave: (() => void) | undefined;
  #isTroubled = false;
  #isStopped = false;

  constructor(engine: Engine, pipeline: Pipeline) {
    this.#engine = engine;
    this.#pipeline = pipeline;
    this.#thread = new SliceThread(engine, pipeline);
    this.#savedOrdinal = this.#ordinal = engine.store.outbox.mark.one().ordinal;
    engine.observers.add(this.#wake);
    if (engine.store.outbox.range.one({ after: this.#ordinal }).first) this.#wake();
  }

  /** Lands what is waiting, so that a reader sees what a run has just done. It never throws. */
  async catchUp(): Promise<void> {
    await this.#drain(MAX_SLICES_WAITED_FOR);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#engine.observers.delete(this.#wake);
    await this.catchUp();
    this.#isStopped = true;
    await this.#thread[Symbol.asyncDispose]();
    this.#cancelDrain?.();
    this.#cancelSave?.();
    await this.#saveMark();
  }

  readonly #wake = (): void => this.#drainIn(GATHER_MS);

  #drainIn(delayMs: number): void {
    if (this.#cancelDrain || this.#isStopped) return;
    const { clock } = this.#engine;
    this.#cancelDrain = clock.alarm(clock.nowMs() + delayMs, async () => {
      const isDone = await this.#drain(Infinity);
      this.#cancelDrain = undefined;
      if (this.#isTroubled) this.#drainIn(RETRY_MS);
      else if (!isDone) this.#wake();
    });
  }

  /** Takes what was there when it began, and tells whether nothing is left. */
  async #drain(maxSlices: number): Promise<boolean> {
    if (this.#isStopped) return true;
    const range = () => this.#engine.store.outbox.range.one({ after: this.#ordinal });
    try {
      this.#settle();
      const { last: goal = 0 } = range();
      if (this.#pipeline.keepsNothing && goal > 0) this.#advanceTo(goal);
      for (let slices = 0; this.#ordinal < goal && slices < maxSlices; slices++) {
        while (this.#away) await this.#away;
        const { first } = range();
        if (this.#isStopped || first === undefined || first > goal) break;
        if (goal - this.#ordinal > LONG_BACKLOG_ROWS) this.#thread.want();
        await this.#land({ first, last: Math.min(first + SLICE_ROWS - 1, goal) });
      }
      if (this.#isStopped) return true;
      this.#isTroubled = false;
      return range().first === undefined && this.#unsettled.size === 0;
    } catch (error) {
      this.#noteTrouble(error);
      return false;
    }
  }

  async #land(slice: Slice): Promise<void> {
    const advance = (landed: Landed): void => {
      this.#note(landed);
      this.#advanceTo(landed.ordinal);
    };
    const away = this.#thread.land(slice)?.then(advance).finally(() => this.#away = undefined);
    this.#away = away?.catch(() => {});
    if (!away) advance(landSlice(this.#engine.store, this.#pipeline, slice));
    await (away ?? yieldToEventLoop());
  }

  #note({ unsettled, problems }: Landed): void {
    for (const ending of unsettled) this.#unsettled.add(ending);
    for (const problem of problems) this.#engine.report(new Error(problem));
  }

  #settle(): void {
    const { store } = this.#engine;
    for (const ending of [...this.#unsettled]) {
      if (hasProcess(store, ending.runId)) continue;
      this.#note(landSlice(store, this.#pipeline, { first: ending.ordinal, last: ending.ordinal }));
      this.#unsettled.delete(ending);
    }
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
    if (ordinal === this.#savedOrdinal) return;
    const { store } = this.#engine;
    const { keeper, keepsNothing } = this.#pipeline;
    try {
      // The spans must be on disk before the mark says that they are.
      if (!keepsNothing) await keeper.transact(({ settings }) => settings.touch.run());
      await store.transact(() => store.outbox.setMark.run({ ordinal }));
      this.#savedOrdinal = ordinal;
    } catch {
      // A late mark costs only a replay, and the next drain or command reports the trouble.
      if (!this.#isStopped) this.#advanceTo(this.#ordinal);
    }
  }

  #noteTrouble(error: unknown): void {
    const message = `Traces are held back, and runs go on. ${explain(error)}`;
    if (!this.#isTroubled) this.#engine.report(new Error(message));
    this.#isTroubled = true;
  }
}
