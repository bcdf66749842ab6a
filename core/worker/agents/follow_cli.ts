// Running one turn of an agent CLI that prints JSON lines.

import type { Clock } from "../../base/clock.ts";
import type { JsonObject } from "../../base/json.ts";
import { Excerpt, failureReason } from "../../base/text.ts";
import type { ProcessEnd, ProcessSpec, Slot } from "../processes/process.ts";
import type { Conversation, Spending, Turn, TurnEvent, TurnObserver } from "./backend.ts";
import { JsonLines, MAX_LINE_CHARS } from "./json_lines.ts";

export interface MessageReader {
  read(message: JsonObject): TurnEvent[];
  readonly meter: { costUsd(): number | Promise<number>; reading(): Spending | Promise<Spending> };
  /** Whether the CLI has nothing left to do but exit. */
  readonly isComplete: boolean;
}

export interface CliEnd {
  end: ProcessEnd;
  /** The end of its error output, which may explain an exit with no answer. */
  errorOutput: string;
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
  const grace = new ExitGrace(clock);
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
    grace.suspend();
    // All are read before any is passed on, so that a stop never loses a result that has arrived.
    const events = messages.flatMap((message) => reader.read(message));
    for (const event of [...await spending(), ...events]) {
      if (!isOver) await observer(event);
    }
    if (reader.isComplete && !isOver) grace.run();
    else grace.reset();
  }

  try {
    const end = await slot.run({
      ...spec,
      signal: AbortSignal.any([spec.signal, grace.expired]),
      onOutput: (stream, text) => stream === "stdout" ? take(lines.add(text)) : stderr.add(text),
    });
    await take(lines.endLine());
    const errorOutput = lines.overlongCount > 0
      ? `it sent a line of more than ${MAX_LINE_CHARS} characters. Ask for large output in a file`
      : failureReason(stderr.tail, lines.plainText.tail);
    return { end: grace.expired.aborted ? { kind: "timed_out" } : end, errorOutput };
  } finally {
    isOver = true;
    grace.reset();
  }
}

/** How long a CLI that has nothing left to do is given to exit. */
export const EXIT_GRACE_MS = 3000;

/** The deadline for exiting. More output does not extend it, but is handled before it fires. */
class ExitGrace {
  readonly #clock: Clock;
  readonly #expiry = new AbortController();
  readonly expired: AbortSignal = this.#expiry.signal;
  #deadlineMs: number | undefined;
  #cancelAlarm: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  run(): void {
    this.suspend();
    this.#deadlineMs ??= this.#clock.nowMs() + EXIT_GRACE_MS;
    this.#cancelAlarm = this.#clock.alarm(this.#deadlineMs, () => this.#expiry.abort());
  }

  suspend(): void {
    this.#cancelAlarm?.();
  }

  reset(): void {
    this.suspend();
    this.#deadlineMs = undefined;
  }
}

/** Starts fresh if the conversation is another backend's, as after a call between workflows. */
export function withOwnHistory(turn: Turn, backend: Conversation["backend"]): Turn {
  const isForeign = "conversation" in turn.history && turn.history.conversation.backend !== backend;
  return isForeign ? { ...turn, history: { kind: "fresh" } } : turn;
}
