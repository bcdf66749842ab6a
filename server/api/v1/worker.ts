import { RaylineError } from "../../../core/base/errors.ts";
import { DEFAULT_PROJECT } from "../../../core/base/projects.ts";
import { parseOrRefuse } from "../../../core/base/validation.ts";
import { VERSION } from "../../../core/base/version.ts";
import { answerWorker } from "../../../core/commands/workers.ts";
import { listWorkers } from "../../../core/views/workers.ts";
import { VERSION_HEADER, WORKER_PATH } from "../../../core/worker/remote/wire.ts";
import { ProjectQuery } from "../../../protocol/requests/fields.ts";
import { WORKER_CALLS, type WorkerCallName } from "../../../protocol/requests/workers.ts";
import { readJson } from "../../http/body.ts";
import { route } from "../../http/route.ts";

export const workerRoutes = [
  route({
    method: "GET",
    path: "/v1/api/workers",
    summary: "List the workers of every form, and the work that has none",
    scope: "read",
    query: ProjectQuery,
    reply: (replies) => replies.WorkerList,
    handle: ({ core, caller, query }) => listWorkers(core, caller.project(query.project)),
  }),
  route({
    method: "POST",
    path: `${WORKER_PATH}/:call`,
    summary: "For ray worker of this same version, and for no other program",
    scope: "worker",
    reply: "application/json",
    async handle({ core, daemon, caller, request, params }) {
      // Before the body is read, since another version's may have another shape.
      checkVersion(request.headers.get(VERSION_HEADER));
      if (!Object.hasOwn(WORKER_CALLS, params.call)) {
        throw new RaylineError({ code: "not_found", message: `No call is named "${params.call}"` });
      }
      const name = params.call as WorkerCallName;
      const body = parseOrRefuse(WORKER_CALLS[name], await readJson(request, daemon.timeouts));
      caller.project(DEFAULT_PROJECT);
      caller.checkQueues(body.worker.queues);
      return Response.json(await answerWorker(core, name, body, request.signal));
    },
  }),
];

function checkVersion(theirs: string | null): void {
  if (theirs === VERSION) return;
  throw new RaylineError({
    code: "forbidden",
    message: `The daemon is ray ${VERSION}, and the worker is ${
      theirs === null ? "of no known version" : `ray ${theirs.slice(0, 32)}`
    }`,
    hint: "Run the same version on both",
  });
}
