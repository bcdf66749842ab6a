// The people and the events that a run waits for, played from the test.

import { join } from "node:path";
import type { Json } from "../../json.ts";
import type { Wait } from "../../store/waits.ts";
import type { Agent } from "../agent.ts";
import type { Ask } from "../language/move.ts";
import { type Position, problemAt, quote } from "../scopes/problems.ts";
import type { CueSheet } from "./cue_sheet.ts";
import { checkContains, difference } from "./differences.ts";
import type { Answer, Delivery } from "./test_case.ts";

/** What to deliver to a wait, or nothing if it is left to time out. */
export type Response = { payload: Json | undefined } | undefined;

export function respondToAsk(asks: CueSheet<Answer>, agent: Agent, wait: Wait): Response {
  const ask = wait.detail as Ask;
  const answer = asks.take(agent, `asks ${quote(ask.question.trim())} and needs an answer`);
  checkContains("the question", ask.question, answer.questionContains);
  if (answer.timesOut) return letTimeOut(wait, answer.at);
  checkUploads(ask, answer);
  const folder = join(agent.place.taskFolder, "asks", wait.event);
  for (const [name, path] of answer.files) {
    Deno.mkdirSync(folder, { recursive: true });
    Deno.copyFileSync(path, join(folder, name));
  }
  return { payload: answer.text };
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

function checkUploads({ files }: Ask, { at, files: given }: Answer & { at: Position }): void {
  if (files?.mode === "bucket") return;
  const slots = files?.slots.map(({ name }) => name) ?? [];
  if (given.size === slots.length && slots.every((name) => given.has(name))) return;
  throw slots.length === 0
    ? problemAt(at, "the ask takes no uploads", "Remove files, or give the ask upload_slots")
    : problemAt(at, `the ask takes the uploads ${slots.join(", ")}`, "Give files as SLOT: PATH");
}
