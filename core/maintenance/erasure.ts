import type { Erasure } from "../../protocol/replies/maintenance.ts";
import { explain } from "../base/errors.ts";
import { yieldToEventLoop } from "../base/event_loop.ts";
import { isJsonObject } from "../base/json.ts";
import { storesOfProject } from "../base/pool.ts";
import type { DeletedCounts } from "../traces/deletion.ts";
import { abandonedRuns, removeAbandoned } from "./abandoned.ts";
import { removeNotedSetAside } from "./deleted_files.ts";
import { eraseDeliveries } from "./deliveries.ts";
import { removeUpgradeCopies } from "./expiry.ts";
import type { MaintenanceContext } from "./maintenance.ts";
import {
  leftOnDisk,
  listOf,
  newReport,
  type RemovalReport,
  removeTrees,
  TREES_AT_ONCE,
} from "./removal.ts";

export type { Erasure };

const EVENTS_READ_AT_ONCE = 20;
const ON_POSTGRES = "PostgreSQL's own files, logs and backups may still hold the deleted bytes. " +
  "Each other daemon removes its copies of the runs' files when it next stands by or leads.";

/** Runs go before traces, so that the outbox cannot write their spans again. */
export async function eraseUser(
  context: MaintenanceContext,
  project: string,
  userId: string,
): Promise<Erasure> {
  const { store, pool, tracing, signal } = context;
  const report: RemovalReport = { ...newReport(), conversationIds: new Set() };
  const deleted: DeletedCounts[] = [];
  store.commitDeletion(() => store.upkeep.noteDeletion.run());
  // First, so that none which is pending starts a run after the runs have gone.
  const deliveries = await eraseDeliveries(context, project, userId);
  for (let after = 0;;) {
    const roots = store.upkeep.rootsOfUser.all({ project, userId, after, limit: TREES_AT_ONCE });
    if (roots.length === 0) break;
    after = roots.at(-1)!.ordinal;
    const traceIds = await removeTrees(context, roots.map(({ id }) => id), report);
    deleted.push(await tracing.deleteTraces({ project, signal }, traceIds));
  }
  for (const setAside of pool.hasRuns ? abandonedRuns(pool) : []) {
    await removeAbandoned(
      context,
      setAside,
      (run) => run.project === project && run.correlation?.user_id === userId,
      report,
    );
  }
  await removeNotedSetAside(
    context,
    (run) => run.project === project && run.userId === userId,
    report,
  );
  // A live run of the user's may yet wait for one of them.
  const isInFlight = report.liveRootIds.length > 0;
  const eventsLeft = await eraseParkedEvents(context, project, isInFlight ? undefined : userId);
  deleted.push(await tracing.deleteUserTraces({ project, signal }, userId));
  await removeUpgradeCopies(storesOfProject(pool), report);
  const notes = [
    ...notesOnLeftovers(report),
    eventsLeft > 0 &&
    `Parked events that are left, and may be about the user: ${eventsLeft}. Each expires within a day.`,
    await compactOrExplain(context),
    pool.database && ON_POSTGRES,
  ];
  const total = (name: keyof DeletedCounts) => deleted.reduce((sum, some) => sum + some[name], 0);
  const [traces, spans, scores] = [total("traces"), total("spans"), total("scores")];
  return {
    ...{ project, traces, spans, scores, logs: 0, metrics: 0, feedback: 0, datasets: [] },
    deleted: traces + spans + scores,
    ...pool.hasRuns && { runs_erased: report.runs, runs_in_flight: report.liveRootIds.length },
    deliveries_erased: deliveries || undefined,
    // It must never hold the user's id.
    note: notes.filter(Boolean).join(" ") || undefined,
  };
}

/** An event is the user's if that is its key or its payload's `user_id`. Resolves with how many stay. */
async function eraseParkedEvents(
  { store, signal }: MaintenanceContext,
  project: string,
  userId: string | undefined,
): Promise<number> {
  const parked = store.events.parkedIn.all({ project });
  let left = parked.length;
  for (let from = 0; userId !== undefined && from < parked.length; from += EVENTS_READ_AT_ONCE) {
    await yieldToEventLoop();
    signal.throwIfAborted();
    const own = parked.slice(from, from + EVENTS_READ_AT_ONCE).filter((row) => {
      const { key, payload } = store.events.parkedAt.get(row) ?? {};
      const named = isJsonObject(payload) ? payload.user_id : undefined;
      return key === userId || (typeof named === "number" ? String(named) : named) === userId;
    });
    if (own.length === 0) continue;
    store.commitDeletion(() => {
      store.upkeep.noteDeletion.run();
      for (const row of own) store.events.delete.run(row);
    });
    left -= own.length;
  }
  return left;
}

function* notesOnLeftovers(report: RemovalReport): Generator<string | undefined> {
  const { liveRootIds, conversationIds } = report;
  if (liveRootIds.length > 0) {
    yield `Still running, and left whole: ${listOf(liveRootIds)}.`;
    yield "Cancel them or let them end, then send this request again.";
  }
  if (conversationIds?.size) {
    yield "The agent CLIs keep their own copies of the erased runs' conversations, under";
    yield `~/.claude/projects or ~/.pi/agent/sessions. Delete these there: ${
      listOf(conversationIds)
    }.`;
  }
  yield leftOnDisk(report);
}

async function compactOrExplain(context: MaintenanceContext): Promise<string | undefined> {
  let cause = "another program is reading them";
  try {
    if (await context.compact()) return undefined;
  } catch (error) {
    cause = explain(error);
  }
  return `The deleted bytes may still be in the stores' files (${cause}). ` +
    "The hourly sweep wipes them, and so does sending this request again.";
}
