import type * as Http from "node:http";
import type * as Stream from "node:stream";
import { after, onAbort } from "../timers.ts";

/** A daemon with no key sends a token in this header, and is quicker when it is sent back. */
export const TOKEN_HEADER = "x-rayline-token";

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

export interface HttpReply {
  status: number;
  text: string;
  /** The `x-rayline-token` header, if the answer has one. */
  token?: string | null;
}

/** How requests reach the daemon. Both calls reject only when no answer comes. */
export interface Transport {
  /** Resolves with the whole answer, or gives up when there is none after `timeoutMs`. */
  send(request: HttpRequest, timeoutMs: number): Promise<HttpReply>;
  /** Resolves as soon as the answer begins, for a stream. */
  open(request: HttpRequest): Promise<Response>;
}

export function timedOut(timeoutMs: number): Error {
  return new Error(`nothing came for ${timeoutMs} ms`);
}

/** Requests for this machine never go through a proxy, which would see their key. */
function isLoopback({ hostname }: URL): boolean {
  return /^((.+\.)?localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/.test(hostname);
}

interface DenoGlobal {
  createHttpClient(
    options: { proxy: { transport: "tcp"; hostname: string; port: number } },
  ): unknown;
}

/** Deno's clients, by origin. They are shared, since a `Rayline` is never closed. */
const directClients = new Map<string, unknown>();

/** A transport on the global `fetch`, or on one of your own. */
export function fetchTransport(ownFetch?: typeof fetch): Transport {
  const open = ({ url, ...init }: HttpRequest): Promise<Response> =>
    (ownFetch ?? fetchDirectIfLocal)(url, init);
  return {
    open,
    async send(request, timeoutMs) {
      const exchange = new AbortController();
      const cancelTimer = after(timeoutMs, () => exchange.abort(timedOut(timeoutMs)));
      const stopListening = onAbort(request.signal, () => exchange.abort());
      try {
        const response = await open({ ...request, signal: exchange.signal });
        const token = response.headers.get(TOKEN_HEADER);
        return { status: response.status, text: await response.text(), token };
      } finally {
        cancelTimer();
        stopListening();
      }
    },
  };
}

/** Deno sends even a request for this machine to HTTP_PROXY, unless it is told where to connect. */
function fetchDirectIfLocal(url: string, init: RequestInit): Promise<Response> {
  const { Deno } = globalThis as { Deno?: DenoGlobal };
  const target = Deno && new URL(url);
  if (!target || !isLoopback(target)) return fetch(url, init);
  const { origin, protocol } = target;
  if (!directClients.has(origin)) {
    const hostname = target.hostname.replace(/^\[|\]$/g, "");
    const port = Number(target.port || (protocol === "https:" ? 443 : 80));
    directClients.set(
      origin,
      Deno.createHttpClient({ proxy: { transport: "tcp", hostname, port } }),
    );
  }
  return fetch(url, { ...init, client: directClients.get(origin) } as RequestInit);
}

// Node's `fetch` makes about a third of the requests a second that its `http` module does.

interface Globals {
  Deno?: unknown;
  process?: { getBuiltinModule?(name: string): unknown };
}

/** Undefined outside Node. The module is not imported, so that the same bundle loads anywhere. */
export function nodeTransport(endpoint: string): Transport | undefined {
  const { Deno, process } = globalThis as Globals;
  if (Deno || !process?.getBuiltinModule) return undefined;
  const moduleName = endpoint.startsWith("https:") ? "node:https" : "node:http";
  const http = process.getBuiltinModule(moduleName) as typeof Http;
  // Its idle sockets do not keep the process alive.
  const agent = new http.Agent({ keepAlive: true });

  const { Readable } = process.getBuiltinModule("node:stream") as typeof Stream;

  // Node's `fetch` may have been set to use HTTP_PROXY, which an agent of our own never does.
  const openDirect: Transport["open"] = ({ url, body, ...options }) =>
    new Promise((resolve, reject) => {
      http.request(url, { ...options, agent }, (response) => {
        const status = response.statusCode;
        // A Response refuses a body with these.
        const isEmpty = status === 204 || status === 205 || status === 304;
        if (isEmpty) response.resume();
        const stream = isEmpty ? null : Readable.toWeb(response) as ReadableStream<Uint8Array>;
        resolve(
          new Response(stream, { status, headers: response.headers as Record<string, string> }),
        );
      }).on("error", reject).end(body);
    });

  return {
    open: isLoopback(new URL(endpoint)) ? openDirect : fetchTransport().open,
    send: ({ url, body, ...options }, timeoutMs) =>
      new Promise((resolve, reject) => {
        const request = http.request(url, { ...options, agent, timeout: timeoutMs }, (response) => {
          const token = response.headers[TOKEN_HEADER] as string | undefined;
          let text = "";
          response.setEncoding("utf8")
            .on("data", (chunk: string) => text += chunk)
            .on("end", () => resolve({ status: response.statusCode ?? 0, text, token }))
            .on("error", reject);
        });
        request.on("timeout", () => request.destroy(timedOut(timeoutMs))).on("error", reject);
        request.end(body);
      }),
  };
}
