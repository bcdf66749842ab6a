import * as z from "zod";
import { rfc3339 } from "../../../core/base/clock.ts";
import { RaylineError } from "../../../core/base/errors.ts";
import { badField, Name, optional } from "../../../core/base/validation.ts";
import { launchStateRun } from "../../../core/commands/start.ts";
import type { Engine } from "../../../core/engine/engine.ts";
import { cancelRun } from "../../../core/engine/runs.ts";
import { isReservedVariable } from "../../../core/forms/state/language/attributes.ts";
import { STATE_PROJECT } from "../../../core/forms/state/launch.ts";
import { getStateRun, stateRunToWire, statusOf } from "../../../core/views/state_run.ts";
import { route } from "../../http/route.ts";
import { jsonArray, jsonStream } from "../../http/streams.ts";
import { CeilingFields, ceilingsOf } from "../../wire/ceilings.ts";
import { Correlation } from "../../wire/fields.ts";

const LIST_PAGE_ROWS = 200;

const StartBody = z.object({
  workflow_id: Name,
  input: optional(z.string()),
  ...CeilingFields.shape,
  /** Raymond's name for `max_cost_usd`. */
  budget: optional(z.number()),
  model: optional(z.string()),
  working_directory: optional(z.string()),
  environment: optional(
    z.record(z.string().regex(/^\w+$/, "is no name for a variable"), z.string()),
  ),
  correlation: optional(Correlation),
});

export const runRoutes = [
  route({
    method: "POST",
    path: "/runs",
    summary: "Start a state workflow",
    scope: "execute",
    reply: (replies) => replies.Launched,
    body: StartBody,
    status: 201,
    async handle({ daemon, caller, body }) {
      const { environment, working_directory: workingDirectory } = body;
      const names = Object.keys(environment ?? {});
      // Either amounts to running code of the caller's choosing.
      if (workingDirectory || names.length > 0) caller.within("admin").project(STATE_PROJECT);
      const reserved = caller.hasKey ? undefined : names.find(isReservedVariable);
      if (reserved) {
        throw badField(
          ["environment", reserved],
          "would take over the step's process, so it needs an admin key",
        );
      }
      const run = await launchStateRun(daemon, body.workflow_id, {
        input: body.input,
        ceilings: ceilingsOf({ ...body, max_cost_usd: body.max_cost_usd ?? body.budget }),
        model: body.model,
        workingDirectory,
        environment,
        lineage: { project: STATE_PROJECT, correlation: body.correlation },
      });
      return { run_id: run.id, status: "running" as const, started_at: rfc3339(run.createdMs) };
    },
  }),
  route({
    method: "GET",
    path: "/runs",
    summary: "List the state runs, newest first",
    scope: "read",
    reply: (replies) => replies.StateRun.array(),
    handle: ({ daemon }) => jsonStream(jsonArray(allStateRuns(daemon.runtime.engine))),
  }),
  route({
    method: "GET",
    path: "/runs/:id",
    summary: "Read a state run",
    scope: "read",
    reply: (replies) => replies.StateRun,
    handle({ daemon: { runtime: { engine } }, params }) {
      return stateRunToWire(engine, getStateRun(engine.store, params.id));
    },
  }),
  route({
    method: "POST",
    path: "/runs/:id/cancel",
    summary: "Cancel a state run, and wait for its steps to die",
    scope: "execute",
    reply: (replies) => replies.RunStatus,
    async handle({ daemon: { runtime }, params: { id } }) {
      await runtime.engine.command((tx) => {
        const run = getStateRun(tx.store, id);
        if (run.status === "running") return cancelRun(tx, id);
        const message = `run "${id}" has already ended: it is ${statusOf(tx.store, run)}`;
        throw new RaylineError({ code: "conflict", message });
      });
      await runtime.runner.stepsEnded(id);
      return { run_id: id, status: "cancelled" as const };
    },
  }),
];

function* allStateRuns(engine: Engine): Generator<unknown> {
  for (let before = Number.MAX_SAFE_INTEGER;;) {
    const page = engine.store.runs.newestStateRuns.all({ before, limit: LIST_PAGE_ROWS });
    for (const run of page) yield stateRunToWire(engine, run);
    if (page.length < LIST_PAGE_ROWS) return;
    before = page.at(-1)!.ordinal;
  }
}
