import { explain } from "../base/errors.ts";
import { storesOfProject } from "../base/pool.ts";
import type { DeletedCounts } from "../traces/deletion.ts";
import { abandonedRuns, removeAbandoned } from "./abandoned.ts";
import { type Keeper, leftOnDisk, listOf } from "./keeper.ts";
import { newTally, removeTrees, type Tally, TREES_AT_ONCE } from "./removal.ts";
import { removeUpgradeCopies } from "./upgrade_copies.ts";

export interface Erasure extends DeletedCounts {
  runsErased: number;
  runsInFlight: number;
  /** What was not reached. It never holds the user's id. */
  note?: string;
}

/** Runs go before traces, so that none of their queued spans can land afterwards. */
export async function eraseUser(keeper: Keeper, project: string, userId: string): Promise<Erasure> {
  const { store, pool, tracing, signal } = keeper;
  const tally: Tally = { ...newTally(), conversationIds: new Set() };
  const forgotten: DeletedCounts[] = [];
  store.commitDeletion(() => store.upkeep.noteDeletion.run());
  for (let after = 0;;) {
    const roots = store.upkeep.rootsOfUser.all({ project, userId, after, limit: TREES_AT_ONCE });
    if (roots.length === 0) break;
    after = roots.at(-1)!.ordinal;
    const traceIds = await removeTrees(keeper, roots.map(({ id }) => id), tally);
    forgotten.push(await tracing.deleteTraces({ project, signal }, traceIds));
  }
  for (const setAside of pool.hasRuns ? abandonedRuns(pool) : []) {
    await removeAbandoned(
      keeper,
      setAside,
      (run) => run.project === project && run.correlation?.user_id === userId,
      tally,
    );
  }
  forgotten.push(await tracing.deleteUserTraces({ project, signal }, userId));
  await removeUpgradeCopies(storesOfProject(pool), tally);
  const notes = [...unreached(tally), await compactOrExplain(keeper)];
  const total = (name: keyof DeletedCounts) => forgotten.reduce((sum, some) => sum + some[name], 0);
  return {
    traces: total("traces"),
    spans: total("spans"),
    scores: total("scores"),
    runsErased: tally.runs,
    runsInFlight: tally.liveRootIds.length,
    note: notes.filter(Boolean).join(" ") || undefined,
  };
}

function* unreached(tally: Tally): Generator<string | undefined> {
  const { liveRootIds, conversationIds } = tally;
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
  yield leftOnDisk(tally);
}

async function compactOrExplain(keeper: Keeper): Promise<string | undefined> {
  let cause = "another program is reading them";
  try {
    if (await keeper.compact()) return undefined;
  } catch (error) {
    cause = explain(error);
  }
  return `The deleted bytes may still be in the stores' files (${cause}). ` +
    "The hourly sweep wipes them, and so does sending this request again.";
}
