// What the routes to an ask have in common, whichever API they are in.

import * as z from "zod";
import type { Actor } from "../../core/base/actor.ts";
import { parseOrRefuse } from "../../core/base/validation.ts";
import { answer } from "../../core/commands/signals.ts";
import { readAskFile, readOpenAsk } from "../../core/views/asks.ts";
import type * as Reply from "../../protocol/replies/mod.ts";
import { AnswerBody, type FileQuery } from "../../protocol/requests/waits.ts";
import { readChunks, readJson } from "./body.ts";
import { fileResponse } from "./file_response.ts";
import type { Call } from "./route.ts";

/** No type that can carry a script is ever shown in the daemon's origin. */
const SAFE_INLINE = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

export const ANSWER_BODIES = {
  "application/json": AnswerBody,
  "multipart/form-data": AnswerBody.omit({ value: true }).catchall(z.file()),
};

export async function answerFromRequest(
  { core, caller, daemon: { timeouts }, request }: Omit<Call, "params">,
  runId: string,
  askId: string,
  by: Actor = caller.actor,
): Promise<Reply.Answered> {
  const contentType = request.headers.get("content-type") ?? "";
  if (/^multipart\//i.test(contentType)) {
    const declaredBytes = Number(request.headers.get("content-length"));
    const body = readChunks(request, timeouts);
    return answer(core, runId, askId, { contentType, declaredBytes, body }, by);
  }
  // Report a closed ask before any error in the body.
  await readOpenAsk(core, runId, askId);
  return answer(
    core,
    runId,
    askId,
    parseOrRefuse(AnswerBody, await readJson(request, timeouts)),
    by,
  );
}

export async function askFileResponse(
  { core, params, query, request }: Call<":path", unknown, z.infer<typeof FileQuery>>,
  runId: string,
  askId: string,
): Promise<Response> {
  const { file, name, contentType } = await readAskFile(core, runId, askId, params.path);
  const isInline = query.disposition === "inline" && SAFE_INLINE.includes(contentType);
  return fileResponse(request, file, { name, contentType, isInline });
}
