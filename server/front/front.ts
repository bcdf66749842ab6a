// PostgreSQL's driver blocks the daemon's thread, so another thread owns the port (thread_main.ts).
// This is the daemon's end of it. It lasts as long as the process, whether that leads or stands by.

import { blockedSince } from "../../core/base/blocked.ts";
import { sleep, systemClock } from "../../core/base/clock.ts";
import { RaylineError } from "../../core/base/errors.ts";
import { startPackedThread } from "../../core/base/threads.ts";
import { type Handler, LAST_REPLIES_MS, type Server } from "../http/listen.ts";
import { type FromFront, type Role, send, type SentBody, type SentRequest } from "./messages.ts";

/** The build sets this to the packed bundle of `thread_main.ts`. It is unset when run from source. */
declare const BUNDLED_FRONT: string | undefined;

export interface Front extends AsyncDisposable {
  addr: Deno.NetAddr;
  /** Passes requests to `handle`, until the result is shut down. */
  lead(handle: Handler): Server;
  refuseAs(role: Exclude<Role, "leader">): void;
}

export async function openFront(
  host: string,
  port: number,
  report: (error: unknown) => void,
): Promise<Front> {
  const thread = typeof BUNDLED_FRONT === "string"
    ? startPackedThread(BUNDLED_FRONT)
    : new Worker(import.meta.resolve("./thread_main.ts"), { type: "module" });
  send(thread, { kind: "listen", host, port, blockedSince });
  const first = await new Promise<FromFront>((resolve) => {
    thread.onmessage = ({ data }) => resolve(data);
  });
  if (first.kind !== "listening") {
    thread.terminate();
    throw new RaylineError({ code: "unavailable", message: Object(first).message });
  }
  const { addr } = first;
  const inFlight = new Map<number, { hungUp: AbortController; answered: Promise<void> }>();
  const closed = Promise.withResolvers<void>();
  let handle: Handler;

  async function answer({ id, url, peer, ...init }: SentRequest, signal: AbortSignal) {
    try {
      const request = requestOf(url, { ...init, signal });
      const response = request ? await handle(request, peer) : new Response(null, { status: 400 });
      const { status, headers } = response;
      const sent = { status, headers: [...headers], body: await bodyOf(response) };
      send(thread, { kind: "response", id, ...sent, isOwner: peer.isOwner });
    } catch (error) {
      report(error);
      send(thread, { kind: "response", id, status: 500, headers: [], body: null });
    }
    // The rest of a body that was refused unread would otherwise be kept.
    if (init.body instanceof ReadableStream) init.body.cancel().catch(() => {});
  }

  thread.onmessage = ({ data }: MessageEvent<FromFront>) => {
    if (data.kind === "request") {
      const hungUp = new AbortController();
      const answered = answer(data, hungUp.signal).finally(() => inFlight.delete(data.id));
      inFlight.set(data.id, { hungUp, answered });
    } else if (data.kind === "hung_up") inFlight.get(data.id)?.hungUp.abort();
    else if (data.kind === "error") report(data.message);
    else closed.resolve();
  };

  const refuseAs: Front["refuseAs"] = (role) => send(thread, { kind: "role", role });
  return {
    addr,
    refuseAs,
    lead(handler) {
      handle = handler;
      send(thread, { kind: "role", role: "leader" });
      return {
        addr,
        async shutdown() {
          refuseAs("standby");
          await Promise.all([...inFlight.values()].map(({ answered }) => answered));
        },
      };
    },
    async [Symbol.asyncDispose]() {
      send(thread, { kind: "close" });
      await Promise.race([closed.promise, sleep(systemClock, LAST_REPLIES_MS)]);
      thread.terminate();
    },
  };
}

/** Unset for what a server takes and `Request` does not, such as TRACE or a `Host` that is no name. */
function requestOf(url: string, init: RequestInit): Request | undefined {
  try {
    return new Request(url, init);
  } catch {
    return undefined;
  }
}

/** JSON is never slow to come, so it can be read ahead to see whether it is all in one piece. */
async function bodyOf({ body, headers }: Response): Promise<SentBody> {
  if (!body || headers.get("content-type") !== "application/json") return body;
  const chunks = body.values();
  const [first, second] = [await chunks.next(), await chunks.next()];
  if (first.done || second.done) return first.value ?? new Uint8Array();
  return ReadableStream.from((async function* () {
    try {
      yield* [first.value, second.value];
      yield* chunks;
    } finally {
      await chunks.return?.();
    }
  })());
}
