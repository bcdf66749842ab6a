import { after, onAbort } from "../timers.ts";
import { type HttpRequest, timedOut, TOKEN_HEADER, type Transport } from "./transport.ts";

/** A transport on the global `fetch`, or on one of your own. */
export function fetchTransport(ownFetch?: typeof fetch): Transport {
  const open = ({ url, ...init }: HttpRequest): Promise<Response> => (ownFetch ?? fetch)(url, init);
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
