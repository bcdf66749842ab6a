// The people and the events that a run waits for, played from the test.

import { join } from "node:path";
import { DEFAULT_CAPS, UploadCheck } from "../../engine/asks/constraints.ts";
import { type AskFile, describeFile, makeAskFolder } from "../../engine/asks/folder.ts";
import { explain } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Wait } from "../../store/waits.ts";
import type { Agent } from "../../forms/state/agent.ts";
import type { OpenAsk } from "../../engine/asks/asks.ts";
import { type Position, problemAt, quote } from "../../forms/state/scopes/problems.ts";
import { uploadRules } from "../../engine/asks/uploads.ts";
import type { CueSheet } from "./cue_sheet.ts";
import { checkContains, difference } from "./differences.ts";
import type { Answer, Delivery } from "./test_case.ts";

/** What to deliver to a wait, or nothing if it is left to time out. */
export type Response = { payload: Json | undefined; uploaded?: AskFile[] } | undefined;

export async function respondToAsk(
  asks: CueSheet<Answer>,
  agent: Agent,
  wait: Wait,
  ask: OpenAsk,
): Promise<Response> {
  const answer = asks.take(agent, `asks ${quote(ask.question.trim())} and needs an answer`);
  checkContains("the question", ask.question, answer.questionContains);
  if (answer.timesOut) return letTimeOut(wait, answer.at);
  return { payload: answer.text, uploaded: await upload(ask, answer.files, answer.at) };
}

export function respondToWait(waits: CueSheet<Delivery>, agent: Agent, wait: Wait): Response {
  const need = `waits for ${quote(wait.event)} and needs a payload or a timeout`;
  const { at, timesOut, payload, key } = waits.take(agent, need);
  if (key && key.text !== wait.key) {
    throw difference(key.at, `expected the key ${quote(key.text)}, got ${quote(wait.key ?? "")}`);
  }
  return timesOut ? letTimeOut(wait, at) : { payload };
}

function letTimeOut({ expiresMs }: Wait, at: Position): Response {
  if (expiresMs !== undefined) return undefined;
  throw problemAt(at, "its tag has no timeout, so it would wait for ever", "Give the tag one");
}

/** The files must pass what the daemon would check. */
async function upload(
  ask: OpenAsk,
  files: Answer["files"],
  at: Position,
): Promise<AskFile[] | undefined> {
  if (!ask.files || ask.files.mode === "display_only") {
    if (files.size === 0) return undefined;
    throw problemAt(at, "the ask takes no uploads", "Remove files, or give the ask upload_slots");
  }
  const rules = uploadRules(ask, DEFAULT_CAPS);
  const check = new UploadCheck(rules);
  const uploaded = await Promise.all(
    [...files].map(([name, path]) => describeFile(name, path, path)),
  );
  try {
    for (const file of uploaded) {
      check.grew(check.begin(file.name, file.name), file.size, file.size);
      await check.end(file);
    }
    check.finish();
  } catch (error) {
    const hint = `Give files as ${rules.slots.length > 0 ? "SLOT: PATH" : "paths"} that it takes`;
    throw problemAt(at, `the ask refuses the upload: ${explain(error).split(". ", 1)[0]}`, hint);
  }
  makeAskFolder(ask.folder);
  for (const [name, path] of files) Deno.copyFileSync(path, join(ask.folder, name));
  return uploaded;
}
