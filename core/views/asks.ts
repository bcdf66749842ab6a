// Asks that are open or have closed, and their files.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { Actor } from "../base/actor.ts";
import { rfc3339 } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { sha256 } from "../base/ids.ts";
import { textOf } from "../base/json.ts";
import type { Core } from "../core.ts";
import { answerIn } from "../engine/asks/answers.ts";
import {
  type AskFiles,
  askOf,
  findAsk,
  type OpenAsk,
  openAsks,
  pendingAsk,
  type SettledAsk,
  settledAsk,
  settledAsks,
} from "../engine/asks/asks.ts";
import { answerText } from "../engine/asks/choices.ts";
import type { Caps } from "../engine/asks/constraints.ts";
import {
  type AskFile,
  leadsOutside,
  openAskFile,
  storedFolderOfAsk,
} from "../engine/asks/folder.ts";
import { uploadRules } from "../engine/asks/uploads.ts";
import type { Recorded } from "../engine/engine.ts";
import { getRun } from "../engine/runs.ts";
import type { Store } from "../store/store.ts";
import type { Wait } from "../store/waits.ts";
import { longPoll, type Poll } from "./long_poll.ts";
import { childWaits } from "./overview.ts";
import { pageOf } from "./pages.ts";

const MAX_LISTED_ASKS = 200;

/** The open asks of all runs, nearest deadline first. With `person`, none that is only for others. */
export async function readAskPage(
  core: Core,
  { project, person, limit, cursor }: {
    project: string;
    person?: Actor;
    limit: number;
    cursor: string;
  },
): Promise<Reply.AskPage> {
  const { store } = core;
  const [deadlineMs = 0, id = 0] = cursor.split(".").map(Number);
  const filter = { project, name: person?.name, via: person?.via };
  const found = store.views.asksByDeadline.all({ ...filter, deadlineMs, id, limit: limit + 1 });
  const { rows, page } = pageOf(
    found,
    limit,
    ({ expiresMs = Number.MAX_SAFE_INTEGER, id }) => `${expiresMs}.${id}`,
  );
  const asks = rows.map((wait) => inboxAskToWire(core, wait));
  return { total: store.views.askCount.one(filter).count, page, asks };
}

/** While `version` is still theirs, it waits for an ask to open or close, or for the run to end. */
export async function readRunAsks(
  core: Core,
  runId: string,
  version: string | undefined,
  poll: Omit<Poll, "listen">,
): Promise<Reply.RunAsks> {
  const { store, afterCommit } = core.runtime.engine;
  const { rootId } = getRun(store, runId);
  function listen(wake: () => void): () => void {
    const onEntry = ({ runId: id, kind }: Recorded) => {
      const isOfAsk = kind === "run_waiting" || kind === "run_resumed";
      const matters = isOfAsk
        ? store.runs.byId.get({ id })?.rootId === rootId
        : id === runId && kind.startsWith("run_") && kind !== "run_cursor";
      if (matters) wake();
    };
    afterCommit.add(onEntry);
    return () => void afterCommit.delete(onEntry);
  }
  function read(): Reply.RunAsks {
    const run = getRun(store, runId);
    const ofChildren = childWaits(store, run).map(({ wait }) => wait);
    const waits = [...store.waits.ofRun.all({ runId }), ...ofChildren]
      .filter(({ kind }) => kind === "ask").slice(0, MAX_LISTED_ASKS);
    return {
      run_id: runId,
      run_status: run.status,
      asks: waits.map((wait) => inboxAskToWire(core, wait)),
      version: sha256(`${run.status} ${waits.map(({ id }) => id)}`).slice(0, 16),
    };
  }
  const changed = await longPoll(core, { ...poll, listen }, () => {
    const now = read();
    return now.version === version ? undefined : now;
  });
  // The store may be closing, and the caller is to wait before it asks again.
  if (!changed) core.shutdown.refuseIfClosing();
  return changed ?? read();
}

export function countOpenAsks(store: Store, project: string): number {
  return store.views.askCount.one({ project }).count;
}

export async function readOpenAsk(
  core: Core,
  runId: string,
  askId: string,
): Promise<Reply.InboxAsk> {
  const { store, clock } = core.runtime.engine;
  return inboxAskToWire(core, pendingAsk(store, runId, askId, clock.nowMs()));
}

export async function listOpenAsks(
  { store, uploadCaps }: Core,
  runId: string,
): Promise<Reply.Ask[]> {
  return openAsks(store, runId).map((ask) => askToWire(ask, uploadCaps));
}

export async function readResolvedAsk(
  { store }: Core,
  runId: string,
  askId: string,
): Promise<Reply.Resolved> {
  return settledAskToWire(settledAsk(store, runId, askId));
}

export async function listResolvedAsks(
  { store }: Core,
  runId: string,
): Promise<Reply.Resolved[]> {
  return settledAsks(store, runId).map(settledAskToWire);
}

/** Whether the run has that ask, open or closed. With no id, whether it has any open ask. */
export async function hasAsk({ store }: Core, runId: string, askId?: string): Promise<boolean> {
  return askId === undefined ? openAsks(store, runId).length > 0 : !!findAsk(store, runId, askId);
}

export async function listAskFiles(
  core: Core,
  runId: string,
  askId: string,
): Promise<Reply.File[]> {
  const { displayed, uploaded } = getAsk(core, runId, askId);
  return [...filesToWire(displayed, "display"), ...filesToWire(uploaded, "upload")];
}

/** The caller closes `file`. */
export async function readAskFile(
  core: Core,
  runId: string,
  askId: string,
  path: string,
): Promise<AskFile & { file: Deno.FsFile }> {
  const { folder, displayed = [], uploaded = [] } = getAsk(core, runId, askId);
  if (/^[/\\]|(^|[/\\])\.\.([/\\]|$)|\0/.test(path)) throw leadsOutside(path);
  const found = [...displayed, ...uploaded].find(({ name }) => name === path);
  if (!found || !folder) {
    throw new RaylineError({ code: "not_found", message: `The ask has no file "${path}"` });
  }
  const stored = storedFolderOfAsk(core.runtime.engine, runId, folder);
  if (stored) await core.runtime.remote.files.fetch(stored);
  return { ...found, file: await openAskFile(folder, path) };
}

function getAsk({ store }: Core, runId: string, askId: string): OpenAsk {
  const ask = findAsk(store, runId, askId);
  if (ask) return ask;
  throw new RaylineError({ code: "not_found", message: `Run "${runId}" has no ask "${askId}"` });
}

function inboxAskToWire({ store, uploadCaps }: Core, wait: Wait) {
  const { project, definitionId, title } = getRun(store, wait.runId);
  return {
    ...askToWire(askOf(store, wait), uploadCaps),
    project,
    workflow_id: definitionId,
    title,
  };
}

function askToWire(ask: OpenAsk, caps: Caps) {
  const { maxCount, maxFileBytes, maxTotalBytes } = uploadRules(ask, caps);
  const takesFiles = ask.files && ask.files.mode !== "display_only";
  return {
    run_id: ask.runId,
    ask_id: ask.id,
    agent_id: ask.agentId,
    prompt: ask.question,
    created_at: rfc3339(ask.openedMs),
    timeout_at: rfc3339(ask.expiresMs),
    timeout_next: ask.timeoutNext,
    choices: ask.choices?.map(({ label }) => label),
    schema: ask.schema,
    who: ask.who,
    diff_at: ask.showsDiff && ask.stepKey,
    file_affordance: ask.files && affordanceToWire(ask.files),
    staged_files: unlessEmpty(filesToWire(ask.displayed, "display")),
    upload_limits: takesFiles
      ? { max_count: maxCount, max_size_per_file: maxFileBytes, max_total_size: maxTotalBytes }
      : undefined,
  };
}

function settledAskToWire(ask: SettledAsk) {
  const answer = ask.answer === undefined ? undefined : answerIn(ask, ask.answer);
  const picked = ask.choices?.find(({ label }) => label === answer?.choice);
  const response = ask.output === "fields"
    ? answerText(ask, { choice: answer?.choice, response: answer?.text })
    : textOf(ask.answer);
  return {
    ask_id: ask.id,
    agent_id: ask.agentId,
    prompt: ask.question || undefined,
    next_state: ask.answer === undefined ? ask.timeoutNext : picked?.next ?? ask.next,
    choice: picked?.label,
    response_text: response || undefined,
    value: answer?.value,
    by: ask.answeredBy,
    timed_out: ask.answer === undefined || undefined,
    staged_files: unlessEmpty(filesToWire(ask.displayed, "display")),
    uploaded_files: unlessEmpty(filesToWire(ask.uploaded, "upload")),
    entered_at: rfc3339(ask.openedMs),
    resolved_at: rfc3339(ask.settledMs),
  };
}

function filesToWire(files: AskFile[] = [], source: "display" | "upload") {
  return files.map(({ name, size, contentType }) => ({
    name,
    size,
    content_type: contentType,
    source,
  }));
}

function affordanceToWire({ mode, slots, bucket, display }: AskFiles) {
  return {
    mode,
    slots: unlessEmpty(slots.map(({ name, mime }) => ({ name, mime: unlessEmpty(mime) }))),
    bucket: bucket && {
      max_count: bucket.maxCount,
      max_size_per_file: bucket.maxFileBytes,
      max_total_size: bucket.maxTotalBytes,
      mime: unlessEmpty(bucket.mime),
    },
    display_files: unlessEmpty(
      display.map(({ path, label }) => ({ source_path: path, display_name: label })),
    ),
  };
}

function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
