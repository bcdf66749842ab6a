// What the holder of an `answer_url` may do. Its token is sent in place of a key, so it is in no
// URL that a proxy could log.

import { automation } from "../../../core/base/actor.ts";
import { RaylineError } from "../../../core/base/errors.ts";
import { readDiff } from "../../../core/views/diffs.ts";
import { readLinkedAsk } from "../../../core/views/linked_ask.ts";
import type * as Reply from "../../../protocol/replies/mod.ts";
import { FileQuery } from "../../../protocol/requests/waits.ts";
import { ANSWER_BODIES, answerFromRequest, askFileResponse } from "../../http/ask_requests.ts";
import { type Call, route } from "../../http/route.ts";
import { patchResponse } from "./diffs.ts";

const PATH = "/v1/api/linked-ask";
const LINK = automation("link", "notification");

export const linkedAskRoutes = [
  route({
    method: "GET",
    path: PATH,
    summary: "Read the ask of an answer_url, whose token is the bearer token",
    scope: "public",
    reply: (replies) => replies.InboxAsk,
    handle: (call) => askOfLink(call),
  }),
  route({
    method: "POST",
    path: PATH,
    summary: "Answer that ask",
    scope: "public",
    rawBodies: ANSWER_BODIES,
    reply: (replies) => replies.Answered,
    async handle(call) {
      const ask = await askOfLink(call);
      const answered = await answerFromRequest(call, ask.run_id, ask.ask_id, LINK);
      await call.core.tracing.audit.write({
        principal: LINK.name,
        byName: LINK.name,
        action: "answer_ask",
        project: ask.project,
        resource: ask.run_id,
        result: "allowed",
      });
      return answered;
    },
  }),
  route({
    method: "GET",
    path: `${PATH}/files/:path{.+}`,
    summary: "Download a file that that ask shows",
    scope: "public",
    query: FileQuery,
    reply: "application/octet-stream",
    async handle(call) {
      const ask = await askOfLink(call);
      return askFileResponse(call, ask.run_id, ask.ask_id);
    },
  }),
  route({
    method: "GET",
    path: `${PATH}/diff`,
    summary: "Preview the changes that that ask shows",
    scope: "public",
    reply: (replies) => replies.Diff,
    async handle(call) {
      const ask = await askOfLink(call);
      return readDiff(call.core, ask.run_id, changesOf(ask));
    },
  }),
  route({
    method: "GET",
    path: `${PATH}/patch`,
    summary: "Download those changes as a patch",
    scope: "public",
    reply: "text/plain",
    async handle(call) {
      const ask = await askOfLink(call);
      return patchResponse(call, ask.run_id, changesOf(ask));
    },
  }),
];

function askOfLink({ core, request }: Pick<Call, "core" | "request">) {
  const token = request.headers.get("authorization")?.replace(/^Bearer +/i, "");
  return readLinkedAsk(core, token ?? "");
}

function changesOf({ diff_at: at }: Reply.Ask): { at: string } {
  if (at !== undefined) return { at };
  throw new RaylineError({ code: "not_found", message: "This ask shows no changes" });
}
