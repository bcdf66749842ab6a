// Every request that ray itself sends. Deno would hand even those for this machine to HTTP_PROXY,
// keys and all, and the proxy's "localhost" is not ours.

const LOOPBACK = "localhost,127.0.0.0/8,::1,0.0.0.0";

let client: Deno.HttpClient | undefined;

/** `fetch`, by way of the environment's proxy for every address but loopback. */
export function fetchOutgoing(url: string | URL, init: RequestInit): Promise<Response> {
  const hasProxy = ["http_proxy", "https_proxy", "all_proxy"]
    .some((name) => Deno.env.get(name) || Deno.env.get(name.toUpperCase()));
  return fetch(url, hasProxy ? { ...init, client: client ??= createClient() } : init);
}

/** A client reads NO_PROXY when it is made. The variable is put back, since steps inherit it. */
function createClient(): Deno.HttpClient {
  const given = Deno.env.get("NO_PROXY");
  const exempt = given ?? Deno.env.get("no_proxy");
  if (exempt?.trim() !== "*") Deno.env.set("NO_PROXY", exempt ? `${exempt},${LOOPBACK}` : LOOPBACK);
  try {
    return Deno.createHttpClient({});
  } finally {
    if (given === undefined) Deno.env.delete("NO_PROXY");
    else Deno.env.set("NO_PROXY", given);
  }
}

const LONGEST_WAIT_MS = 3_600_000;

/** How long a reply's `Retry-After` asks us to wait, in seconds or as a date. At most an hour. */
export function retryAfterMs(headers: Headers, nowMs: number): number {
  const text = headers.get("retry-after") ?? "";
  const waitMs = /^\d+(\.\d+)?$/.test(text)
    ? Number(text) * 1000
    : Date.parse(text.endsWith("GMT") ? text : "") - nowMs;
  return waitMs > 0 ? Math.min(Math.ceil(waitMs), LONGEST_WAIT_MS) : 0;
}
