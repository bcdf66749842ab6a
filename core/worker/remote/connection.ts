// A worker's calls to its daemon. Each is idempotent, and is tried until the daemon answers.

import { Buffer } from "node:buffer";
import { Endpoints, type Target } from "../../../protocol/endpoints.ts";
import type {
  WorkerCallName,
  WorkerIdentity,
  WorkerRequest,
} from "../../../protocol/requests/workers.ts";
import { type Clock, sleep } from "../../base/clock.ts";
import { explain, RaylineError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { fetchOutgoing } from "../../base/outgoing.ts";
import { VERSION } from "../../base/version.ts";
import type { Blobs } from "../blobs.ts";
import { VERSION_HEADER, WORKER_PATH, type WorkerReplies } from "./wire.ts";

const FIRST_RETRY_MS = 50;
/** A daemon that is stopping may fail a call that the next one takes. */
const MAX_INTERNAL_ERRORS = 3;
const USUAL_TIMEOUT_MS = 120_000;
/** For a call that goes on once its caller is stopping. */
const LAST_TRY_MS = 5000;

export interface ConnectionOptions {
  /** The daemon's, or those of a leader and its standbys. */
  urls: string[];
  key?: string;
  worker: WorkerIdentity;
  clock: Clock;
  log: Log;
}

export interface CallOptions {
  /** Once it aborts, the call is not tried again. */
  signal: AbortSignal;
  /** Set for a long poll, which also ends at once when `signal` aborts. */
  pollTimeoutMs?: number;
  onTry?(): void;
}

export class Connection {
  /** The longest wait between two tries. */
  maxRetryMs = 1000;
  readonly #options: ConnectionOptions;
  readonly #endpoints: Endpoints;
  #isDown = false;
  #hasConnected = false;

  constructor(options: ConnectionOptions) {
    this.#options = options;
    const urls = options.urls.map((url) => url.replace(/\/+$/, ""));
    this.#endpoints = new Endpoints(urls, async (url, path, timeoutMs) => {
      const signal = AbortSignal.timeout(timeoutMs);
      const response = await fetchOutgoing(url + path, { redirect: "manual", signal });
      await response.body?.cancel();
      return response.status;
    });
  }

  /** Rejects with a `RaylineError` if the daemon refuses. Its code is `forbidden` if it always will. */
  async call<Name extends WorkerCallName>(
    name: Name,
    request: Omit<WorkerRequest<Name>, "worker">,
    options: CallOptions,
  ): Promise<WorkerReplies[Name]> {
    const { worker, clock, log } = this.#options;
    const body = JSON.stringify({ ...request, worker });
    for (let tries = 0, internalErrors = 0;; tries++) {
      const target = await this.#endpoints.choose();
      const { url } = target;
      try {
        options.onTry?.();
        const reply = await this.#post(target, name, body, options);
        if (this.#isDown) log({ level: "info", event: "connected", message: `Reached ${url}` });
        this.#isDown = false;
        this.#hasConnected = true;
        return reply as WorkerReplies[Name];
      } catch (error) {
        const isFinal = error instanceof RaylineError &&
          (error.details?.status !== 500 || ++internalErrors === MAX_INTERNAL_ERRORS);
        if (isFinal || options.signal.aborted) throw error;
        // All that a failed fetch says itself is that it failed.
        const cause = error instanceof TypeError && error.cause || error;
        const message = `Cannot reach ${url}, and will keep trying: ${explain(cause)}`;
        if (!this.#isDown) log({ level: "warn", event: "disconnected", message });
        this.#isDown = true;
        await sleep(clock, Math.min(FIRST_RETRY_MS * 2 ** tries, this.maxRetryMs));
      }
    }
  }

  blobs(leaseId: string, signal: AbortSignal): Blobs {
    return {
      missing: async (hashes) =>
        hashes.length === 0
          ? []
          : (await this.call("missing-blobs", { leaseId, hashes }, { signal })).hashes,
      write: async (written) => {
        const bodies = [...written]
          .map(([hash, body]): [string, string] => [hash, Buffer.from(body).toString("base64")]);
        await this.call("write-blobs", { leaseId, bodies }, { signal });
      },
      read: async (hashes) =>
        (await this.call("read-blobs", { leaseId, hashes }, { signal })).bodies
          .map((body) => Buffer.from(body, "base64")),
    };
  }

  async #post(target: Target, name: string, body: string, options: CallOptions): Promise<unknown> {
    const { key, clock } = this.#options;
    const { signal, pollTimeoutMs } = options;
    const ended = new AbortController();
    using held = new DisposableStack();
    const endIn = (durationMs: number) =>
      held.defer(
        clock.alarm(clock.nowMs() + durationMs, () => ended.abort(new Error("it did not answer"))),
      );
    const onAbort = () => endIn(pollTimeoutMs === undefined ? LAST_TRY_MS : 0);
    endIn(pollTimeoutMs ?? USUAL_TIMEOUT_MS);
    if (signal.aborted) onAbort();
    signal.addEventListener("abort", onAbort);
    held.defer(() => signal.removeEventListener("abort", onAbort));
    target.signal?.addEventListener("abort", () => ended.abort(target.signal?.reason));
    let status: number | undefined = undefined;
    held.defer(() => target.done(status));

    const response = await fetchOutgoing(`${target.url}${WORKER_PATH}/${name}`, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        [VERSION_HEADER]: VERSION,
        ...key && { authorization: `Bearer ${key}` },
      },
      body,
      redirect: "manual",
      signal: ended.signal,
    });
    const text = await response.text();
    status = response.status;
    if (response.ok && text.startsWith("{")) return JSON.parse(text);
    throw this.#refusal(target.url, status, text);
  }

  #refusal(url: string, status: number, text: string): Error {
    const said = messageIn(text) ?? `status ${status}`;
    if (status >= 502 || status === 408 || status === 429) return new Error(said);
    if (status === 404 || status < 400) {
      // Some proxies answer so while the daemon restarts.
      if (this.#hasConnected) return new Error(said);
      return new RaylineError({
        code: "forbidden",
        message: `${url} takes no workers, and this one is ray ${VERSION}`,
        hint: "Check the address, and that the daemon is of the same version",
      });
    }
    if (status !== 401 && status !== 403) {
      return new RaylineError({ code: "bad_request", message: said, details: { status } });
    }
    if (status === 403) {
      return new RaylineError({ code: "forbidden", message: `${url} refused: ${said}` });
    }
    const { key, worker: { queues } } = this.#options;
    return new RaylineError({
      code: "forbidden",
      message: key ? `${url} does not know the key in RAY_KEY` : `${url} needs a key`,
      hint: "Set RAY_KEY to one that is made on the daemon's machine with: " +
        `ray keys add NAME --scopes worker --queues ${queues.join()}`,
    });
  }
}

function messageIn(text: string): string | undefined {
  try {
    return JSON.parse(text).message;
  } catch {
    return undefined;
  }
}
