import type { Clock } from "../../clock.ts";
import type { JsonObject } from "../../json.ts";
import { JsonLines, MAX_LINE_CHARS } from "../agents/json_lines.ts";
import type { Backend, Turn, TurnObserver, TurnResult } from "../backend.ts";
import { Excerpt } from "../excerpt.ts";
import type { Slot } from "../process.ts";
import { claudeCommand } from "./command.ts";
import { decideOutcome } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

/** How long a CLI that has nothing left to do is given to exit. */
export const EXIT_GRACE_MS = 3000;

export function createClaudeBackend(clock: Clock): Backend {
  return { runTurn: (slot, turn, observer) => runTurn(clock, slot, turn, observer) };
}

async function runTurn(
  clock: Clock,
  slot: Slot,
  turn: Turn,
  observer: TurnObserver,
): Promise<TurnResult> {
  if (turn.maxCostUsd !== undefined && turn.maxCostUsd <= 0) {
    slot.release();
    return { kind: "out_of_budget", costUsd: 0 };
  }
  const transcript = new Transcript(turn.history);
  const lines = new JsonLines();
  const stderr = new Excerpt();
  const grace = new ExitGrace(clock);
  let isOver = false;

  async function take(messages: JsonObject[]): Promise<void> {
    grace.suspend();
    // All are read before any is passed on, so that a stop never loses a result that has arrived.
    for (const event of messages.flatMap((message) => transcript.read(message))) {
      if (!isOver) await observer(event);
    }
    if (transcript.isComplete && !isOver) grace.run();
    else grace.reset();
  }

  try {
    const end = await slot.run({
      ...turn,
      ...claudeCommand(turn),
      signal: AbortSignal.any([turn.signal, grace.expired]),
      onOutput: (stream, text) => stream === "stdout" ? take(lines.add(text)) : stderr.add(text),
    });
    await take(lines.endLine());
    const complaint = lines.overlongCount > 0
      ? `it sent a line of more than ${MAX_LINE_CHARS} characters. Ask for large output in a file`
      : stderr.head.trim();
    const outcome = decideOutcome(
      transcript.conclusion,
      grace.expired.aborted ? { kind: "timed_out" } : end,
      complaint,
    );
    return { ...outcome, ...transcript.meter.reading() };
  } finally {
    isOver = true;
    grace.reset();
  }
}

/** A deadline that further chatter does not put off, and that never falls while some is read. */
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
