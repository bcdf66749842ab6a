// The changes that a run has made to its workspace, read from its checkpoints.

import { join } from "node:path";
import type { Diff } from "../../protocol/replies/diffs.ts";
import type { DiffQuery } from "../../protocol/requests/diffs.ts";
import { RaylineError } from "../base/errors.ts";
import type { Pool } from "../base/pool.ts";
import { blobsOf } from "../engine/blobs.ts";
import { getRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import type { Store } from "../store/store.ts";
import {
  type CheckpointRange,
  type DiffDeps,
  openPatch,
  previewDiff,
} from "../worker/workspace/diff.ts";

type Source = { store: Store; pool: Pool };

export async function readDiff(source: Source, runId: string, query: DiffQuery): Promise<Diff> {
  return await previewDiff(depsOf(source, runId), await rangeOf(source, runId, query));
}

/** The caller closes the file. */
export async function readPatch(
  source: Source,
  runId: string,
  query: DiffQuery,
): Promise<Deno.FsFile> {
  return await openPatch(depsOf(source, runId), await rangeOf(source, runId, query));
}

function depsOf({ store, pool }: Source, runId: string): DiffDeps {
  return {
    blobs: blobsOf(store, runId, () => Promise.reject(new Error("A diff stores nothing"))),
    env: Deno.env.toObject(),
    scratchDir: join(pool.poolDir, "scratch"),
  };
}

async function rangeOf(
  { store }: Source,
  runId: string,
  query: DiffQuery,
): Promise<CheckpointRange> {
  const range = await describeRun(store, getRun(store, runId)).checkpointRange(query);
  if (range) return range;
  throw new RaylineError({
    code: "conflict",
    message: `Run "${runId}" has no workspace, so its changes are not recorded`,
    hint: "Give a state workflow's manifest workspace: worktree, or start it with --worktree",
    details: { reason: "no_workspace" },
  });
}
