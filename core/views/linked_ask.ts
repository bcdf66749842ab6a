import type * as Reply from "../../protocol/replies/mod.ts";
import { RaylineError } from "../base/errors.ts";
import type { Core } from "../core.ts";
import { waitOfLink } from "../engine/asks/links.ts";
import { readOpenAsk } from "./asks.ts";

/** The open ask that an `answer_url` is for. A forged token is refused just as a dead one is. */
export async function readLinkedAsk(
  core: Core,
  token: string,
): Promise<Reply.InboxAsk> {
  const wait = waitOfLink(core.store, token, core.clock.nowMs());
  if (wait) {
    const ask = await readOpenAsk(core, wait.runId, wait.event);
    // The page must not give away what its notification hid.
    const redact = (text: string) => core.redact(wait.runId, text);
    return { ...ask, prompt: redact(ask.prompt), title: ask.title && redact(ask.title) };
  }
  throw new RaylineError({
    code: "not_found",
    message: "This link no longer works. Its ask was answered, timed out or was cancelled",
  });
}
