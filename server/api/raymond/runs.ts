import { rfc3339 } from "../../../core/base/clock.ts";
import { DEFAULT_PROJECT } from "../../../core/base/projects.ts";
import { badField } from "../../../core/base/validation.ts";
import { cancel } from "../../../core/commands/runs.ts";
import { startRun } from "../../../core/commands/start.ts";
import { isReservedVariable } from "../../../core/forms/state/language/attributes.ts";
import { listStateRuns, readStateRun } from "../../../core/views/state_run.ts";
import type { RunEvent } from "../../../protocol/replies/runs.ts";
import { limitsOf } from "../../../protocol/requests/fields.ts";
import { CancelBody, LaunchBody } from "../../../protocol/requests/runs.ts";
import { stateEventOf } from "../../../protocol/state_events.ts";
import { route } from "../../http/route.ts";
import { frame, journalStreamer, lastEventId, streamArray } from "../../http/streams.ts";

const INITIALISMS = new Set(["id", "usd", "ms", "json"]);

const streamEvents = journalStreamer(render, { hearsNotices: true });

export const runRoutes = [
  route({
    method: "POST",
    path: "/runs",
    summary: "Start a state workflow",
    scope: "start",
    reply: (replies) => replies.Launched,
    body: LaunchBody,
    status: 201,
    async handle({ core, caller, body }) {
      const { environment, working_directory: workingDirectory } = body;
      const names = Object.keys(environment ?? {});
      // Either amounts to running code of the caller's choosing.
      if (workingDirectory || names.length > 0) caller.within("admin").project(DEFAULT_PROJECT);
      const reserved = caller.hasKey ? undefined : names.find(isReservedVariable);
      if (reserved) {
        throw badField(
          ["environment", reserved],
          "would take over the step's process, so it needs an admin key",
        );
      }
      const { run } = await startRun(core, {
        by: caller.actor,
        project: DEFAULT_PROJECT,
        definitionId: body.workflow_id,
        form: "state",
        input: body.input,
        title: body.title,
        limits: limitsOf({ ...body, max_cost_usd: body.max_cost_usd ?? body.budget }),
        processes: { model: body.model, workingDirectory, environment, worktree: body.worktree },
        correlation: body.correlation,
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
    handle: ({ core }) => streamArray(listStateRuns(core)),
  }),
  route({
    method: "GET",
    path: "/runs/:id",
    summary: "Read a state run",
    scope: "read",
    reply: (replies) => replies.StateRun,
    handle: ({ core, params }) => readStateRun(core, params.id),
  }),
  route({
    method: "POST",
    path: "/runs/:id/cancel",
    summary: "Cancel a state run, and wait for its steps to die",
    scope: "execute",
    body: CancelBody,
    reply: (replies) => replies.RunStatus,
    async handle({ core, caller, params: { id }, body }) {
      await cancel(core, id, { by: caller.actor, isForced: body.force, ifEnded: "refuse" });
      return { run_id: id, status: (await readStateRun(core, id)).status };
    },
  }),
  route({
    method: "GET",
    path: "/runs/:id/output",
    summary: "Stream a state run's events, from its start or from Last-Event-ID",
    scope: "read",
    reply: "text/event-stream",
    handle: (call) => streamEvents(call, call.params.id, lastEventId(call.request)),
  }),
];

/** The frame of a journal row as Raymond's event. The engine's own rows have none. */
function render(event: RunEvent): string {
  if (!stateEventOf(event)) return "";
  const fields = Object.entries(event.payload).map(([name, value]) => [pascalCase(name), value]);
  return frame({ type: event.kind, ...Object.fromEntries(fields), Timestamp: event.at }, event.seq);
}

function pascalCase(name: string): string {
  return name.split("_")
    .map((word) =>
      INITIALISMS.has(word) ? word.toUpperCase() : word.charAt(0).toUpperCase() + word.slice(1)
    )
    .join("");
}
