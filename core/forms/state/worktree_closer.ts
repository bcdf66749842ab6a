// What becomes of a run's worktrees once it has ended.
//
// A worktree has a row from before it is made until after it is removed, and the run's end makes
// that row due. So after a crash at any point, the next process finds what is left to do.

import type { WorkspaceSummary } from "../../../protocol/replies/runs.ts";
import { rfc3339 } from "../../base/clock.ts";
import { explain } from "../../base/errors.ts";
import { statIfThere } from "../../base/files.ts";
import { DEBUG_OUTPUT_MS } from "../../base/limits.ts";
import { blobsOf } from "../../engine/blobs.ts";
import type { Engine, Tx } from "../../engine/engine.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import type { WorktreeRow } from "../../store/worktrees.ts";
import { type FinalState, Worktree } from "../../worker/workspace/worktree.ts";
import { loadAgent, saveAgent } from "./agent.ts";
import { loadSettings } from "./settings.ts";
import { placeOf, withCheckpoint, worktreeOf } from "./workspace.ts";

const RETRY_MS = 30 * 60 * 1000;

export class WorktreeCloser {
  readonly #engine: Engine;
  readonly #env: Record<string, string>;
  readonly #stepsEnded: (runId: string) => Promise<void>;
  /** By run. */
  readonly #closing = new Map<string, Promise<void>>();
  readonly #stopped = new AbortController();
  #isStarted = false;

  constructor(
    engine: Engine,
    env: Record<string, string>,
    stepsEnded: (runId: string) => Promise<void>,
  ) {
    this.#engine = engine;
    this.#env = env;
    this.#stepsEnded = stepsEnded;
  }

  /** Call once no earlier process has a step left. */
  start(): void {
    const { topics, onlyRunId } = this.#engine;
    const closeOwn = () => {
      for (const runId of this.dueRunIds()) {
        if ((onlyRunId ?? runId) === runId && !this.#closing.has(runId)) void this.close(runId);
      }
    };
    const stopListening = topics.listen("worktrees_due", closeOwn);
    this.#stopped.signal.addEventListener("abort", stopListening);
    this.#isStarted = true;
    closeOwn();
  }

  dueRunIds(): string[] {
    const { store, clock } = this.#engine;
    return store.worktrees.dueRuns.all({ nowMs: clock.nowMs() }).map(({ runId }) => runId);
  }

  /** The worktrees whose time is up. Until `start`, an earlier process may still work in them. */
  async closeDue(): Promise<void> {
    for (const runId of this.#isStarted ? this.dueRunIds() : []) await this.close(runId);
  }

  /** Removes or keeps each of the run's worktrees that is due. A failure is logged. */
  close(runId: string): Promise<void> {
    const closing = this.#closing.get(runId) ?? this.#closeAll(runId)
      .catch(this.#engine.report).finally(() => this.#closing.delete(runId));
    this.#closing.set(runId, closing);
    return closing;
  }

  /** Resolves once no worktree of the run is being closed. */
  async closed(runId: string): Promise<void> {
    await this.#closing.get(runId);
  }

  /** Finishes the worktrees in hand, and leaves the rest to the next start. */
  async stop(): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#closing.values());
  }

  async #closeAll(runId: string): Promise<void> {
    const { store, clock } = this.#engine;
    // The run may be retried and end again meanwhile, so the rows are read anew each time.
    while (!this.#stopped.signal.aborted) {
      await this.#stepsEnded(runId);
      const row = store.worktrees.ofRun.all({ runId })
        .find(({ dueMs = Infinity }) => dueMs <= clock.nowMs());
      if (!row || !endedRun(store, runId) || this.#stopped.signal.aborted) return;
      await this.#closeOne(row).catch((error: unknown) =>
        this.#command((tx) => {
          const reason = `it could not be removed: ${explain(error)}`;
          store.worktrees.set.run({ ...row, status: "kept", reason, dueMs: tx.nowMs + RETRY_MS });
        })
      );
    }
  }

  #closeOne(row: WorktreeRow): Promise<void> {
    const { store } = this.#engine;
    const { runId, agentId } = row;
    const endedMs = endedRun(store, runId)?.endedMs;
    const decide = (state: FinalState | undefined) =>
      this.#command((tx) => {
        const run = endedRun(store, runId);
        if (state && store.runs.byId.get({ id: runId })) {
          const owner = loadAgent(store, runId, agentId);
          saveAgent(store, runId, withCheckpoint(owner, state.checkpoint));
        }
        if (!run || run.endedMs !== endedMs) return false;
        const reason = state && reasonToKeep(run, state, tx.nowMs);
        if (reason) keep(tx, row, reason);
        return !reason;
      });
    const onRemoved = (hasBranch: boolean) =>
      this.#command(() => {
        if (!endedRun(store, runId)) return;
        if (hasBranch) store.worktrees.set.run({ runId, agentId, status: "removed" });
        else store.worktrees.delete.run(row);
      });
    return closeWorktree(store, row, this.#env, (write) => this.#command(write), decide, onRemoved);
  }

  #command<T>(decide: (tx: Tx) => T): Promise<T> {
    return this.#engine.commandWithRetry(decide, this.#stopped.signal);
  }
}

async function closeWorktree(
  store: Store,
  { runId, agentId, holder, arrival }: WorktreeRow,
  env: Record<string, string>,
  commit: (write: () => void) => Promise<void>,
  decide: (state: FinalState | undefined) => Promise<boolean>,
  onRemoved: (hasBranch: boolean) => Promise<void>,
): Promise<void> {
  const owner = loadAgent(store, runId, agentId);
  const spec = worktreeOf(loadSettings(store, runId).workspace!, runId, owner);
  const worktree = new Worktree({ ...spec, arrival }, blobsOf(store, runId, commit), env);
  // So a run that ended on a worker leaves here the branch and the files that a local one would.
  if (holder) {
    await worktree.fetch();
    await commit(() => {
      if (endedRun(store, runId)) store.worktrees.moveTo.run({ runId, agentId, holder: "" });
    });
  }
  await worktree.close(owner.workspace?.startCommit ?? spec.base, decide, onRemoved);
}

function endedRun(store: Store, id: string): Run | undefined {
  const run = store.runs.byId.get({ id });
  return run?.status === "running" ? undefined : run;
}

function reasonToKeep(run: Run, state: FinalState, nowMs: number): string | undefined {
  if (state.mustStay) return state.mustStay;
  if (run.status === "cancelled" || nowMs >= (run.endedMs ?? 0) + DEBUG_OUTPUT_MS) return undefined;
  if (run.status !== "succeeded") return "the run failed";
  return state.isUncommitted ? "it has uncommitted changes" : undefined;
}

/** It is looked at again when the debug output expires, and from then on at that interval. */
function keep({ store, nowMs }: Tx, row: WorktreeRow, reason: string): void {
  const usualMs = (endedRun(store, row.runId)?.endedMs ?? nowMs) + DEBUG_OUTPUT_MS;
  const dueMs = usualMs > nowMs ? usualMs : nowMs + DEBUG_OUTPUT_MS;
  store.worktrees.set.run({ ...row, status: "kept", reason, dueMs });
}

/**
 * For a run that is being deleted, with its checkpoints. A worktree in which a person has changed
 * something since the run's end is left, and with `keepsUncommitted` so is one whose work is not
 * all on a branch. Resolves with those, each with the reason.
 */
export async function removeWorktrees(
  store: Store,
  runId: string,
  { keepsUncommitted = false } = {},
): Promise<string[]> {
  const left: string[] = [];
  for (const row of store.worktrees.ofRun.all({ runId })) {
    if (row.status === "removed") continue;
    const { dir } = placeOf(loadSettings(store, runId).workspace!, runId, row.agentId);
    const last = loadAgent(store, runId, row.agentId).workspace?.checkpoint;
    const decide = (state: FinalState | undefined) => {
      const hasChanged = state && state.checkpoint?.hash !== last?.hash;
      const reason = state?.mustStay ??
        (keepsUncommitted
          ? state?.isUncommitted && "it has uncommitted changes"
          : hasChanged && "it has changed since its last checkpoint");
      if (reason) left.push(`${dir} (${reason})`);
      return Promise.resolve(!reason);
    };
    await closeWorktree(store, row, Deno.env.toObject(), store.transact, decide, async () => {})
      .catch((error: unknown) => left.push(`${dir} (${explain(error)})`));
  }
  return left;
}

/** The run's worktrees that are on disk, and the branches that hold its work. */
export function listWorktrees(store: Store, runId: string): WorkspaceSummary[] {
  const rows = store.worktrees.ofRun.all({ runId });
  const workspace = rows.length > 0 ? loadSettings(store, runId).workspace : undefined;
  if (!workspace) return [];
  const isOver = endedRun(store, runId) !== undefined;
  return rows.map(({ agentId, status, reason, dueMs, holder }) => {
    const { branch, dir } = placeOf(workspace, runId, agentId);
    const isKept = status === "kept" && isOver;
    // A fork or a retry makes an ended agent's branch again, but not its worktree.
    const isBranchOnly = status === "in_use" && !statIfThere(dir) &&
      store.views.agentStatus.get({ runId, agentId })?.status === "ended";
    const workerId = holder && !isOver ? holder : undefined;
    return {
      agent_id: agentId,
      branch,
      base: workspace.base,
      path: status === "removed" || isBranchOnly || workerId ? undefined : dir,
      worker_id: workerId,
      kept_because: isKept ? reason : undefined,
      kept_until: isKept ? rfc3339(dueMs) : undefined,
    };
  });
}
