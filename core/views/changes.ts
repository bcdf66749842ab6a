// What changes in a project, as it changes, for a page that stays open.

import { sleep, systemClock } from "../base/clock.ts";
import { KiB } from "../base/limits.ts";
import type { Core } from "../core.ts";
import type { Recorded } from "../engine/engine.ts";
import type { LiveText, Tail } from "../engine/live_output.ts";
import type { Topic } from "../engine/topics.ts";
import type { Run } from "../store/runs.ts";
import { countOpenAsks } from "./asks.ts";
import { countsToWire, summaryToWire } from "./wire.ts";

const BATCH_GAP_MS = 200;
const MAX_RUNS_PER_BATCH = 100;
const MAX_OUTPUT_CHARS = 64 * KiB;
/** When one of these lists changes, an empty event of its name tells the page to reload it. */
const LISTS = ["workflows", "schedules", "deliveries", "traces", "deleted"] as const;

type Change = { event: string; data: unknown };

/** Changes that wait for a slow reader are merged, to bound them. The first batch has the counts. */
export async function* followChanges(
  core: Core,
  project: string,
  watchedId: string | undefined,
  closing: AbortSignal,
): AsyncGenerator<Change[]> {
  const { engine: { afterCommit, topics }, liveOutput } = core.runtime;
  const changedIds = new Set<string>();
  const printed = new Map<number, LiveText & Tail>();
  const staleLists = new Set<string>();
  let overflow = false;
  let hasQueueMoved = false;
  let changed = Promise.withResolvers<void>();
  const onEntry = ({ runId }: Pick<Recorded, "runId">) => {
    if (changedIds.size < MAX_RUNS_PER_BATCH || runId === watchedId) changedIds.add(runId);
    else overflow ||= !changedIds.has(runId);
    changed.resolve();
  };
  const onTopic = (topic: Topic) => {
    if (topic.startsWith("amended:")) onEntry({ runId: topic.slice("amended:".length) });
    if (topic !== "queue_moved") return;
    hasQueueMoved = true;
    changed.resolve();
  };
  const onText = (live: LiveText & Tail) => {
    if (
      live.runId !== watchedId ||
      (printed.size >= MAX_RUNS_PER_BATCH && !printed.has(live.attemptId))
    ) return;
    const text = ((printed.get(live.attemptId)?.text ?? "") + live.text).slice(-MAX_OUTPUT_CHARS);
    printed.set(live.attemptId, { ...live, text });
    changed.resolve();
  };
  const unsubscribes = LISTS.map((list) =>
    topics.listen(list, () => (staleLists.add(list), changed.resolve()))
  );
  afterCommit.add(onEntry);
  topics.listenersOfAll.add(onTopic);
  liveOutput.listeners.add(onText);
  closing.addEventListener("abort", () => changed.resolve());
  try {
    yield runChanges(core, project, [], false);
    while (!closing.aborted) {
      await changed.promise;
      if (closing.aborted) return;
      changed = Promise.withResolvers();
      const changes = [...printed.values()].map((
        { attemptId, agentId, text, endChars },
      ): Change => ({
        event: "output",
        data: { attempt_id: attemptId, agent_id: agentId, text, end: endChars },
      }));
      // Those near the front, and the one that is being watched, now have fewer ahead of them.
      if (hasQueueMoved) {
        const { limitQueues } = core.store;
        const watched = watchedId && limitQueues.anyWaiterOfRun.get({ runId: watchedId });
        for (const { runId } of limitQueues.oldestWaiters.all({ limit: MAX_RUNS_PER_BATCH / 2 })) {
          changedIds.add(runId);
        }
        if (watched) changedIds.add(watched.runId);
        hasQueueMoved = false;
      }
      if (changedIds.size > 0 || staleLists.has("deleted")) {
        changes.push(...runChanges(core, project, [...changedIds], overflow));
      }
      for (const list of staleLists) changes.push({ event: list, data: {} });
      staleLists.clear();
      changedIds.clear();
      printed.clear();
      overflow = false;
      if (changes.length > 0) yield changes;
      await sleep(systemClock, BATCH_GAP_MS);
    }
  } finally {
    for (const unsubscribe of unsubscribes) unsubscribe();
    afterCommit.delete(onEntry);
    topics.listenersOfAll.delete(onTopic);
    liveOutput.listeners.delete(onText);
  }
}

function runChanges(
  core: Core,
  project: string,
  ids: string[],
  overflow: boolean,
): Change[] {
  const { store } = core;
  const runs: Run[] = [];
  // A run's activity and cost depend on its children, so its ancestors are sent too.
  const wanted = new Set(ids);
  for (const id of wanted) {
    const run = store.runs.byId.get({ id });
    if (run?.project !== project) continue;
    runs.push(run);
    if (run.parentId) wanted.add(run.parentId);
  }
  if (ids.length > 0 && runs.length === 0 && !overflow) return [];
  const data = {
    runs: runs.map((run) => summaryToWire(core, run)),
    counts: countsToWire(store, project),
    open_asks: countOpenAsks(store, project),
    overflow: overflow || undefined,
  };
  return [{ event: "runs", data }];
}
