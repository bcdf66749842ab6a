import type { Clock } from "../../core/base/clock.ts";
import type { StateEvent } from "../../core/commands/local_run.ts";
import { dollars, elapsed, paint, sanitize, stderr } from "./output.ts";

const FRAME_MS = 100;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MAX_ROWS = 10;

// With wrapping off a long line stays one row, so the count of rows to erase is always right.
const NO_WRAP = "\x1b[?7l";
const WRAP = "\x1b[?7h";

interface Row {
  state: string;
  sinceMs: number;
  note?: string;
}

/** The rows under the progress lines, on a terminal: each agent's state, time and cost. */
export class StatusBoard implements Disposable {
  readonly #clock: Clock;
  readonly #name: string;
  readonly #startedMs: number;
  readonly #readTotalUsd: () => Promise<number>;
  readonly #rows = new Map<string, Row>();
  readonly #costsUsd = new Map<string, number>();
  #totalUsd = 0;
  #rowsShown = 0;
  #title = "";
  #cancelFrame?: () => void;

  constructor(clock: Clock, name: string, readTotalUsd: () => Promise<number>) {
    this.#clock = clock;
    this.#name = name;
    this.#readTotalUsd = readTotalUsd;
    this.#startedMs = clock.nowMs();
    this.#refreshTotal();
  }

  update(event: StateEvent, atMs: number): void {
    if (!("agent_id" in event)) return;
    const id = event.agent_id;
    const row = this.#rows.get(id);
    if (event.kind === "state_started") {
      this.#rows.set(id, { state: event.state_name, sinceMs: atMs });
      this.#title = this.#name ? `${this.#name}: ${event.state_name}` : event.state_name;
    } else if (event.kind === "state_completed") {
      this.#costsUsd.set(id, (this.#costsUsd.get(id) ?? 0) + event.cost_usd);
    } else if (event.kind === "agent_terminated" || event.kind === "agent_paused") {
      this.#rows.delete(id);
    } else if (event.kind === "agent_ask_started" && row) row.note = "waiting for an answer";
    else if (event.kind === "agent_ask_resumed" && row) row.note = "";
    else if (event.kind === "agent_resting" && row) row.note = event.rest;
    else if (event.kind === "tool_invocation" && row) row.note = event.tool_name;
  }

  show(): void {
    if (!stderr.isTerminal) return;
    this.#refreshTotal();
    const lines = this.#lines();
    const title = this.#title && `\x1b]2;${oneLine(this.#title)}\x07`;
    stderr.raw(`${this.#erasing()}${title}${NO_WRAP}${lines.join("\n")}\n${WRAP}`);
    this.#rowsShown = lines.length;
    this.#cancelFrame = this.#clock.alarm(this.#clock.nowMs() + FRAME_MS, () => this.show());
  }

  hide(): void {
    stderr.raw(this.#erasing());
  }

  [Symbol.dispose](): void {
    this.hide();
  }

  /** For the next frame. If the store fails, the run reports that, and the old total stays. */
  #refreshTotal(): void {
    this.#readTotalUsd().then((usd) => this.#totalUsd = usd, () => {});
  }

  #erasing(): string {
    this.#cancelFrame?.();
    const rows = this.#rowsShown;
    this.#rowsShown = 0;
    return rows === 0 ? "" : `\x1b[${rows}F\x1b[J`;
  }

  #lines(): string[] {
    const nowMs = this.#clock.nowMs();
    const spinner = paint("cyan", SPINNER.charAt(Math.floor(nowMs / FRAME_MS) % SPINNER.length));
    const maxRows = Math.max(0, Math.min(MAX_ROWS, Deno.consoleSize().rows - 3));
    const lines = [...this.#rows.entries().take(maxRows)].map(([id, row]) => {
      const cost = dollars(this.#costsUsd.get(id) ?? 0);
      const figures = oneLine(`${elapsed(nowMs - row.sinceMs)}  ${cost}  ${row.note ?? ""}`);
      const agent = paint("bold", oneLine(id));
      return `${spinner} ${agent}  ${oneLine(row.state)}  ${paint("dim", figures)}`;
    });
    const hidden = this.#rows.size - lines.length;
    const totals = `${elapsed(nowMs - this.#startedMs)}, ${dollars(this.#totalUsd)} so far`;
    return [...lines, paint("dim", `  ${hidden > 0 ? `${hidden} more agents, ` : ""}${totals}`)];
  }
}

function oneLine(text: string): string {
  return sanitize(text).replace(/\s/g, " ");
}
