// Node's `fetch` makes about a third of the requests a second that its `http` module does.

import type * as Http from "node:http";
import { fetchTransport } from "./fetch_transport.ts";
import { timedOut, TOKEN_HEADER, type Transport } from "./transport.ts";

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

  return {
    ...fetchTransport(),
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
