import * as z from "zod";
import { followChanges } from "../../../../core/views/changes.ts";
import { findRun } from "../../../../core/views/runs.ts";
import { route } from "../../../http/route.ts";
import { frame } from "../../../http/streams.ts";
import { InProject } from "../../../wire/fields.ts";

export const changeRoutes = [
  route({
    method: "GET",
    path: "/v1/api/changes",
    summary: "Stream the runs and lists that change, and what one run's steps print",
    scope: "read",
    query: z.object({ ...InProject, run: z.string().optional() }),
    reply: "text/event-stream",
    async handle({ core, daemon, caller, query }) {
      const project = caller.project(query.project);
      // A run that was deleted under an open page must not cost that page its stream.
      const run = await findRun(core, query.run ?? "");
      if (run) caller.project(run.project);
      return daemon.streams.open(async function* (closing) {
        for await (const changes of followChanges(core, project, run && query.run, closing)) {
          yield changes.map(({ event, data }) => frame(data, undefined, event)).join("");
        }
      }, { hearsNotices: false });
    },
  }),
];
