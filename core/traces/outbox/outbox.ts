// Turns the journal into spans, a moment after the commit and off the runs' own path.
//
// How far it has come is kept in memory and saved late, as a mark in the run store: after a crash
// some rows are read twice, which writes the same spans again.

import type { Engine } from "../../engine/engine.ts";
import { explain } from "../../base/errors.ts";
import { yieldToEventLoop } from "../../base/event_loop.ts";
import type { Pipeline } from "../pipeline.ts";
import { landCharges, type Landed, landSlice, type Slice } from "./slice.ts";
import { SliceThread } from "./thread.ts";

/** Long enough that most steps are over, and so are written once. */
const GATHER_MS = 500;
const SAVE_MARK_MS = 2000;
const RETRY_MS = 1000;
const SLICE_ROWS = 1600;
const SLICE_CHARGES = 200;
/** A smaller backlog is not worth a thread. */
const LONG_BACKLOG_ROWS = 1000;
/** How much of a backlog a reader, or a daemon that is stopping, waits for. */
const MAX_SLICES_WAITED_FOR = 32;

export class Outbox implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #pipeline: Pipeline;
  readonly #thread: SliceThread;
  readonly #stopListening: () => void;
  /** The slice that the thread has. */
  #away: Promise<unknown> | undefined;
  #ordinal: number;
  #savedOrdinal: number;
  /** How far it has come through the charges that have no journal row. */
  #chargeId = 0;
  #savedChargeId = 0;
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
    this.#stopListening = engine.topics.listen("charged", this.#wake);
    const { range, charges } = engine.store.outbox;
    if (range.one({ after: this.#ordinal }).first || charges.get({ after: 0, limit: 1 })) {
      this.#wake();
    }
  }

  /** Lands what is waiting, so that a reader sees what a run has just done. It never throws. */
  async catchUp(): Promise<void> {
    await this.#drain(MAX_SLICES_WAITED_FOR);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#engine.observers.delete(this.#wake);
    this.#stopListening();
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
      const { last: goal = 0 } = range();
      if (this.#pipeline.keepsNothing && goal > 0) this.#advanceTo(goal);
      for (let slices = 0; this.#ordinal < goal && slices < maxSlices; slices++) {
        while (this.#away) await this.#away;
        const { first } = range();
        if (this.#isStopped || first === undefined || first > goal) break;
        if (goal - this.#ordinal > LONG_BACKLOG_ROWS) this.#thread.want();
        await this.#land({ first, last: Math.min(first + SLICE_ROWS - 1, goal) });
      }
      while (this.#away) await this.#away;
      if (this.#isStopped) return true;
      const tookAllCharges = this.#landCharges();
      this.#isTroubled = false;
      return range().first === undefined && tookAllCharges;
    } catch (error) {
      this.#noteTrouble(error);
      return false;
    }
  }

  async #land(slice: Slice): Promise<void> {
    const advance = (landed: Landed): void => {
      for (const problem of landed.problems) this.#engine.report(new Error(problem));
      this.#advanceTo(landed.ordinal);
    };
    const away = this.#thread.land(slice)?.then(advance).finally(() => this.#away = undefined);
    this.#away = away?.catch(() => {});
    if (!away) advance(landSlice(this.#engine.store, this.#pipeline, slice));
    await (away ?? yieldToEventLoop());
  }

  /** Tells whether it took them all. */
  #landCharges(): boolean {
    const { store } = this.#engine;
    const charges = store.outbox.charges.all({ after: this.#chargeId, limit: SLICE_CHARGES });
    if (charges.length === 0) return true;
    const lastId = charges.at(-1)!.id;
    const pipeline = this.#pipeline;
    this.#chargeId = pipeline.keepsNothing ? lastId : landCharges(store, pipeline, charges);
    this.#advanceTo(this.#ordinal);
    return charges.length < SLICE_CHARGES && this.#chargeId === lastId;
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
    const { keeper, keepsNothing } = this.#pipeline;
    try {
      // The spans must be on disk before the mark says that they are.
      if (!keepsNothing) await keeper.transact(({ settings }) => settings.touch.run());
      await store.transact(() => {
        store.outbox.setMark.run({ ordinal });
        store.outbox.deleteCharges.run({ upTo: chargeId });
      });
      this.#savedChargeId = chargeId;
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
