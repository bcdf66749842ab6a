import type { Engine } from "../../core/engine/engine.ts";
import { nextPage } from "../../core/engine/journal.ts";
import { getRun } from "../../core/engine/runs.ts";
import { stateEventOf } from "../../core/forms/state/events.ts";
import type { Entry } from "../../core/store/journal.ts";
import type { Store } from "../../core/store/store.ts";
import { stderr, stdout } from "./output.ts";
import { type Detail, progressLine } from "./progress.ts";
import { StatusBoard } from "./status_board.ts";

interface Look extends Detail {
  /** What the terminal's title starts with. */
  name: string;
  printsToStderr: boolean;
}

/** Shows a run's journal, each entry once: its prints, its progress, and the board under them. */
export class RunScreen implements Disposable {
  readonly board: StatusBoard;
  readonly #store: Store;
  readonly #runId: string;
  readonly #look: Look;
  #shownSeq: number;

  constructor({ store, clock }: Engine, runId: string, afterSeq: number, look: Look) {
    this.board = new StatusBoard(clock, look.name, () => getRun(store, runId).costUsd);
    this.#store = store;
    this.#runId = runId;
    this.#look = look;
    this.#shownSeq = afterSeq;
  }

  get isCaughtUp(): boolean {
    return this.#shownSeq === this.#store.journal.last.one({ runId: this.#runId }).seq;
  }

  /** Leaves the board hidden. */
  show(page: Entry[]): void {
    this.board.hide();
    for (const entry of page) {
      this.#shownSeq = entry.seq;
      const event = stateEventOf(entry);
      if (!event) continue;
      this.board.note(event, entry.atMs);
      if (event.kind === "print_output") {
        (this.#look.printsToStderr ? stderr : stdout).line(event.content);
      }
      const line = progressLine(event, this.#look);
      if (line) stderr.raw(`${line}\n`);
    }
  }

  /** What waited behind a question, or came as the steps were stopped. A resume starts past it. */
  showRest(): void {
    this.board.hide();
    for (let page; (page = nextPage(this.#store, this.#runId, this.#shownSeq));) {
      this.show(page.entries);
    }
  }

  [Symbol.dispose](): void {
    this.board.hide();
  }
}
