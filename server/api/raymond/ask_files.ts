import * as z from "zod";
import { RaylineError } from "../../../core/base/errors.ts";
import { findAsk, type OpenAsk } from "../../../core/engine/asks/asks.ts";
import { leadsOutside, openAskFile } from "../../../core/engine/asks/folder.ts";
import { getStateRun } from "../../../core/views/state_run.ts";
import { fileResponse } from "../../http/file_response.ts";
import { type Call, route } from "../../http/route.ts";
import { filesToWire } from "./wire/ask.ts";

/** No type that can carry a script is ever shown in the daemon's origin. */
const SAFE_INLINE = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

export const askFileRoutes = [
  route({
    method: "GET",
    path: "/runs/:id/asks/:askId/files",
    summary: "List the files that an ask shows, then those that came with its answer",
    scope: "read",
    reply: (replies) => replies.File.array(),
    handle(call) {
      const { displayed, uploaded } = namedAsk(call);
      return [...filesToWire(displayed, "display"), ...filesToWire(uploaded, "upload")];
    },
  }),
  route({
    method: "GET",
    path: "/runs/:id/asks/:askId/files/:path{.+}",
    summary: "Download one of an ask's files, or a range of it",
    scope: "read",
    query: z.object({ disposition: z.string().optional() }),
    reply: "application/octet-stream",
    async handle(call) {
      const { path } = call.params;
      const { folder, displayed = [], uploaded = [] } = namedAsk(call);
      if (/^[/\\]|(^|[/\\])\.\.([/\\]|$)|\0/.test(path)) throw leadsOutside(path);
      const file = [...displayed, ...uploaded].find(({ name }) => name === path);
      if (!file) {
        throw new RaylineError({ code: "not_found", message: `The ask has no file "${path}"` });
      }
      const isInline = call.query.disposition === "inline" &&
        SAFE_INLINE.includes(file.contentType);
      return await fileResponse(call.request, await openAskFile(folder, path), {
        ...file,
        isInline,
      });
    },
  }),
];

function namedAsk({ daemon, params: { id, askId } }: Call<":id/:askId">): OpenAsk {
  const { store } = daemon.runtime.engine;
  const ask = findAsk(store, getStateRun(store, id).id, askId);
  if (!ask) {
    throw new RaylineError({ code: "not_found", message: `Run "${id}" has no ask "${askId}"` });
  }
  return ask;
}
