// A daemon's open asks in the terminal: reading them, wording them, and prompting for an answer.

import { type Json, parseJson, textOf } from "../../../core/base/json.ts";
import { shellWord } from "../../../core/base/text.ts";
import type { InboxAsk, RunAsks } from "../../../protocol/replies/asks.ts";
import type { Diff } from "../../../protocol/replies/diffs.ts";
import { ApiError } from "../../../sdk/errors.ts";
import { isOutage, retrying } from "../../../sdk/http/retry.ts";
import { diffText, paintDiff } from "../../terminal/diff.ts";
import { stderr, warn } from "../../terminal/output.ts";
import { choicesLine, printHowToAnswer, readReply, type Reply } from "../../terminal/prompt.ts";
import { pathOf, type Remote } from "./connect.ts";

const POLL_MS = 20_000;

/** Waits until they differ from those of `version`, also across a restart of the daemon. */
export function readAsks(
  remote: Remote,
  runId: string,
  version?: string,
  signal?: AbortSignal,
): Promise<RunAsks> {
  const query = { version, wait_ms: POLL_MS };
  const read = () => remote.call<RunAsks>("GET", `${pathOf(runId)}/asks`, { query, signal });
  return retrying(read, { shouldRetry: isOutage, signal });
}

export function askPathOf({ run_id: runId, ask_id: askId }: InboxAsk): string {
  return `${pathOf(runId)}/asks/${encodeURIComponent(askId)}`;
}

export function needsFiles(ask: InboxAsk): boolean {
  return ask.file_affordance?.mode === "slot";
}

/** Unset if it needs files, which `ray runs answer` cannot send. */
export function answerCommandOf(remote: Remote, ask: InboxAsk): string | undefined {
  if (needsFiles(ask)) return undefined;
  const flags = [ask.choices && "--choice CHOICE", ask.schema !== undefined && "--value JSON"];
  const answer = flags.filter(Boolean).join(" ") || "TEXT";
  return remote.command(`runs answer ${ask.run_id} ${answer} --ask ${shellWord(ask.ask_id)}`);
}

function diffCommandOf(remote: Remote, runId: string, at: string): string {
  return remote.command(`runs diff ${runId} --at ${shellWord(at)}`);
}

function questionOf(ask: InboxAsk): string {
  return [
    `${ask.title ?? ask.workflow_id} asks${ask.who ? ` ${ask.who.join(", ")}` : ""}:`,
    ask.prompt.trim(),
    ask.choices && choicesLine(ask.choices),
    ask.schema !== undefined && `  The value must fit: ${textOf(ask.schema)}`,
    ask.staged_files && `  The web UI shows ${ask.staged_files.map(({ name }) => name).join(", ")}`,
  ].filter(Boolean).join("\n");
}

/** The question, and how to answer it from another command. */
export function describeAsk(remote: Remote, ask: InboxAsk): string {
  const command = answerCommandOf(remote, ask);
  return [
    questionOf(ask),
    ask.timeout_at && `  Until ${ask.timeout_at}`,
    ask.diff_at && `  See its changes with: ${diffCommandOf(remote, ask.run_id, ask.diff_at)}`,
    command ? `  To answer: ${command}` : "  It needs files, so answer it in the web UI",
  ].filter(Boolean).join("\n");
}

/** Asks until the daemon takes the answer, or the ask closes in another way. */
export async function promptFor(
  remote: Remote,
  runId: string,
  ask: InboxAsk,
): Promise<Reply["kind"]> {
  if (ask.diff_at) await printDiff(remote, ask.run_id, ask.diff_at);
  stderr.line(`\n${questionOf(ask)}`);
  printHowToAnswer(ask.timeout_at);
  const closed = new AbortController();
  const close = () => closed.abort();
  untilClosed(remote, runId, ask, closed.signal).then(close, close);
  using _ = { [Symbol.dispose]: close };
  while (true) {
    const body: { response?: string; value?: Json } = {};
    const parts = ask.schema === undefined
      ? ["response"]
      : [...ask.choices ? ["response"] : [], "value"];
    for (const part of parts) {
      const reply = await readReply(closed.signal, part === "value" ? "value> " : "> ");
      if (reply.kind === "aborted") stderr.line("It was answered elsewhere, or has closed");
      if (reply.kind !== "answer") return reply.kind;
      if (part === "value") body.value = valueOf(reply.text);
      else body.response = reply.text;
    }
    try {
      await remote.call("POST", askPathOf(ask), { body });
      return "answer";
    } catch (error) {
      if (!(error instanceof ApiError || isOutage(error))) throw error;
      warn((error as Error).message);
      // Only another person may answer it, so there is nothing to do but wait.
      if (error instanceof ApiError && error.status === 403) return "aborted";
    }
  }
}

/** What is not JSON is taken as a string, so that a word needs no quotes. */
function valueOf(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

async function printDiff(remote: Remote, runId: string, at: string): Promise<void> {
  await remote.call<Diff>("GET", `${pathOf(runId)}/diff`, { query: { at } }).then(
    (diff) => stderr.raw(`\n${paintDiff(diffText(diff, diffCommandOf(remote, runId, at)))}`),
    (error: Error) => warn(`The changes cannot be shown. ${error.message}`),
  );
}

async function untilClosed(remote: Remote, runId: string, ask: InboxAsk, signal: AbortSignal) {
  let now: RunAsks | undefined;
  do now = await readAsks(remote, runId, now?.version, signal); while (
    now.asks.some((open) => askPathOf(open) === askPathOf(ask))
  );
}
