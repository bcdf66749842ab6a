// A connection to PostgreSQL whose calls block. The library is asynchronous, so it runs on a thread
// of its own (thread_main.ts), which all the connections of the calling thread share.

import process from "node:process";
import { blockedSince } from "../../base/blocked.ts";
import { startPackedThread } from "../../base/threads.ts";
import type { Channel, Failure, Loss, Reply, Request } from "./messages.ts";

/** The build sets this to the compressed bundle of `thread_main.ts`. It is unset when run from source. */
declare const BUNDLED_POSTGRES: string | undefined;

/** How long the thread outlives its last connection. A standby opens one after another. */
const LINGER_MS = 1000;

const open = new Map<number, Connection>();
let thread: Worker | undefined;
let lastId = 0;
let stopTimer: ReturnType<typeof setTimeout> | undefined;

export class Connection {
  /** Set once the connection is of no more use. It is never made again. */
  failure: Failure | undefined;
  readonly #id = ++lastId;
  readonly #port: MessagePort;
  readonly #signal = new Int32Array(new SharedArrayBuffer(4));
  readonly #onLoss: (failure: Failure) => void;

  constructor(onLoss: (failure: Failure) => void) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.#onLoss = onLoss;
    const channel: Channel = { id: this.#id, port: port2, signal: this.#signal };
    clearTimeout(stopTimer);
    (thread ??= startThread()).postMessage(channel, [port2]);
    open.set(this.#id, this);
  }

  /** The thread keeps the session's timeouts. `waitMs` is for a thread that has died. */
  call<T>(request: Request, waitMs: number): Reply<T> {
    if (this.failure) return { failure: this.failure };
    Atomics.store(this.#signal, 0, 0);
    this.#port.postMessage(request);
    const deadlineMs = performance.now() + waitMs;
    blockedSince[0] = Date.now();
    // The wake-up of the last reply may come late, when that reply was read without waiting.
    while (Atomics.load(this.#signal, 0) === 0 && performance.now() < deadlineMs) {
      Atomics.wait(this.#signal, 0, 0, deadlineMs - performance.now());
    }
    // Not imported, since loading it would cost every start of ray.
    const { receiveMessageOnPort } = process.getBuiltinModule("node:worker_threads");
    blockedSince[0] = 0;
    const port = this.#port as unknown as Parameters<typeof receiveMessageOnPort>[0];
    const reply: Reply<T> = receiveMessageOnPort(port)?.message ??
      { failure: threadFailure("it does not answer") };
    if ("failure" in reply && reply.failure.kind === "lost") this.lose(reply.failure);
    return reply;
  }

  lose(failure: Failure): void {
    if (this.failure) return;
    this.failure = failure;
    this.#port.postMessage("close" satisfies Request);
    this.#onLoss(failure);
  }

  /** Returns once the server has ended the session, and so has freed its locks. */
  close(waitMs: number): void {
    if (!open.delete(this.#id)) return;
    this.call("close", waitMs);
    this.failure ??= { kind: "lost", code: "unavailable", message: "The store is closed" };
    this.#port.close();
    if (open.size > 0) return;
    stopTimer = setTimeout(stopThread, LINGER_MS);
    Deno.unrefTimer(Number(stopTimer));
  }
}

function startThread(): Worker {
  const worker = typeof BUNDLED_POSTGRES === "string"
    ? startPackedThread(BUNDLED_POSTGRES)
    : new Worker(import.meta.resolve("./thread_main.ts"), { type: "module" });
  worker.onmessage = ({ data }: MessageEvent<Loss>) => open.get(data.id)?.lose(data.failure);
  worker.onerror = (event) => {
    event.preventDefault();
    for (const connection of open.values()) connection.lose(threadFailure(event.message));
    if (thread === worker) stopThread();
  };
  return worker;
}

function stopThread(): void {
  thread?.terminate();
  thread = undefined;
}

function threadFailure(cause: string): Failure {
  const message = `The thread that talks to PostgreSQL has failed: ${cause}`;
  return { kind: "lost", code: "unavailable", message };
}
