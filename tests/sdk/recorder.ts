import { serveOnLoopback } from "../support/loopback.ts";

/** A server that keeps the requests it gets, and answers each with what `reply` gives. */
export function createRecorder(reply = () => Response.json({})) {
  const requests = [];
  const server = serveOnLoopback(async (request) => {
    const { pathname, search } = new URL(request.url);
    const text = await request.text();
    const seen = {
      method: request.method,
      path: pathname + search,
      headers: Object.fromEntries(request.headers),
      body: text ? JSON.parse(text) : undefined,
    };
    requests.push(seen);
    return reply(seen, requests.length);
  });
  return {
    requests,
    endpoint: server.url,
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}
