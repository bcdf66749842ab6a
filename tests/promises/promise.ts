// Runs a promise once for each form. A promise sees the daemon through HTTP and through the jobs
// that it hands out, so the engine can be rebuilt under it.

import { expect } from "expect";
import { cpSync, renameSync, rmSync } from "node:fs";
import { IS_ON_POSTGRES, postgresTest, sqliteTest } from "../support/postgres.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";
import { FORMS, PARENT_FORM } from "./forms.ts";
import { agent, task } from "./nodes.ts";

/**
 * A form that lacks what it `needs` is left out. With `oneAgentAtATime`, other agents' steps stay
 * queued. The other `options` are the daemon's.
 */
export function promise(name, check, { needs, ...options } = {}) {
  const forms = Object.keys(FORMS).filter((form) => !FORMS[form].lacks?.includes(needs));
  for (const form of forms) test(form, name, check, form === oneOf(forms, name), options);
}

/** Once for each kind of node that the form executes by means of its own. */
export function promiseForEachKind(name, check) {
  for (const [form, { kinds }] of Object.entries(FORMS)) {
    for (const [kind, traits] of Object.entries(kinds)) {
      const checkKind = (world) => check(world, { task, agent }[kind], traits);
      test(form, `${name} (${kind})`, checkKind, form === oneOf(Object.keys(FORMS), name));
    }
  }
}

/** To save time, a promise is kept on PostgreSQL by one form. With TEST_STORE=postgres, by all. */
function oneOf(forms, name) {
  return forms[name.length % forms.length];
}

function test(formName, name, check, isAlsoOnPostgres, { oneAgentAtATime, ...options } = {}) {
  const on = (isOnPostgres) => async () => {
    const form = FORMS[formName];
    await using daemon = await createWorld({}, {
      model: (turn) => adapter.model(turn),
      isOnPostgres,
      ...oneAgentAtATime && form.oneAgentAtATime,
      ...options,
    });
    const adapter = form.connect(daemon, { oneAgentAtATime });
    await check(worldOf(daemon, form, adapter));
  };
  sqliteTest(`${formName}: ${name}`, on(false));
  if (isAlsoOnPostgres || IS_ON_POSTGRES) {
    postgresTest(`${formName}, on PostgreSQL: ${name}`, on(true));
  }
}

function worldOf(daemon, form, adapter) {
  const api = stepsClient({
    get: daemon.get,
    async post(...request) {
      const reply = await daemon.post(...request);
      await adapter.catchUp?.();
      return reply;
    },
  });
  const untaken = [];
  const begun = [];

  async function poll() {
    const jobs = await adapter.poll();
    untaken.push(...jobs);
    begun.push(...jobs.map(({ step }) => step));
  }

  function runOf(id) {
    const { path, detail, read, journal, cancel, signal } = api.run({ run_id: id });
    const attemptsOf = async (step) =>
      (await detail()).attempts.filter(({ step_key }) => adapter.isKeyOf(step_key, step));
    const run = {
      id,
      read,
      journal,
      /** Gives the run once whoever must learn of the cancel has. */
      cancel: () => cancel().then((run) => adapter.catchUp ? read() : run),
      signal,
      attemptsOf,
      statuses: async (step) => (await attemptsOf(step)).map(({ status }) => status),
      /** What the journal said after each of the step's failures. */
      attemptsLeft: async (step) =>
        (await journal())
          .filter(({ kind, payload }) =>
            kind === "step_failed" && adapter.isKeyOf(payload.step_key, step)
          ).map(({ payload }) => payload.attempts_left),
      retry: (body = {}) => api.post(`${path}/retry`, body),
      /** A retry that must be accepted. */
      reopen: async (body) => expect(await run.retry(body)).toMatchObject({ status: 200 }),
      move: (body) => api.post(`${path}/move`, body),
      fork: (body) => api.post(`${path}/fork`, body),
      /** A fork that must be accepted. */
      async forkAt(at, fields) {
        const { status, body } = await run.fork({ at, ...fields });
        expect([status, body.message]).toEqual([200, undefined]);
        return runOf(body.run_id);
      },
      overview: async () => (await api.get(`${path}/overview`)).body,
      delete: async () => expect((await daemon.call("DELETE", `/v1/api${path}`)).status).toBe(204),
      /** Waits for a timer of that kind, and gives the time until it is due. */
      async dueInMs(kind) {
        const timer = await until(async () =>
          (await detail()).timers.find((one) => one.kind === kind)
        );
        return Date.parse(timer.due_at) - daemon.clock.nowMs();
      },
      waiting: () => until(async () => (await detail()).waits.length > 0),
      /** Waits for the end, with an executor asking for work, and checks that nothing is left. */
      async ended() {
        await until(async () => {
          await poll();
          if (untaken.some(({ runId }) => runId === id)) {
            throw new Error(`The run went on instead of ending: it has begun ${begun}`);
          }
          return (await read()).ended_at;
        });
        const { run, timers, waits, attempts } = await detail();
        expect({ timers, waits, live: attempts.filter(({ ended_at }) => !ended_at) })
          .toEqual({ timers: [], waits: [], live: [] });
        return run;
      },
    };
    return run;
  }

  const world = {
    form,
    /** The step of each job that has begun, in order. */
    begun,
    publish: api.publish,
    limits: async () => (await api.get("/limits")).body,
    inbox: async () => (await api.get("/asks")).body.asks,
    /** The first ask of the inbox, as soon as there is one. */
    async nextAsk() {
      const ask = await until(async () => (await world.inbox())[0]);
      const path = `/runs/${ask.run_id}/asks/${encodeURIComponent(ask.ask_id)}`;
      return { ...ask, answer: async (body) => (await api.post(path, body)).status };
    },
    get: api.get,
    loseExecutor: adapter.loseExecutor,
    afterRestart: adapter.afterRestart,
    restart: daemon.restart,

    /** Restarts from the store as it is on disk now, so that the daemon gets no last word. */
    async crash(options) {
      const { poolDir } = daemon.pool;
      const copy = daemon.folder.path(".crashed");
      daemon.database?.disconnect();
      cpSync(poolDir, copy, { recursive: true });
      await daemon.restart({
        ...options,
        whileDown() {
          rmSync(poolDir, { recursive: true });
          renameSync(copy, poolDir);
        },
      });
    },

    /** `fields` are the start's: its input and its ceilings. */
    async start(nodes, fields) {
      await adapter.define("flow", nodes);
      return await world.startAgain(fields);
    },
    redefine: (nodes, title) => adapter.define("flow", nodes, title),
    startAgain: async (fields) => runOf((await api.start("flow", fields)).id),

    /** Starts a parent of `parentNodes`, in which the workflow "flow" is `nodes`. */
    async startParent(parentNodes, nodes, fields) {
      await adapter.define("flow", nodes);
      await PARENT_FORM.connect(daemon).define("parent", parentNodes);
      return runOf((await api.start("parent", fields)).id);
    },

    /** Moves the clock, and waits for a write that queues behind the timers that fall due. */
    async advance(durationMs) {
      daemon.clock.advance(durationMs);
      await api.publish({ event: "tick" });
      await poll();
    },

    /** The step's next job. Its `succeed` and `fail` return once the attempt has ended. */
    async job(step) {
      await until(async () => (await poll(), untaken.some((job) => job.step === step)));
      const [job] = untaken.splice(untaken.findIndex((job) => job.step === step), 1);
      const run = runOf(job.runId);
      const index = (await run.attemptsOf(step)).length - 1;
      const ended = () => until(async () => (await run.attemptsOf(step))[index].ended_at);
      return {
        ...job,
        run,
        ended,
        async succeed(output = "done", costUsd = 0) {
          await job.succeed(output, costUsd);
          await ended();
        },
        async fail(costUsd = 0) {
          await job.fail(costUsd);
          await ended();
        },
      };
    },
    succeed: async (step, output, costUsd) => (await world.job(step)).succeed(output, costUsd),
    fail: async (step, costUsd) => (await world.job(step)).fail(costUsd),
  };
  return world;
}

export const failedWith = (text) => ({ status: "failed", error: expect.stringContaining(text) });

export const knowsSteps = ({ form }) => !form.lacks?.includes("known steps");
