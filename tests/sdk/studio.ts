import { fetchTransport, Rayline, Worker } from "../../sdk/mod.ts";
import { freePort } from "../support/free_port.ts";
import { createWorld } from "../support/world.ts";

/**
 * A daemon with a client whose requests a test can see in `sent`, and spoil with `intercept`. That
 * is given each request with the function that passes it on.
 */
export async function createStudio({ files, project, ...options } = {}) {
  const port = freePort();
  const world = await createWorld(files, { port, ...options });
  const endpoint = world.url;
  const network = fetchTransport();
  const workers = [];

  function carry(request, passOn) {
    const seen = {
      path: new URL(request.url).pathname,
      body: request.body && JSON.parse(request.body),
    };
    studio.sent.push(seen);
    return studio.intercept(seen, passOn);
  }

  const transport = {
    send: async (request, timeoutMs) =>
      await carry(request, () => network.send(request, timeoutMs)),
    open: async (request) => await carry(request, () => network.open(request)),
  };

  const studio = {
    world,
    ray: new Rayline({ endpoint, project, transport }),
    sent: [],
    reported: [],
    intercept: (_request, passOn) => passOn(),
    sentTo: (suffix) => studio.sent.filter(({ path }) => path.endsWith(suffix)),

    async work(workflows, workerOptions) {
      const onError = (error) => studio.reported.push(error.message);
      const worker = new Worker(studio.ray, { onError, ...workerOptions });
      workers.push(worker.register(...[workflows].flat()));
      await worker.start();
      return worker;
    },

    start: (built, input) => studio.ray.runs.start({ definitionId: built.id, input }),

    /** The run's detail once it has ended, however it did. */
    async ended({ runId }) {
      await Array.fromAsync(studio.ray.runs.watch(runId));
      return studio.ray.runs.get(runId);
    },

    restart: () => world.restart({ port }),

    async [Symbol.asyncDispose]() {
      await Promise.all(workers.map((worker) => worker.stop({ timeoutMs: 0 })));
      await world[Symbol.asyncDispose]();
    },
  };
  return studio;
}

export const cutOff = () => Promise.reject(new TypeError("the network is down"));

export const never = () => new Promise(() => {});

export const answer = (status, body) => ({ status, text: JSON.stringify(body) });
