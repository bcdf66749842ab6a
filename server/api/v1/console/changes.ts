import * as z from "zod";
import { sleep, systemClock } from "../../../../core/base/clock.ts";
import type { LiveText, Tail } from "../../../../core/engine/live_output.ts";
import type { Recorded } from "../../../../core/engine/engine.ts";
import type { Topic } from "../../../../core/engine/topics.ts";
import { KiB } from "../../../../core/base/limits.ts";
import { STATE_PROJECT } from "../../../../core/forms/state/launch.ts";
import type { Run } from "../../../../core/store/runs.ts";
import type { Daemon } from "../../../daemon.ts";
import { route } from "../../../http/route.ts";
import { frame } from "../../../http/streams.ts";
import { InProject } from "../../../wire/fields.ts";
import { countsToWire, summaryToWire } from "../../../wire/summary.ts";

const FRAME_GAP_MS = 200;
const MAX_RUNS_PER_FRAME = 100;
const MAX_OUTPUT_CHARS = 64 * KiB;
/** Each is sent as an empty event of its name, when some list is worth reading again. */
const LISTS = ["workflows", "schedules", "traces", "deleted"] as const;

export const changeRoutes = [
  route({
    method: "GET",
    path: "/v1/api/changes",
    summary: "Stream the runs and lists that change, and what one run's steps print",
    scope: "read",
    query: z.object({ ...InProject, run: z.string().optional() }),
    reply: "text/event-stream",
    handle({ daemon, caller, query }) {
      const project = caller.project(query.project);
      // A run that was deleted under an open page must not cost that page its stream.
      const run = daemon.runtime.engine.store.runs.byId.get({ id: query.run ?? "" });
      if (run) caller.project(run.project);
      return daemon.streams.open((closing) => changes(daemon, project, run?.id, closing), {
        hearsNotices: false,
      });
    },
  }),
];

/** What piles up behind a slow reader is merged, so it is bounded. The first frame has the counts. */
async function* changes(
  daemon: Daemon,
  project: string,
  watchedId: string | undefined,
  closing: AbortSignal,
): AsyncGenerator<string> {
  const { engine: { observers, topics }, liveOutput } = daemon.runtime;
  const changedIds = new Set<string>();
  const printed = new Map<number, LiveText & Tail>();
  const staleLists = new Set<string>();
  let overflow = false;
  let news = Promise.withResolvers<void>();
  const onEntry = ({ runId }: Pick<Recorded, "runId">) => {
    if (changedIds.size < MAX_RUNS_PER_FRAME || runId === watchedId) changedIds.add(runId);
    else overflow ||= !changedIds.has(runId);
    news.resolve();
  };
  const onTopic = (topic: Topic) => {
    if (topic.startsWith("amended:")) onEntry({ runId: topic.slice("amended:".length) });
  };
  const onText = (live: LiveText & Tail) => {
    if (
      live.runId !== watchedId ||
      (printed.size >= MAX_RUNS_PER_FRAME && !printed.has(live.attemptId))
    ) return;
    const text = ((printed.get(live.attemptId)?.text ?? "") + live.text).slice(-MAX_OUTPUT_CHARS);
    printed.set(live.attemptId, { ...live, text });
    news.resolve();
  };
  const listenings = LISTS.map((list) =>
    topics.listen(list, () => (staleLists.add(list), news.resolve()))
  );
  observers.add(onEntry);
  topics.observers.add(onTopic);
  liveOutput.listeners.add(onText);
  closing.addEventListener("abort", () => news.resolve());
  try {
    yield runsFrame(daemon, project, [], false) ?? "";
    while (!closing.aborted) {
      await news.promise;
      if (closing.aborted) return;
      news = Promise.withResolvers();
      const frames = [...printed.values()]
        .map(({ attemptId, agentId, text, endChars }) =>
          frame(
            { attempt_id: attemptId, agent_id: agentId, text, end: endChars },
            undefined,
            "output",
          )
        );
      if (changedIds.size > 0 || staleLists.has("deleted")) {
        frames.push(runsFrame(daemon, project, [...changedIds], overflow) ?? "");
      }
      for (const list of staleLists) frames.push(frame({}, undefined, list));
      staleLists.clear();
      changedIds.clear();
      printed.clear();
      overflow = false;
      if (frames.some(Boolean)) yield frames.join("");
      await sleep(systemClock, FRAME_GAP_MS);
    }
  } finally {
    for (const stopListening of listenings) stopListening();
    observers.delete(onEntry);
    topics.observers.delete(onTopic);
    liveOutput.listeners.delete(onText);
  }
}

function runsFrame(
  daemon: Daemon,
  project: string,
  ids: string[],
  overflow: boolean,
): string | undefined {
  const { store } = daemon.runtime.engine;
  const runs: Run[] = [];
  // A run's present and cost follow its children's, so ancestors join the set as it is walked.
  const wanted = new Set(ids);
  for (const id of wanted) {
    const run = store.runs.byId.get({ id });
    if (run?.project !== project) continue;
    runs.push(run);
    if (run.parentId) wanted.add(run.parentId);
  }
  if (ids.length > 0 && runs.length === 0 && !overflow) return undefined;
  return frame(
    {
      runs: runs.map((run) => summaryToWire(daemon, run)),
      counts: countsToWire(store, project),
      open_asks: project === STATE_PROJECT ? store.console.askCount.one().count : 0,
      overflow: overflow || undefined,
    },
    undefined,
    "runs",
  );
}
