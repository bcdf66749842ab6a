// Running one turn of an agent CLI that prints JSON lines.

import type { Clock } from "../../base/clock.ts";
import type { JsonObject } from "../../base/json.ts";
import { Excerpt, failureReason } from "../../base/text.ts";
import type { ProcessEnd, ProcessSpec, Slot } from "../processes/process.ts";
import {
  type Backend,
  belongsTo,
  type Spending,
  type TurnEvent,
  type TurnObserver,
} from "./backend.ts";
import { JsonLines, MAX_LINE_CHARS } from "./json_lines.ts";

/** How long a CLI that has nothing left to do is given to exit. More output does not extend it. */
export const EXIT_GRACE_MS = 3000;

export interface MessageReader {
  read(message: JsonObject): TurnEvent[];
  /** Called once the events of `messages` have been passed on, to write whatever they call for. */
  respond?(messages: JsonObject[]): void;
  readonly meter: { costUsd(): number | Promise<number>; reading(): Spending | Promise<Spending> };
  /** Whether the CLI has nothing left to do but exit. */
  readonly isComplete: boolean;
}

export interface CliEnd {
  end: ProcessEnd;
  /** The end of its error output, which may explain an exit with no answer. */
  errorOutput: string;
}

/** Adds to `runTurn` what every CLI needs. */
export function cliBackend(backend: string, runTurn: Backend["runTurn"]): Backend {
  return {
    keepsFiles: true,
    async runTurn(slot, turn, observer) {
      if (turn.maxCostUsd !== undefined && turn.maxCostUsd <= 0) {
        slot.release();
        return { kind: "out_of_budget", costUsd: 0 };
      }
      const { history, options } = turn;
      const isOwn = !("conversation" in history) ||
        belongsTo(history.conversation, { backend, options });
      return await runTurn(slot, isOwn ? turn : { ...turn, history: { kind: "fresh" } }, observer);
    },
  };
}

/** Runs a CLI that prints one JSON message a line, and passes on what `reader` makes of them. */
export async function followCli(
  clock: Clock,
  slot: Slot,
  spec: Omit<ProcessSpec, "onOutput">,
  reader: MessageReader,
  observer: TurnObserver,
): Promise<CliEnd> {
  const lines = new JsonLines();
  const stderr = new Excerpt();
  const overdue = new AbortController();
  let exitByMs: number | undefined;
  let cancelAlarm: (() => void) | undefined;
  let isOver = false;
  let reported: Spending = { costUsd: 0 };

  /** A `spending` event, if the cost has changed or the conversation has just become known. */
  async function spending(): Promise<TurnEvent[]> {
    const isSameCost = await reader.meter.costUsd() === reported.costUsd;
    if (isSameCost && reported.conversation) return [];
    reported = await reader.meter.reading();
    return isSameCost && !reported.conversation ? [] : [{ kind: "spending", ...reported }];
  }

  async function take(messages: JsonObject[]): Promise<void> {
    cancelAlarm?.();
    // All are read before any is passed on, so that a stop never loses a result that has arrived.
    const events = messages.flatMap((message) => reader.read(message));
    for (const event of [...await spending(), ...events]) {
      if (!isOver) await observer(event);
    }
    if (!isOver) reader.respond?.(messages);
    if (!reader.isComplete || isOver) return void (exitByMs = undefined);
    cancelAlarm = clock.alarm(exitByMs ??= clock.nowMs() + EXIT_GRACE_MS, () => overdue.abort());
  }

  try {
    const end = await slot.run({
      ...spec,
      signal: AbortSignal.any([spec.signal, overdue.signal]),
      onOutput: (stream, text) => stream === "stdout" ? take(lines.add(text)) : stderr.add(text),
    });
    await take(lines.endLine());
    const errorOutput = lines.overlongCount > 0
      ? `it sent a line of more than ${MAX_LINE_CHARS} characters. Ask for large output in a file`
      : failureReason(stderr.tail, lines.plainText.tail);
    return { end: overdue.signal.aborted ? { kind: "timed_out" } : end, errorOutput };
  } finally {
    isOver = true;
    cancelAlarm?.();
  }
}
