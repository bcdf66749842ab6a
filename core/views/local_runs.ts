// What the command line reads of state runs. It opens a pool's store itself, so no daemon is needed.

import type { WorkspaceSummary } from "../../protocol/replies/runs.ts";
import { RaylineError } from "../base/errors.ts";
import { statIfThere } from "../base/files.ts";
import { textOf } from "../base/json.ts";
import type { DaemonPool, Pool } from "../base/pool.ts";
import { onlyMatch, SHORT_ID_CHARS, shortId } from "../base/short_id.ts";
import { type OpenAsk, openAsks } from "../engine/asks/asks.ts";
import { hasCleanedUp, runValue } from "../engine/runs.ts";
import { type Agent, loadAgents } from "../forms/state/agent.ts";
import { pausedIds } from "../forms/state/interpreter/apply.ts";
import { loadSettings, type Settings } from "../forms/state/settings.ts";
import { listWorktrees } from "../forms/state/worktree_closer.ts";
import { projectPaths } from "../store/project_paths.ts";
import type { Run, RunStatus } from "../store/runs.ts";
import { OlderFormatError } from "../store/sqlite/errors.ts";
import { pinnedInOlderStore } from "../store/sqlite/older_pins.ts";
import { openStore, type Store } from "../store/store.ts";
import { readPatch } from "./diffs.ts";

const NOT_COMPLETED: RunStatus[] = ["running", "failed", "timed_out", "cancelled"];

export interface RunSummary
  extends Pick<Run, "id" | "title" | "status" | "error" | "costUsd" | "maxCostUsd"> {
  settings: Settings;
  result: string;
  cleanupStatus?: Run["cleanupStatus"];
  cleanupError?: string;
  hasCleanedUp: boolean;
  /** The agents that have not ended. */
  agents: { id: string; state: string; label: string }[];
  /** The open asks, oldest first. */
  asks: OpenAsk[];
  workspaces: WorkspaceSummary[];
}

/** Resolves with `undefined` if the pool has no store, and does not create one. */
async function readPool<T>(
  { database, storeFile, homeDir }: Pool & Partial<DaemonPool>,
  read: (store: Store) => T,
): Promise<T | undefined> {
  if (!database && !statIfThere(storeFile)) return undefined;
  using store = openStore(database ?? storeFile, { readOnly: true, homeDir });
  return await read(store);
}

/** A run that has not completed always has an agent left, so each of these can be resumed. */
export async function unfinishedRunIds(pool: Pool): Promise<string[]> {
  const rows = await readPool(
    pool,
    ({ runs }) => runs.stateRunIds.all({ statuses: NOT_COMPLETED }),
  );
  return rows?.map(({ id }) => id) ?? [];
}

/** Takes a run's id, or its short id. */
export async function wholeRunId(pool: Pool, given: string): Promise<string> {
  if (given.length !== SHORT_ID_CHARS || await hasRun(pool, given)) return given;
  const statuses: RunStatus[] = [...NOT_COMPLETED, "succeeded"];
  const rows = await readPool(pool, ({ runs }) => runs.stateRunIds.all({ statuses })) ?? [];
  return onlyMatch(given, rows.map(({ id }) => id).filter((id) => shortId(id) === given));
}

export async function hasRun(pool: Pool, id: string): Promise<boolean> {
  return await readPool(pool, ({ runs }) => runs.byId.get({ id })) !== undefined;
}

/** Where the workflows that the run has pinned were loaded from. */
export async function pinnedLocations(pool: Pool, given: string): Promise<string[]> {
  const { toAbsolute } = projectPaths(pool.homeDir);
  try {
    const runId = await wholeRunId(pool, given);
    const pins = await readPool(pool, ({ pins }) => pins.ofRun.all({ runId })) ?? [];
    return pins.map(({ location }) => toAbsolute(location));
  } catch (error) {
    if (!(error instanceof OlderFormatError)) throw error;
    return pinnedInOlderStore(pool.storeFile, given).map(toAbsolute);
  }
}

/** The caller closes the file. */
export async function readLocalPatch(pool: Pool, id: string, at?: string): Promise<Deno.FsFile> {
  const patch = await readPool(
    pool,
    (store) => store.runs.byId.get({ id }) && readPatch({ store, pool }, id, { at }),
  );
  if (patch) return patch;
  throw new RaylineError({
    code: "not_found",
    message: `The command line has no run "${id}"`,
    hint: "For a daemon's run, use ray runs diff",
  });
}

export function findRunSummary(pool: Pool, id: string): Promise<RunSummary | undefined> {
  return readPool(pool, (store) => {
    const run = store.runs.byId.get({ id });
    return run?.form === "state" ? summarize(store, run) : undefined;
  });
}

export function summarize(store: Store, run: Run): RunSummary {
  const agents = loadAgents(store, run.id);
  const paused = pausedIds(agents);
  return {
    ...run,
    settings: loadSettings(store, run.id),
    hasCleanedUp: hasCleanedUp(run),
    result: textOf(runValue(store, run.id, "output")),
    agents: agents.filter(({ status }) => status !== "ended").map((agent) => (
      { id: agent.id, state: agent.location.state, label: labelOf(agent, run, paused) }
    )),
    asks: openAsks(store, run.id),
    workspaces: listWorktrees(store, run.id),
  };
}

function labelOf({ id, status, error, suspension }: Agent, run: Run, paused: Set<string>): string {
  if (paused.has(id)) return `paused: ${error ?? "its join waits for a paused worker"}`;
  if (suspension) return `${suspension.kind}ing`;
  return status === "asking" && run.status === "running" ? "asking" : "active";
}
