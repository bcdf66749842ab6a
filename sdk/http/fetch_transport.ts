import { after, onAbort } from "../timers.ts";
import {
  type HttpRequest,
  isLoopback,
  timedOut,
  TOKEN_HEADER,
  type Transport,
} from "./transport.ts";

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
