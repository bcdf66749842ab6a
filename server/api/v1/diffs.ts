import { readDiff, readPatch } from "../../../core/views/diffs.ts";
import { DiffQuery } from "../../../protocol/requests/diffs.ts";
import { fileResponse } from "../../http/file_response.ts";
import { type Call, route } from "../../http/route.ts";

export const diffRoutes = [
  route({
    method: "GET",
    path: "/v1/api/runs/:run/diff",
    summary: "Preview a run's changes to its workspace, file by file",
    scope: "read",
    query: DiffQuery,
    reply: (replies) => replies.Diff,
    handle: ({ core, params, query }) => readDiff(core, params.run, query),
  }),
  route({
    method: "GET",
    path: "/v1/api/runs/:run/patch",
    summary: "Download all of those changes, as a patch that git apply takes",
    scope: "read",
    query: DiffQuery,
    reply: "text/plain",
    handle: (call) => patchResponse(call, call.params.run, call.query),
  }),
];

export async function patchResponse(
  { core, request }: Pick<Call, "core" | "request">,
  runId: string,
  query: DiffQuery,
): Promise<Response> {
  return await fileResponse(request, await readPatch(core, runId, query), {
    name: `${runId}.patch`,
    contentType: "text/plain; charset=utf-8",
  });
}
