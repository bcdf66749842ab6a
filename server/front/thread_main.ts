// The program of the front thread, which owns the port of a daemon on PostgreSQL. It answers
// /healthz, refuses at once while the daemon cannot serve, and passes all else to the daemon's thread.

import { systemClock } from "../../core/base/clock.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { readHealth } from "../../core/views/health.ts";
import { NOT_LEADING } from "../../protocol/endpoints.ts";
import type { Peer } from "../http/access/owner.ts";
import { listen, type Server } from "../http/listen.ts";
import { refusalOf } from "../http/refusal.ts";
import { apiOf } from "../http/route.ts";
import { type Role, send, type SentBody, type ToFront } from "./messages.ts";

/** A database that has kept the daemon's thread waiting for this long counts as away. */
const MAX_BLOCKED_MS = 1000;
const MAX_WHOLE_BODY_BYTES = 256 * 1024;

const WHY_NOT = {
  standby: "This daemon stands by, and another leads. Call that one",
  away: "This daemon cannot use its database just now. Try again",
};

interface Passed {
  request: Request;
  peer: Peer;
  resolve(response: Response): void;
}

const daemon = self as unknown as MessagePort;
const startedMs = systemClock.nowMs();
/** The requests that the daemon has yet to answer. */
const passed = new Map<number, Passed>();
let lastId = 0;
let role: Role = "standby";
let blockedSince: Float64Array;
let server: Server;

daemon.onmessage = ({ data }: MessageEvent<ToFront>) => {
  switch (data.kind) {
    case "listen":
      blockedSince = data.blockedSince;
      return start(data.host, data.port);
    case "role":
      return role = data.role;
    case "response": {
      const { id, body, isOwner } = data;
      const waiting = passed.get(id);
      passed.delete(id);
      if (!waiting) return body instanceof ReadableStream && body.cancel().catch(() => {});
      waiting.peer.isOwner ||= isOwner;
      return waiting.resolve(new Response(body, data));
    }
    case "close":
      return server.shutdown().then(() => send(daemon, { kind: "closed" }));
  }
};

function start(host: string, port: number): void {
  const report = (error: unknown) => send(daemon, { kind: "error", message: explain(error) });
  try {
    server = listen({ host, port, handle, clock: systemClock, report });
  } catch (error) {
    return report(error);
  }
  setInterval(refuseStuckReads, MAX_BLOCKED_MS / 4);
  send(daemon, { kind: "listening", addr: server.addr });
}

async function handle(request: Request, peer: Peer): Promise<Response> {
  if (isRead(request) && pathOf(request) === "/healthz") {
    return Response.json(await readHealth({ clock: systemClock, startedMs }));
  }
  if (role !== "leader") return refusal(request, role);
  if (isBlocked()) return refusal(request, "away");
  const { method, url, signal } = request;
  const headers = [...request.headers];
  // A caller that breaks off in mid-body hears no reply.
  const body = await bodyOf(request).catch(() => undefined);
  if (body === undefined || signal.aborted) return new Response(null, { status: 400 });
  const id = ++lastId;
  signal.addEventListener("abort", () => send(daemon, { kind: "hung_up", id }));
  send(daemon, { kind: "request", id, method, url, headers, body, peer });
  return new Promise((resolve) => passed.set(id, { request, peer, resolve }));
}

async function bodyOf(request: Request): Promise<SentBody> {
  if (isRead(request)) return null;
  const bytes = Number(request.headers.get("content-length") ?? Infinity);
  return bytes <= MAX_WHOLE_BODY_BYTES ? await request.bytes() : request.body;
}

/** A write that was passed on may yet take effect, so its caller waits to hear whether it has. */
function refuseStuckReads(): void {
  if (!isBlocked()) return;
  for (const [id, { request, resolve }] of passed) {
    if (!isRead(request)) continue;
    passed.delete(id);
    send(daemon, { kind: "hung_up", id });
    resolve(refusal(request, "away"));
  }
}

function isBlocked(): boolean {
  const sinceMs = blockedSince[0]!;
  return sinceMs > 0 && systemClock.nowMs() - sinceMs > MAX_BLOCKED_MS;
}

function isRead({ method }: Request): boolean {
  return method === "GET" || method === "HEAD";
}

function pathOf({ url }: Request): string {
  return URL.parse(url)?.pathname ?? "";
}

/** No guard has admitted the caller, so it names neither the database nor the leader. */
function refusal(request: Request, why: keyof typeof WHY_NOT): Response {
  const details = { reason: NOT_LEADING };
  const error = new RaylineError({ code: "unavailable", message: WHY_NOT[why], details });
  const { status, body } = refusalOf(error, apiOf(pathOf(request)));
  return Response.json(body, { status, headers: { "retry-after": "1" } });
}
