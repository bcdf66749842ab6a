import { randomInt } from "node:crypto";

/**
 * A port that nothing listens on. It is below those that the system hands out by itself, so no
 * other test's server or connection is given it before a daemon has started, or restarted, on it.
 */
export function freePort() {
  while (true) {
    try {
      using listener = Deno.listen({ hostname: "127.0.0.1", port: randomInt(11_000, 32_768) });
      return listener.addr.port;
    } catch (error) {
      if (!(error instanceof Deno.errors.AddrInUse)) throw error;
    }
  }
}
