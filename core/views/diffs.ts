// The changes that a run has made to its workspace, read from its checkpoints.

import type { Diff } from "../../protocol/replies/diffs.ts";
import type { DiffQuery } from "../../protocol/requests/diffs.ts";
import { diffInputs, type DiffSource } from "../forms/diffs.ts";
import { openPatch, previewDiff } from "../worker/workspace/diff.ts";

export async function readDiff(source: DiffSource, runId: string, query: DiffQuery): Promise<Diff> {
  return await previewDiff(...await diffInputs(source, runId, query));
}

/** The caller closes the file. */
export async function readPatch(
  source: DiffSource,
  runId: string,
  query: DiffQuery,
): Promise<Deno.FsFile> {
  return await openPatch(...await diffInputs(source, runId, query));
}
