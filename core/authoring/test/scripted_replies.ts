// Plays the model, the people and the events that a run waits for, as its test scripts them.

import { join } from "node:path";
import { explain } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { OpenAsk } from "../../engine/asks/asks.ts";
import { DEFAULT_CAPS, UploadCheck } from "../../engine/asks/constraints.ts";
import { type AskFile, describeFile, makeAskFolder } from "../../engine/asks/folder.ts";
import { uploadRules } from "../../engine/asks/uploads.ts";
import type { Agent } from "../../forms/state/agent.ts";
import { type Position, problemAt, quote } from "../../forms/state/scopes/problems.ts";
import type { Wait } from "../../store/waits.ts";
import type { Backend, Conversation, History, Turn } from "../../worker/agents/backend.ts";
import { checkContains, mismatch } from "./mismatches.ts";
import { runSnippet } from "./snippets.ts";
import type { Answer, Delivery, Reply, SourceText, StateEntries, TestCase } from "./test_case.ts";
import { nameOf, type Visit } from "./visit_log.ts";

/** Hands out one section of a test, turn by turn. */
export class ScriptedReplies<Entry> {
  readonly #test: TestCase;
  readonly #section: string;
  readonly #byState: StateEntries<Entry>[];
  readonly #used = new Map<StateEntries<Entry>, number>();

  constructor(test: TestCase, section: string, byState: StateEntries<Entry>[]) {
    this.#test = test;
    this.#section = section;
    this.#byState = byState;
  }

  has(agent: Agent): boolean {
    return this.#entriesFor(agent) !== undefined;
  }

  /** `need` says what the state does, as in "needs a reply". */
  take(agent: Agent, need: string): Entry & { at: Position } {
    const scripted = this.#entriesFor(agent);
    const name = this.#nameOf(agent.location);
    if (!scripted) {
      const cause = `${name} ${need}, and the test gives none`;
      throw problemAt({ file: this.#test.file }, cause, `Add ${name} under ${this.#section}`);
    }
    const used = this.#used.get(scripted) ?? 0;
    const entry = scripted.entries[scripted.repeats ? 0 : used];
    if (!entry) {
      const cause = `${name} ${need} for turn ${used + 1}, and the test gives only ${used}`;
      throw problemAt(scripted.at, cause, "Add one to the list");
    }
    this.#used.set(scripted, used + 1);
    return entry;
  }

  checkUsedUp(): void {
    for (const scripted of this.#byState) {
      const used = this.#used.get(scripted) ?? 0;
      const left = scripted.entries[used];
      if (!left) continue;
      const name = this.#nameOf({ scope: scripted.scope.location, state: scripted.state });
      const cause = `turn ${used + 1} of ${name} under ${this.#section} never came`;
      throw problemAt(left.at, cause, "Remove it, or see why the run went another way");
    }
  }

  #entriesFor({ id, location }: Agent): StateEntries<Entry> | undefined {
    const here = this.#byState
      .filter(({ scope, state }) => scope.location === location.scope && state === location.state);
    return here.find(({ agentId }) => agentId === id) ?? here.find(({ agentId }) => !agentId);
  }

  #nameOf(visit: Visit): string {
    return nameOf(this.#test.scope, visit);
  }
}

interface ModelParts {
  replies: ScriptedReplies<Reply>;
  agentOf(id: string): Agent;
  tell(agentId: string, text: string): Promise<unknown>;
  scratchDir: string;
  fail(mismatch: unknown): void;
}

/** A backend whose every turn is the test's next reply. It costs nothing. */
export function scriptedModel({ replies, agentOf, tell, scratchDir, fail }: ModelParts): Backend {
  let conversations = 0;
  const conversationAfter = (history: History): Conversation =>
    history.kind === "continue"
      ? history.conversation
      : { id: `conversation-${++conversations}`, reportedCostUsd: 0, contextTokens: 0 };

  return {
    async runTurn(slot, turn, observe) {
      try {
        if (turn.signal.aborted) return { kind: "stopped", costUsd: 0 };
        const agent = agentOf(turn.env.RAYMOND_AGENT_ID ?? "");
        const reply = replies.take(agent, "needs a reply");
        checkContains("the prompt", turn.prompt, reply.promptContains);
        if (reply.told !== undefined) await tell(agent.id, reply.told);
        const isAllowed = !reply.permission || await askToRun(turn, reply.permission);
        if (turn.signal.aborted) return { kind: "stopped", costUsd: 0 };
        if (reply.run && isAllowed) {
          await runSnippet(slot, "run", reply.run, { ...turn, scratchDir });
        }
        const { error } = reply;
        const text = isAllowed ? reply.text : reply.ifDenied ?? reply.text;
        if (error !== undefined) {
          return { kind: "failed", message: error, permanent: false, costUsd: 0 };
        }
        await observe({ kind: "text", text });
        return {
          kind: "answered",
          text,
          costUsd: 0,
          conversation: conversationAfter(turn.history),
        };
      } catch (mismatch) {
        fail(mismatch);
        return { kind: "failed", message: "the test has failed", permanent: true, costUsd: 0 };
      } finally {
        slot.release();
      }
    },
  };
}

function askToRun({ askPermission }: Turn, { at, text: command }: SourceText): Promise<boolean> {
  if (askPermission) return askPermission({ tool: "Bash", input: { command }, command });
  throw problemAt(
    at,
    "the state skips permissions, so nobody is asked",
    "Give it permissions: ask",
  );
}

// The people and the events that a run waits for, played from the test.

/** What to deliver to a wait, or nothing if it is left to time out. */
export type Response = { payload: Json | undefined; uploaded?: AskFile[]; by?: string } | undefined;

export async function respondToAsk(
  asks: ScriptedReplies<Answer>,
  agent: Agent,
  wait: Wait,
  ask: OpenAsk,
  checkDiff: (expected: SourceText) => Promise<void>,
): Promise<Response> {
  const answer = asks.take(agent, `asks ${quote(ask.question.trim())} and needs an answer`);
  checkContains("the question", ask.question, answer.questionContains);
  if (answer.diffContains) {
    if (!ask.showsDiff) throw mismatch(answer.diffContains.at, 'the <ask> has no diff="true"');
    await checkDiff(answer.diffContains);
  }
  if (answer.timesOut) return letTimeOut(wait, answer.at);
  const by = answer.by?.text ?? ask.who?.[0] ?? "tester";
  if (answer.by && ask.who && !ask.who.includes(by)) {
    throw mismatch(
      answer.by.at,
      `${quote(by)} may not answer: the ask is for ${ask.who.join(", ")}`,
    );
  }
  return { by, payload: answer.text, uploaded: await upload(ask, answer.files, answer.at) };
}

export function respondToWait(
  waits: ScriptedReplies<Delivery>,
  agent: Agent,
  wait: Wait,
): Response {
  const need = `waits for ${quote(wait.event)} and needs a payload or a timeout`;
  const { at, timesOut, payload, key } = waits.take(agent, need);
  if (key && key.text !== wait.key) {
    throw mismatch(key.at, `expected the key ${quote(key.text)}, got ${quote(wait.key ?? "")}`);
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
  const folder = ask.folder!;
  makeAskFolder(folder);
  for (const [name, path] of files) Deno.copyFileSync(path, join(folder, name));
  return uploaded;
}
