// What is needed to read the changes that a run of any form has made to its workspace.

import { join } from "node:path";
import type { DiffQuery } from "../../protocol/requests/diffs.ts";
import { RaylineError } from "../base/errors.ts";
import type { Pool } from "../base/pool.ts";
import { blobsOf } from "../engine/blobs.ts";
import { getRun } from "../engine/runs.ts";
import type { Store } from "../store/store.ts";
import type { CheckpointRange, DiffDeps } from "../worker/workspace/diff.ts";
import { describeRun } from "./describe.ts";

export type DiffSource = { store: Store; pool: Pool };

/** The arguments of `openPatch` and `previewDiff`. */
export async function diffInputs(
  { store, pool }: DiffSource,
  runId: string,
  query: DiffQuery,
): Promise<[DiffDeps, CheckpointRange]> {
  const range = await describeRun(store, getRun(store, runId)).checkpointRange(query);
  if (!range) throw noWorkspace(runId);
  const blobs = blobsOf(store, runId, () => Promise.reject(new Error("A diff stores nothing")));
  return [{ blobs, env: Deno.env.toObject(), scratchDir: join(pool.poolDir, "scratch") }, range];
}

function noWorkspace(runId: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `Run "${runId}" has no workspace, so its changes are not recorded`,
    hint: "Give a state workflow's manifest workspace: worktree, or start it with --worktree",
    details: { reason: "no_workspace" },
  });
}
