import { setTimeout as pause } from "node:timers/promises";
import { httpClient } from "../support/http.ts";
import { freePort } from "../support/free_port.ts";
import { until } from "../support/until.ts";

export const KEY = "the-admin-key-of-the-crash-test";

const FLAGS = [
  "--root=.",
  "--lease-ttl-ms=1500",
  "--max-step-repeats=0",
  "--dangerously-skip-permissions=false",
  `--admin-key=${KEY}`,
];

/** A daemon that is killed and started again on one port, as its clients see it. */
export function mortalDaemon(machine, storeFlags) {
  const port = freePort();
  const url = `http://127.0.0.1:${port}`;
  const spawn = () => machine.spawn(["serve", `--port=${port}`, ...FLAGS, ...storeFlags]);
  const api = httpClient(() => url, { authorization: `Bearer ${KEY}` });
  let life = Promise.withResolvers();
  let process;
  let startMs = 500;

  /** Unset if the daemon died before its whole reply had come. */
  async function once(request) {
    const asked = life;
    if (!await asked.promise) throw new Error("The test is over");
    const reply = await request(api).catch((error) => {
      if (life === asked) throw error;
    });
    if (reply?.status >= 500) throw new Error(`${reply.status}: ${JSON.stringify(reply.body)}`);
    return reply;
  }

  async function withRetry(request) {
    while (true) {
      const reply = await once(request);
      if (reply) return reply;
    }
  }

  return {
    url,
    machine,
    once,
    withRetry,
    get: (path) => withRetry((api) => api.get(`/v1/api${path}`)),
    post: (path, body) => withRetry((api) => api.post(`/v1/api${path}`, body)),

    async start() {
      const beganMs = performance.now();
      process = spawn();
      await until(() => process.stderr.includes("Serving") || process.code !== undefined);
      // Another program may have had the port for a moment.
      if (process.stderr.includes("Cannot listen")) return await this.start();
      if (process.code !== undefined) throw new Error(`ray serve exited: ${process.stderr}`);
      startMs = performance.now() - beganMs;
      life.resolve(true);
    },

    kill(keepsNames) {
      life = Promise.withResolvers();
      return machine.kill(process, keepsNames);
    },

    /** While it opens its stores and recovers. `share` is how far it gets, from 0 to 1. */
    async killWhileStarting(share, keepsNames) {
      process = spawn();
      await pause(startMs * share);
      await machine.kill(process, keepsNames);
    },

    [Symbol.dispose]() {
      life.resolve(false);
      life = { promise: false };
    },
  };
}

/** A `ray worker`, which is killed and started again. */
export function mortalWorker(machine, url) {
  let process;
  return {
    machine,
    start: () => void (process = machine.spawn(["worker", `--url=${url}`, "--queue=build"])),
    kill: (keepsNames) => machine.kill(process, keepsNames),
  };
}
