// What the command line does with an ask: it puts it on the terminal, or prints it as JSON.

import { basename } from "node:path";
import type { Engine } from "../../core/engine/engine.ts";
import { RaylineError } from "../../core/base/errors.ts";
import { answerAsk, type OpenAsk, openAsks } from "../../core/engine/asks/asks.ts";
import { pickChoice } from "../../core/engine/asks/choices.ts";
import { loadSettings, type Settings } from "../../core/forms/state/settings.ts";
import type { Store } from "../../core/store/store.ts";
import { stderr, stdout, warn } from "../terminal/output.ts";
import { askOnTerminal, type Reply } from "../terminal/question.ts";
import { resumeCommand, type RunFlags } from "./run_flags.ts";

export function askMode(
  flag: RunFlags["on-ask"],
  saved: Settings["onAsk"] | undefined,
): Settings["onAsk"] {
  const hasTerminal = Deno.stdin.isTerminal() && stderr.isTerminal;
  if (flag === "prompt" && !hasTerminal) {
    throw new RaylineError({
      code: "bad_request",
      message: "--on-ask=prompt needs a terminal on stdin and stderr",
      hint: "Use --on-ask=pause, and answer with ray --resume ID --input TEXT",
    });
  }
  if (flag) return flag === "prompt" ? "wait" : flag;
  if (saved === undefined) return hasTerminal ? "wait" : "reject";
  return saved === "wait" && !hasTerminal ? "pause" : saved;
}

export async function putQuestion(
  engine: Engine,
  ask: OpenAsk,
  signal: AbortSignal,
): Promise<Reply["kind"]> {
  const { runId, id } = ask;
  const isOpen = () =>
    engine.store.waits.openOn.get({ runId, event: id, nowMs: engine.clock.nowMs() });
  const closed = new AbortController();
  const stopListening = engine.topics.listen(`journal:${runId}`, () => isOpen() || closed.abort());
  const reply = await askOnTerminal(ask, AbortSignal.any([closed.signal, signal]));
  stopListening();
  if (reply.kind !== "answer") return reply.kind;
  if (ask.choices && !pickChoice(ask.choices, reply.text)) {
    warn("That is none of the choices");
    return await putQuestion(engine, ask, signal);
  }
  await engine.insist((tx) => isOpen() && answerAsk(tx, runId, id, reply.text), signal);
  return reply.kind;
}

export function reportAsking(store: Store, runId: string, flags: RunFlags): number {
  const [ask, ...others] = openAsks(store, runId);
  const report = {
    status: "asking",
    run_id: runId,
    workflow: basename(loadSettings(store, runId).origin),
    asking: {
      ask_id: ask?.id,
      agent_id: ask?.agentId,
      prompt: ask?.question,
      choices: ask?.choices?.map(({ label }) => label),
    },
    pending_count: others.length,
    resume: `${resumeCommand(runId, flags)} --input "[your response]"`,
  };
  stdout.line(JSON.stringify(report, null, 2));
  return 2;
}
