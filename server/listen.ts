import { explain, RaylineError } from "../core/errors.ts";
import { createApp } from "./app.ts";
import type { Daemon } from "./daemon.ts";

export const LOOPBACK = "127.0.0.1";

/** Takes the port at once, and holds requests back until `tidied`. */
export function listen(
  daemon: Daemon,
  hostname: string,
  port: number,
  tidied: Promise<void>,
): Deno.HttpServer<Deno.NetAddr> {
  const app = createApp(daemon);
  try {
    return Deno.serve(
      { hostname, port, onListen() {} },
      (request) => tidied.then(() => app.fetch(request)),
    );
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
