import * as z from "zod";
import { rfc3339 } from "../../core/clock.ts";
import type { Engine } from "../../core/engine/engine.ts";
import { cancelRun } from "../../core/engine/runs.ts";
import { RaylineError } from "../../core/errors.ts";
import { isReservedVariable } from "../../core/states/language/fork_attributes.ts";
import { type LaunchRequest, prepareLaunch } from "../../core/states/served_launch.ts";
import type { Run } from "../../core/store/runs.ts";
import type { Daemon } from "../daemon.ts";
import { route } from "../route.ts";
import { textStream } from "../streams.ts";
import { getStateRun, stateRunToWire, statusOf } from "../wire/state_run.ts";

const LIST_PAGE_ROWS = 200;

const VariableName = z.string().regex(/^\w+$/, "is no name for an environment variable")
  .refine((name) => !isReservedVariable(name), "would take over the step's process");

const StartBody = z.object({
  workflow_id: z.string("is required").min(1, "is required"),
  input: z.string().nullish(),
  budget: z.number().nullish(),
  model: z.string().nullish(),
  working_directory: z.string().nullish(),
  environment: z.record(VariableName, z.string()).nullish(),
});

export const runRoutes = [
  route({
    method: "POST",
    path: "/runs",
    summary: "Start a state workflow",
    body: StartBody,
    status: 201,
    async handle({ daemon, body }) {
      const run = await launch(daemon, body.workflow_id, {
        input: body.input ?? undefined,
        budgetUsd: body.budget ?? undefined,
        model: body.model ?? undefined,
        workingDirectory: body.working_directory ?? undefined,
        environment: body.environment ?? undefined,
      });
      return { run_id: run.id, status: "running", started_at: rfc3339(run.createdMs) };
    },
  }),
  route({
    method: "GET",
    path: "/runs",
    summary: "List the state runs, newest first",
    handle: ({ daemon }) => textStream(allRunsAsJson(daemon.runtime.engine), "application/json"),
  }),
  route({
    method: "GET",
    path: "/runs/:id",
    summary: "Read a state run",
    handle({ daemon: { runtime: { engine } }, params }) {
      return stateRunToWire(engine, getStateRun(engine.store, params.id));
    },
  }),
  route({
    method: "POST",
    path: "/runs/:id/cancel",
    summary: "Cancel a state run, and wait for its steps to die",
    async handle({ daemon: { runtime }, params: { id } }) {
      await runtime.engine.command((tx) => {
        const run = getStateRun(tx.store, id);
        if (run.status === "running") return cancelRun(tx, id);
        const message = `run "${id}" has already ended: it is ${statusOf(tx.store, run)}`;
        throw new RaylineError({ code: "conflict", message });
      });
      await runtime.runner.stepsEnded(id);
      return { run_id: id, status: "cancelled" };
    },
  }),
];

export async function launch(
  daemon: Daemon,
  workflowId: string,
  request: LaunchRequest,
): Promise<Run> {
  const { registry, launchDefaults, runtime, shutdown } = daemon;
  shutdown.refuseNewWork();
  const start = await prepareLaunch(
    registry.get(workflowId),
    request,
    launchDefaults,
    runtime.pool,
  );
  return await runtime.engine.command(start);
}

/** The reply is one array however many runs there are, so it is written a page at a time. */
function* allRunsAsJson(engine: Engine): Generator<string> {
  yield "[";
  for (let before = Number.MAX_SAFE_INTEGER, comma = "";; comma = ",") {
    const page = engine.store.runs.newestOfForm.all({
      form: "state",
      before,
      limit: LIST_PAGE_ROWS,
    });
    const last = page.at(-1);
    if (!last) break;
    before = last.ordinal;
    yield comma + page.map((run) => JSON.stringify(stateRunToWire(engine, run))).join(",");
  }
  yield "]";
}
