import type { Clock } from "../../base/clock.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Spending, TurnEvent, TurnObserver } from "./backend.ts";
import { Excerpt, failureReason } from "../../base/text.ts";
import type { ProcessEnd, ProcessSpec, Slot } from "../processes/process.ts";
import { ExitGrace } from "./exit_grace.ts";
import { JsonLines, MAX_LINE_CHARS } from "./json_lines.ts";

export interface MessageReader {
  read(message: JsonObject): TurnEvent[];
  readonly meter: { costUsd(): number | Promise<number>; reading(): Spending | Promise<Spending> };
  /** Whether the CLI has nothing left to do but exit. */
  readonly isComplete: boolean;
}

export interface CliEnd {
  end: ProcessEnd;
  /** What may explain an exit that came with no answer. */
  complaint: string;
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
  let told: Spending = { costUsd: 0 };

  /** The cost when it has changed, and the conversation as soon as there is one. */
  async function spending(): Promise<TurnEvent[]> {
    const isSameCost = await reader.meter.costUsd() === told.costUsd;
    if (isSameCost && told.conversation) return [];
    told = await reader.meter.reading();
    return isSameCost && !told.conversation ? [] : [{ kind: "spending", ...told }];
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
    const complaint = lines.overlongCount > 0
      ? `it sent a line of more than ${MAX_LINE_CHARS} characters. Ask for large output in a file`
      : failureReason(stderr.tail, lines.plainText.tail);
    return { end: grace.expired.aborted ? { kind: "timed_out" } : end, complaint };
  } finally {
    isOver = true;
    grace.reset();
  }
}
