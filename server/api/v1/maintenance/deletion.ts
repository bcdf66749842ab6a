import * as z from "zod";
import { badField } from "../../../../core/base/validation.ts";
import { getStateRun } from "../../../../core/views/state_run.ts";
import { route } from "../../../http/route.ts";
import { InProject } from "../../../wire/fields.ts";

const blankUser = () => badField(["user_id"], "must not be blank");

export const deletionRoutes = [
  route({
    method: "DELETE",
    path: "/runs/:id",
    summary: "Delete an ended state run, with its events, files and trace",
    scope: "admin",
    needsRuns: true,
    status: 204,
    async handle({ daemon: { runtime, records, log }, params: { id } }) {
      const left = await records.deleteRun(getStateRun(runtime.engine.store, id));
      const line = { event: "run_deleted", fields: { run_id: id } };
      log({
        ...line,
        level: left ? "warn" : "info",
        message: `${id} deleted. ${left ?? ""}`.trim(),
      });
      return new Response(null, { status: 204 });
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/api/subjects/:user_id",
    summary: "Erase a user's ended runs, traces and scores",
    scope: "admin",
    query: z.object(InProject),
    reply: (replies) => replies.Erasure,
    async handle({ daemon, caller, params, query }) {
      const project = caller.project(query.project);
      if (params.user_id.trim() === "") throw blankUser();
      const { runsErased, runsInFlight, note, ...counts } = await daemon.records
        .erase(project, params.user_id);
      return {
        project,
        ...counts,
        ...{ logs: 0, metrics: 0, feedback: 0 } as const,
        datasets: [],
        deleted: counts.traces + counts.spans + counts.scores,
        ...daemon.pool.hasRuns && { runs_erased: runsErased, runs_in_flight: runsInFlight },
        note,
      };
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/api/subjects/",
    summary: "Refuse an erasure that names no user, as from an unset variable",
    scope: "admin",
    status: 400,
    handle() {
      throw blankUser();
    },
  }),
];
