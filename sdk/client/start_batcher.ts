// A held start is a long poll, answered when its run ends. Those of one event loop turn are sent in
// one request, which costs both sides far less than one each.

import { ApiError } from "../errors.ts";
import type { Connection } from "../http/connection.ts";
import { nextTurn } from "../timers.ts";

export const RUNS_PATH = "/v1/api/runs";
/** Under the time that the daemon and most proxies allow a request. */
export const MAX_HOLD_MS = 20_000;

const MAX_PER_REQUEST = 100;
const MAX_SHARED_CHARS = 64 * 1024;

interface PendingStart {
  /** The start as an object in JSON, with an idempotency key and no `wait_ms`. */
  json: string;
  resolve(run: unknown): void;
  reject(error: unknown): void;
}

export class StartBatcher {
  readonly #connection: Connection;
  readonly #pending: PendingStart[] = [];

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** One try. It gives the run as the wire has it. */
  send(json: string, waitMs: number, signal: AbortSignal | undefined): Promise<unknown> {
    const mayShare = !signal && waitMs === MAX_HOLD_MS && json.length <= MAX_SHARED_CHARS;
    if (!mayShare) return this.#sendAlone(json, waitMs, signal);
    return new Promise((resolve, reject) => {
      if (this.#pending.push({ json, resolve, reject }) === 1) nextTurn(() => this.#flush());
    });
  }

  #flush(): void {
    while (this.#pending.length > 0) this.#sendShared(this.#pending.splice(0, MAX_PER_REQUEST));
  }

  async #sendShared(starts: PendingStart[]): Promise<void> {
    const untilMs = performance.now() + MAX_HOLD_MS;
    const unanswered = new Map(starts.map((start, index) => [String(index), start]));
    // If the batch fails, each unanswered start is sent alone and gets its own reply or error.
    if (starts.length > 1) await this.#readAnswers(starts, unanswered).catch(() => {});
    const leftMs = Math.max(0, Math.ceil(untilMs - performance.now()));
    for (const { json, resolve, reject } of unanswered.values()) {
      this.#sendAlone(json, leftMs).then(resolve, reject);
    }
  }

  async #readAnswers(starts: PendingStart[], unanswered: Map<string, PendingStart>): Promise<void> {
    const json = `{"wait_ms":${MAX_HOLD_MS},"runs":[${starts.map(({ json }) => json).join()}]}`;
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
