import { until } from "./until.ts";
import { createWorld } from "./world.ts";

export const TTL = 30_000;

export const task = (id, more = {}) => ({ id, kind: "task", ...more });
export const waitFor = (id, more = {}) => (
  { id, kind: "wait_event", event: "go", key: "k", timeout_ms: 60_000, ...more }
);

/** A client of `/v1/api` that also plays the worker, call by call. */
export function stepsClient(api) {
  const post = (path, body) => api.post(`/v1/api${path}`, body);
  const get = (path) => api.get(`/v1/api${path}`);
  const ok = async (call) => {
    const { status, body } = await call;
    if (status !== 200) throw new Error(`${status}: ${JSON.stringify(body)}`);
    return body;
  };

  const withCalls = (lease) => {
    const call = (name, body) => post(`/steps/${lease.lease_id}/${name}`, body);
    return {
      ...lease,
      start: () => call("started"),
      heartbeat: () => call("heartbeat"),
      complete: (output, more) => call("complete", { output, ...more }),
      fail: (kind = "retryable", more, usage) =>
        call("fail", { error: { class: kind, message: "boom", ...more }, usage }),
    };
  };

  const steps = {
    post,
    get,
    define: (id, body, more) =>
      ok(post("/definitions", { id, body: Array.isArray(body) ? { steps: body } : body, ...more })),
    claim: async (more) =>
      (await ok(post("/steps/claim", { worker_id: "w", max: 100, wait_ms: 0, ...more }))).leases
        .map(withCalls),
    /** The next lease, as soon as there is one. */
    lease: (more) => until(async () => (await steps.claim({ max: 1, ...more }))[0]),
    publish: async (more) =>
      (await ok(post("/events", { event: "go", key: "k", ...more }))).outcome,
    start: async (id, more) => steps.run(await ok(post("/runs", { definition_id: id, ...more }))),

    /** Defines "flow" and starts it. */
    async begin(body, input) {
      const { version } = await steps.define("flow", body);
      return await steps.start("flow", { input, version });
    },

    run(first) {
      const path = `/runs/${first.run_id}`;
      const run = {
        id: first.run_id,
        first,
        path,
        detail: () => ok(get(path)),
        read: async () => (await run.detail()).run,
        attempts: async () =>
          (await run.detail()).attempts.map((one) =>
            `${one.step_key}#${one.attempt} ${one.status}`
          ),
        journal: async () => (await ok(get(`${path}/events`))).events,
        kinds: async () => (await run.journal()).map(({ kind }) => kind).join(" "),
        ended: () => until(async () => (await run.read()).ended_at).then(run.read),
        hasAttempt: (wanted) => until(async () => (await run.attempts()).includes(wanted)),
        cancel: () => ok(post(`${path}/cancel`)),
        signal: (body) => post(`${path}/signal`, body),
      };
      return run;
    },
  };
  return steps;
}

export async function createStepsWorld(options, files) {
  const world = await createWorld(files, options);
  return Object.assign(world, { steps: stepsClient(world) });
}
