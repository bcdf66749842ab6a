// Turns the journal into spans, a moment after the commit and off the runs' own path.
//
// How far it has come is kept in memory and saved late, as a mark in the run store: after a crash
// some rows are read twice, which writes the same spans again.

import type { Engine } from "../../engine/engine.ts";
import { explain } from "../../errors.ts";
import type { OutboxRow } from "../../store/outbox.ts";
import { breathe } from "../breathe.ts";
import type { Pipeline } from "../pipeline.ts";
import type { SpanBatch } from "../span_batch.ts";
import { spansOfRow } from "./row_spans.ts";
import { RunView } from "./run_view.ts";

/** Long enough that most steps are over, and so are written once. */
const GATHER_MS = 500;
const SAVE_MARK_MS = 2000;
const RETRY_MS = 1000;
const SLICE_ROWS = 1000;
/** How much of a backlog a reader, or a daemon that is stopping, waits for. */
const MAX_SLICES_WAITED_FOR = 8;

export class Outbox implements AsyncDisposable {
  readonly #engine: Engine;
  readonly #pipeline: Pipeline;
  /** The endings of runs that still have a process, whose turn is charged when that has gone. */
  readonly #unsettled = new Set<OutboxRow>();
  #ordinal: number;
  #savedOrdinal: number;
  #cancelDrain: (() => void) | undefined;
  #cancelSave: (() => void) | undefined;
  #isTroubled = false;
  #isStopped = false;

  constructor(engine: Engine, pipeline: Pipeline) {
    this.#engine = engine;
    this.#pipeline = pipeline;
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
      let { first, last: goal = 0 } = range();
      if (this.#pipeline.keepsNothing && first) this.#advanceTo(goal);
      for (let slices = 0; first && this.#ordinal < goal && slices < maxSlices; slices++) {
        this.#landSlice(first, Math.min(first + SLICE_ROWS - 1, goal));
        await breathe();
        if (this.#isStopped) return true;
        first = range().first;
      }
      this.#isTroubled = false;
      return range().first === undefined && this.#unsettled.size === 0;
    } catch (error) {
      this.#noteTrouble(error);
      return false;
    }
  }

  #landSlice(first: number, last: number): void {
    const views = new Map<string, RunView>();
    const { store } = this.#engine;
    const fill = (batch: SpanBatch): number => {
      for (const row of store.outbox.rows.all({ first, last })) {
        if (batch.isFull) return row.ordinal - 1;
        this.#land(batch, row, views);
      }
      return last;
    };
    this.#advanceTo(store.reading(() => this.#pipeline.write(fill)));
  }

  #land(batch: SpanBatch, row: OutboxRow, views: Map<string, RunView>): void {
    const { store } = this.#engine;
    let view = views.get(row.runId);
    if (!view) {
      const run = store.outbox.run.get({ id: row.runId });
      if (!run) return;
      views.set(row.runId, view = new RunView(store, run));
    }
    const { project, traceId, form } = view.run;
    if (!this.#pipeline.keeps(project, traceId)) return;
    try {
      for (const span of spansOfRow(view, row)) batch.add(span);
    } catch (error) {
      // A value can nest too deeply to be walked, and its row must not hold up all that follow.
      if (!(error instanceof RangeError)) throw error;
      this.#engine.report(new Error(`A span of run ${row.runId} is left out: ${explain(error)}`));
    }
    if (form === "state" && row.kind === "run_ended" && this.#hasProcess(row)) {
      this.#unsettled.add(row);
    }
  }

  #hasProcess({ runId }: OutboxRow): boolean {
    return this.#engine.store.outbox.processOfEndedAttempt.get({ runId }) !== undefined;
  }

  #settle(): void {
    for (const row of this.#unsettled) {
      if (this.#hasProcess(row)) continue;
      this.#pipeline.write((batch) => this.#land(batch, row, new Map()));
      this.#unsettled.delete(row);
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
