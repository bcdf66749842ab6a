import { toWire } from "../casing.ts";
import { messageOf, StepFailure } from "../errors.ts";
import { toJson } from "../json.ts";
import type { StepError, Usage } from "../types/runs.ts";

/** The daemon's limit on a request, minus space for the claim's other fields. */
const MAX_RESULT_BYTES = 32 * 1024 * 1024 - 64 * 1024;
const MAX_MESSAGE_CHARS = 8192;
/** At most 12 MiB as UTF-8. A single result may be larger. */
export const MAX_BATCH_CHARS = 4 * 1024 * 1024;

export type Outcome = { output: unknown; state: unknown } | { error: StepError };

/** The calls that a function has made, as JSON. */
type Progress = { progressJson: string; keepsLease: boolean };

export function reportOf(outcome: Outcome, given: Usage | undefined): object {
  const usage = given && toWire(given);
  return "error" in outcome
    ? { fail: { error: toWire(outcome.error), usage } }
    : { complete: { ...outcome, usage } };
}

/** A step's outcome or a function's progress, serialized for a claim request. */
export class Result {
  readonly leaseId: string;
  json = "";
  /** Whether the lease goes on once the daemon has taken it. */
  keepsLease = false;
  /** Set after a batch that held it was refused, to find which result was the cause. */
  mustSendAlone = false;
  #usage: Usage | undefined;
  #hasBeenReplaced = false;

  /** Serializes at once, so that later changes to the handler's objects have no effect. */
  constructor(leaseId: string, outcome: Outcome | Progress, usage?: Usage) {
    this.leaseId = leaseId;
    this.#usage = usage;
    if ("progressJson" in outcome) {
      this.json = `{"lease_id":${JSON.stringify(leaseId)},"progress":${outcome.progressJson}}`;
      this.keepsLease = outcome.keepsLease;
    } else this.#write(outcome);
  }

  /**
   * Turns a result that cannot be sent into a fatal failure. That keeps the usage, unless it cannot
   * be sent either. Gives false if there is nothing left to drop.
   */
  replaceWithFailure(cause: string): boolean {
    if (this.#hasBeenReplaced) {
      if (!this.#usage) return false;
      this.#usage = undefined;
    }
    this.#hasBeenReplaced = true;
    this.keepsLease = false;
    this.#write({ error: stepErrorOf(`The step's result cannot be sent: ${cause}`) });
    return true;
  }

  #write(outcome: Outcome): void {
    try {
      this.json = toJson({ lease_id: this.leaseId, ...reportOf(outcome, this.#usage) });
      // The daemon may hang up on such a body, which would look like an outage for ever.
      if (isTooLarge(this.json)) this.replaceWithFailure("it is larger than 32 MiB");
    } catch (error) {
      this.replaceWithFailure(`it is not JSON: ${messageOf(error)}`);
    }
  }
}

export function stepErrorOf(thrown: unknown): StepError {
  const message = messageOf(thrown).slice(0, MAX_MESSAGE_CHARS);
  if (thrown instanceof StepFailure) {
    const retryAfterMs = thrown.retryAfterMs
      ? Math.max(0, Math.ceil(thrown.retryAfterMs))
      : undefined;
    return { class: thrown.class, message, details: thrown.details, retryAfterMs };
  }
  const stack = thrown instanceof Error ? thrown.stack?.slice(0, MAX_MESSAGE_CHARS) : undefined;
  return { class: "fatal", message, details: stack && { stack } };
}

export function isTooLarge(json: string): boolean {
  // No UTF-16 unit takes more than three bytes, so most results need no counting.
  return json.length * 3 > MAX_RESULT_BYTES &&
    new TextEncoder().encode(json).length > MAX_RESULT_BYTES;
}

/** The results that wait for a request, oldest first. */
export class ResultQueue {
  readonly #results: Result[] = [];

  get isEmpty(): boolean {
    return this.#results.length === 0;
  }

  add(result: Result): void {
    this.#results.push(result);
  }

  /** Takes out as many as one request may carry. */
  takeBatch(most: number): Result[] {
    let count = 0;
    let chars = 0;
    for (const { json, mustSendAlone } of this.#results) {
      chars += mustSendAlone ? Infinity : json.length;
      if (chars > MAX_BATCH_CHARS || count === most) break;
      count++;
    }
    return this.#results.splice(0, Math.max(1, count));
  }
}
