// Runs of any form: one, a list, or those that a caller waits for.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { Core } from "../core.ts";
import { getRun, runNotFound } from "../engine/runs.ts";
import { causeOf, MAX_CAUSE_DEPTH } from "../forms/step/cause.ts";
import { RUN_STATUSES, type RunStatus } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { longPoll, type Poll } from "./long_poll.ts";
import { pageOf, type Streamed, streamOf } from "./pages.ts";
import { findRuns, type RunSearch } from "./run_search.ts";
import {
  attemptToWire,
  countsToWire,
  runToWire,
  summaryToWire,
  timerToWire,
  waitToWire,
} from "./wire.ts";

export { MAX_CAUSE_DEPTH, RUN_STATUSES, runNotFound };

const ATTEMPTS_READ_AT_ONCE = 16;

/** Unset if there is no such run. */
export async function findRun(
  { runtime }: Core,
  id: string,
): Promise<{ project: string; status: RunStatus } | undefined> {
  const run = runtime.engine.store.runs.byId.get({ id });
  return run && { project: run.project, status: run.status };
}

export async function readRun(
  { runtime: { engine: { store } } }: Core,
  id: string,
): Promise<Reply.Run> {
  return runToWire(store, getRun(store, id));
}

export async function readRunDetail(
  { runtime: { engine: { store } } }: Core,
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
    waits: store.waits.ofRun.all({ runId }).map(waitToWire),
    attempts: attempts(),
  };
}

export async function readStepCause(
  { runtime: { engine: { store } } }: Core,
  runId: string,
  stepKey: string,
  maxDepth: number,
): Promise<Reply.StepCause> {
  return causeOf(store, getRun(store, runId), stepKey, maxDepth);
}

export async function readRunPage(
  { runtime: { engine: { store } } }: Core,
  query: RunSearch,
): Promise<Streamed<Reply.RunPage, "runs">> {
  const { rows, page } = await pageOfRuns(store, query);
  return { page, runs: streamOf(rows, (run) => runToWire(store, run)) };
}

export async function readSummaryPage(core: Core, query: RunSearch): Promise<Reply.SummaryPage> {
  const { store } = core.runtime.engine;
  const { rows, page } = await pageOfRuns(store, query);
  const counts = countsToWire(store, query.project, query.definitionId);
  return { runs: rows.map((run) => summaryToWire(core, run)), page, counts };
}

async function pageOfRuns(store: Store, query: RunSearch) {
  const found = await findRuns(store, { ...query, limit: query.limit + 1 });
  return pageOf(found, query.limit, ({ updatedMs, id }) => `${updatedMs}.${id}`);
}

/** Those of the runs that have ended, as soon as any has. Unset if none does in time. */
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
