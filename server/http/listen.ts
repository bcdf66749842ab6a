// Accepts connections itself, and hands each to Deno's HTTP server. `Deno.serve` does not tell which
// requests share a connection, so the owner check would have to ask the system about every one.

import { type Clock, sleep, systemClock } from "../../core/base/clock.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { spawnBash } from "../../core/worker/processes/bash.ts";
import type { Peer } from "./access/owner.ts";

export const LOOPBACK = "127.0.0.1";
/** A reader that has stopped reading must not keep a daemon that is stopping for longer. */
export const LAST_REPLIES_MS = 1000;

const ACCEPT_RETRY_MS = 50;
const WARN_EVERY_MS = 60_000;
/** Enough for the stores, and for the pipes and files of as many steps as run at once. */
const KEPT_DESCRIPTORS = 1024;

/** What `Deno.serve` is built on. It is not public, so it is one reason that Deno is pinned. */
type ServeConnection = (
  connection: Deno.TcpConn,
  signal: undefined,
  handler: (request: Request) => Promise<Response>,
  onError: (error: unknown) => Response,
  onListen: () => void,
) => Deno.HttpServer;

const serveConnection: ServeConnection =
  Reflect.get(Deno, Reflect.get(Deno, "internal")).serveHttpOnConnection;

export interface Server {
  addr: Deno.NetAddr;
  /** Frees the port, and resolves when the requests in flight are answered. */
  shutdown(): Promise<void>;
}

export type Handler = (request: Request, peer: Peer) => Promise<Response>;

interface ListenOptions {
  host: string;
  port: number;
  handle: Handler;
  clock: Clock;
  report(error: unknown): void;
}

export function listen({ host, port, handle, clock, report }: ListenOptions): Server {
  const listener = bindPort(host, port);
  const connections = new Set<Deno.HttpServer>();
  let isClosed = false;
  let nextWarningMs = 0;

  function onError(error: unknown): Response {
    report(error);
    return new Response(null, { status: 500 });
  }

  function refuse(socket: Deno.TcpConn): void {
    socket.close();
    if (clock.nowMs() < nextWarningMs) return;
    nextWarningMs = clock.nowMs() + WARN_EVERY_MS;
    report(tooManyConnections(connections.size));
  }

  async function acceptOne(limit: number): Promise<void> {
    const socket = await listener.accept();
    if (connections.size >= limit) return refuse(socket);
    const peer: Peer = { remoteAddr: socket.remoteAddr, localAddr: socket.localAddr };
    const handler = (request: Request) => handle(request, peer);
    socket.setNoDelay(true);
    const connection = serveConnection(socket, undefined, handler, onError, () => {});
    connections.add(connection);
    // It rejects when the caller breaks the connection, and must then be shut down to be freed.
    connection.finished.catch(() => close(connection)).then(() => connections.delete(connection));
  }

  const accepting = (async () => {
    const limit = await maxConnections();
    // Accepting fails while file descriptors have run out, so pause and try again.
    while (!isClosed) {
      await acceptOne(limit).catch(() =>
        isClosed ? undefined : sleep(systemClock, ACCEPT_RETRY_MS)
      );
    }
  })();

  return {
    addr: listener.addr,
    async shutdown() {
      isClosed = true;
      listener.close();
      await accepting;
      await Promise.all([...connections].map(close));
    },
  };
}

function close(connection: Deno.HttpServer): Promise<void> {
  return connection.shutdown().catch(() => {});
}

function tooManyConnections(count: number): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `Refusing connections, since ${count} are open`,
    hint: "To take more, raise the limit on open files (ulimit -n, or LimitNOFILE under systemd)",
  });
}

function bindPort(hostname: string, port: number): Deno.TcpListener {
  try {
    return Deno.listen({ hostname, port });
  } catch (error) {
    throw new RaylineError({
      code: "unavailable",
      message: `Cannot listen on ${hostname}, port ${port}: ${explain(error)}`,
      hint: "Choose another with --port",
    });
  }
}

export function urlOf({ hostname, port }: Deno.NetAddr): string {
  const isLocal = [LOOPBACK, "0.0.0.0", "::"].includes(hostname);
  return `http://${
    isLocal ? "localhost" : hostname.includes(":") ? `[${hostname}]` : hostname
  }:${port}`;
}

/** How many connections may be open, so that they never take the file descriptors that runs need. */
async function maxConnections(): Promise<number> {
  const limit = await descriptorLimit().catch(() => NaN) || Infinity;
  return limit - Math.min(limit / 2, KEPT_DESCRIPTORS);
}

/** Deno cannot read this limit, so ask a child process, which inherits it. NaN if unlimited. */
async function descriptorLimit(): Promise<number> {
  const bash = spawnBash("ulimit -n", { stdin: "null", stdout: "piped", stderr: "null" });
  return parseInt(new TextDecoder().decode((await bash.output()).stdout));
}
