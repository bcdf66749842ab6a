// Node's `fetch` makes about a third of the requests a second that its `http` module does.

import type * as Http from "node:http";
import type * as Stream from "node:stream";
import { fetchTransport } from "./fetch_transport.ts";
import { isLoopback, timedOut, TOKEN_HEADER, type Transport } from "./transport.ts";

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
