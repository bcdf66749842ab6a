// The daemon answers a held start when its run has ended. Those of one turn of the event loop share
// a request, which costs both sides far less than one each.

import { ApiError } from "../errors.ts";
import type { Connection } from "../http/connection.ts";
import { nextTurn } from "../timers.ts";

export const RUNS_PATH = "/v1/api/runs";
/** Under the time that the daemon and most proxies allow a request. */
export const LONGEST_HOLD_MS = 20_000;

const MAX_PER_REQUEST = 100;
const MAX_SHARED_CHARS = 64 * 1024;

interface Waiting {
  /** The start as an object in JSON, with an idempotency key and no `wait_ms`. */
  json: string;
  resolve(run: unknown): void;
  reject(error: unknown): void;
}

export class HeldStarts {
  readonly #connection: Connection;
  readonly #waiting: Waiting[] = [];

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** One try. It gives the run as the wire has it. */
  send(json: string, waitMs: number, signal: AbortSignal | undefined): Promise<unknown> {
    const mayShare = !signal && waitMs === LONGEST_HOLD_MS && json.length <= MAX_SHARED_CHARS;
    if (!mayShare) return this.#sendAlone(json, waitMs, signal);
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ json, resolve, reject }) === 1) nextTurn(() => this.#flush());
    });
  }

  #flush(): void {
    while (this.#waiting.length > 0) this.#sendShared(this.#waiting.splice(0, MAX_PER_REQUEST));
  }

  async #sendShared(starts: Waiting[]): Promise<void> {
    const untilMs = performance.now() + LONGEST_HOLD_MS;
    const unanswered = new Map(starts.map((start, index) => [String(index), start]));
    // Whatever goes wrong with the shared request, each start then meets it, or not, on its own.
    if (starts.length > 1) await this.#readAnswers(starts, unanswered).catch(() => {});
    const leftMs = Math.max(0, Math.ceil(untilMs - performance.now()));
    for (const { json, resolve, reject } of unanswered.values()) {
      this.#sendAlone(json, leftMs).then(resolve, reject);
    }
  }

  async #readAnswers(starts: Waiting[], unanswered: Map<string, Waiting>): Promise<void> {
    const json = `{"wait_ms":${LONGEST_HOLD_MS},"runs":[${starts.map(({ json }) => json).join()}]}`;
    for await (const { id = "", data } of this.#connection.stream(`${RUNS_PATH}/batch`, {}, json)) {
      const { status, body } = data as { status: number; body: unknown };
      if (status === 200) unanswered.get(id)?.resolve(body);
      else unanswered.get(id)?.reject(new ApiError(status, body));
      unanswered.delete(id);
    }
  }

  #sendAlone(start: string, waitMs: number, signal?: AbortSignal): Promise<unknown> {
    const json = `{"wait_ms":${waitMs},${start.slice(1)}`;
    return this.#connection.send("POST", RUNS_PATH, { json, waitMs, signal });
  }
}
