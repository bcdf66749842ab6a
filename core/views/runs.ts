// Runs of any form: one, a list, or those that a caller waits for.

import type * as Reply from "../../protocol/replies/mod.ts";
import { RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import { MAX_CAUSE_DEPTH } from "../base/limits.ts";
import type { Core } from "../core.ts";
import { forkNotes } from "../engine/checkpoints.ts";
import { getRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import {
  byListOrder,
  type ListKey,
  type Run,
  RUN_STATUSES,
  type RunStatus,
} from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { longPoll, type Poll } from "./long_poll.ts";
import { pageOf, type Streamed, streamOf } from "./pages.ts";
import {
  attemptToWire,
  countsToWire,
  runToWire,
  summaryToWire,
  timerToWire,
  unreadMessagesToWire,
  waitToWire,
  workspacesToWire,
} from "./wire.ts";

export { MAX_CAUSE_DEPTH, RUN_STATUSES };

const ATTEMPTS_READ_AT_ONCE = 16;
/** Runs searched at once, per status. A search by id reads only the index, so it can take more. */
const RUNS_PER_BATCH = { byText: 100, byId: 4000 };

export interface RunSearch {
  project: string;
  status?: RunStatus;
  definitionId?: string;
  after?: ListKey;
  limit: number;
  text?: string;
  shortId?: string;
  /** Stops the search when its caller hangs up. */
  signal?: AbortSignal;
}

export async function projectOfRun({ store }: Core, id: string): Promise<string> {
  return getRun(store, id).project;
}

/** Unset if there is no such run. */
export async function findRun(
  { store }: Core,
  id: string,
): Promise<{ project: string; status: RunStatus } | undefined> {
  const run = store.runs.byId.get({ id });
  return run && { project: run.project, status: run.status };
}

export async function readRun(
  { store }: Core,
  id: string,
): Promise<Reply.Run> {
  return runToWire(store, getRun(store, id));
}

export async function readFork(core: Core, id: string): Promise<Reply.ForkedRun> {
  return { ...await readRun(core, id), notes: forkNotes(core.store, id) };
}

export async function readRunDetail(
  { store }: Core,
  runId: string,
): Promise<Streamed<Reply.RunDetail, "attempts">> {
  async function* attempts() {
    for (let afterId = 0;;) {
      const page = store.attempts.pageOfRun.all({ runId, afterId, limit: ATTEMPTS_READ_AT_ONCE });
      for (const attempt of page) yield attemptToWire(store, attempt);
      if (page.length < ATTEMPTS_READ_AT_ONCE) return;
      afterId = page.at(-1)!.id;
    }
  }
  return {
    run: runToWire(store, getRun(store, runId)),
    timers: store.timers.ofRun.all({ runId }).map(timerToWire),
    waits: store.waits.ofRun.all({ runId }).map((wait) => waitToWire(store, wait)),
    workspaces: workspacesToWire(store, getRun(store, runId)),
    unread_messages: unreadMessagesToWire(store, runId),
    attempts: attempts(),
  };
}

export async function readStepCause(
  { store }: Core,
  runId: string,
  stepKey: string,
  maxDepth: number,
): Promise<Reply.StepCause> {
  const cause = describeRun(store, getRun(store, runId)).cause(stepKey, maxDepth);
  if (cause) return cause;
  const message = `Run "${runId}" has not reached a step "${stepKey}"`;
  throw new RaylineError({ code: "not_found", message });
}

export async function drawRun({ store }: Core, id: string): Promise<Reply.Drawing> {
  return await describeRun(store, getRun(store, id)).graph();
}

export async function readRunPage(
  { store }: Core,
  query: RunSearch,
): Promise<Streamed<Reply.RunPage, "runs">> {
  const { rows, page } = pageOf(await findRuns(store, query), query.limit, cursorOf);
  return { page, runs: streamOf(rows, (run) => runToWire(store, run)) };
}

export async function readSummaryPage(core: Core, query: RunSearch): Promise<Reply.SummaryPage> {
  const { store } = core;
  const { rows, page } = pageOf(await findRuns(store, query), query.limit, cursorOf);
  const counts = countsToWire(store, query.project, query.definitionId);
  return { runs: rows.map((run) => summaryToWire(core, run)), page, counts };
}

function cursorOf({ updatedMs, id }: Run): string {
  return `${updatedMs}.${id}`;
}

/** Waits for any of the runs to end, and returns all that have. Unset if none ends in time. */
export function waitForAnyToEnd<Item extends { id: string }>(
  core: Core,
  runs: Item[],
  poll: Omit<Poll, "listen">,
): Promise<Item[] | undefined> {
  const { store, topics } = core.runtime.engine;
  const listen: Poll["listen"] = (wake) => {
    const stops = runs.map(({ id }) => topics.listen(`ended:${id}`, wake));
    return () => stops.forEach((stop) => stop());
  };
  return longPoll(core, { ...poll, listen }, () => {
    const ended = runs.filter((run) => store.runs.byId.get(run)?.status !== "running");
    return ended.length > 0 ? ended : undefined;
  });
}

/** An index would cost every start a write, so a search reads down the list in batches. */
async function findRuns(store: Store, search: RunSearch): Promise<Run[]> {
  const { project, definitionId, shortId } = search;
  // The extra row tells whether there is another page.
  const limit = search.limit + 1;
  // The stored JSON is what is searched, so each word is escaped as JSON too.
  const words = (search.text?.match(/\S+/g) ?? [])
    .map((word) => JSON.stringify(word).slice(1, -1).toLowerCase());
  const holdsAll = (text: string) => words.every((word) => text.includes(word));
  const takesText = words.length > 0;
  if (!takesText && shortId === undefined) return listRuns(store, { ...search, limit });

  const pace = pacer(search.signal);
  const { batchEnd, batch } = definitionId === undefined
    ? store.runs.search
    : store.runs.searchOfDefinition;
  const lists = (search.status ? [search.status] : RUN_STATUSES)
    .map((status) => ({ project, definitionId, status }));
  const count = takesText ? RUNS_PER_BATCH.byText : RUNS_PER_BATCH.byId;
  const found: Run[] = [];
  let from: ListKey | undefined = search.after ?? { updatedMs: Number.MAX_SAFE_INTEGER, id: "" };
  for (; from && found.length < limit; await pace()) {
    const start: ListKey = from;
    const [end] = lists.flatMap((list) => batchEnd.all({ ...list, ...start, count }))
      .sort(byListOrder);
    const range = { ...start, endMs: end?.updatedMs ?? 0, endId: end?.id ?? "" };
    const matches = lists.flatMap((list) => batch.all({ ...list, ...range, shortId, takesText }))
      .filter(({ text }) => holdsAll(text.toLowerCase()))
      .sort(byListOrder).slice(0, limit - found.length);
    found.push(...matches.flatMap(({ id }) => store.runs.byId.get({ id }) ?? []));
    from = end;
  }
  return found;
}

/** Most recently updated first. Each status has its own range of the index, and they are merged. */
export function listRuns(
  store: Store,
  filter: RunSearch,
  statuses: readonly RunStatus[] = filter.status ? [filter.status] : RUN_STATUSES,
): Run[] {
  const { project, definitionId, limit, after = { updatedMs: Number.MAX_SAFE_INTEGER, id: "" } } =
    filter;
  return statuses
    .flatMap((status) => {
      const page = { ...after, project, status, limit };
      return definitionId === undefined
        ? store.runs.page.all(page)
        : store.runs.pageOfDefinition.all({ ...page, definitionId });
    })
    .sort(byListOrder)
    .slice(0, limit);
}
