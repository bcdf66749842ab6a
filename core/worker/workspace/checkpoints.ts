// A checkpoint of a worktree, as blobs.
//
// It names git objects, and holds a pack of those that the checkpoint before it lacks. So a clone
// that has the base, and the packs of the chain in order, has all that any of them names.

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { z } from "zod";
import { GitId } from "../../../protocol/requests/workers.ts";
import { type Blobs, readBlobs } from "../blobs.ts";
import type { GitVariables } from "./git.ts";

/** The most that the files which changed since the last checkpoint may weigh. */
export const MAX_CHECKPOINT_BYTES = 100 * 1024 * 1024;

const Text = z.string();

/** What an agent keeps. Of two checkpoints of one worktree, the later has the higher `sequence`. */
export const CheckpointRef = z.object({ hash: Text, sequence: z.int(), head: Text });
export type CheckpointRef = z.infer<typeof CheckpointRef>;

const Checkpoint = z.object({
  /** The worktree's own branch, and the commit that it is at. */
  branch: Text,
  tip: GitId,
  head: GitId,
  /** Unset if HEAD is detached. */
  headRef: Text.optional(),
  /** A commit of the files that git does not ignore. */
  files: GitId,
  /** A tree. */
  index: GitId,
  /** A tree of the state of an unfinished merge or rebase, and the commits that it names. */
  operation: GitId.optional(),
  needs: Text.regex(/^[0-9a-f ]+$/).optional(),
  previous: Text.optional(),
  /** The blobs that make up its pack. */
  pack: z.array(Text),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

export async function loadCheckpoint(blobs: Blobs, hash: string): Promise<Checkpoint> {
  const [body] = await Array.fromAsync(readBlobs(blobs, [hash]));
  return Checkpoint.parse(JSON.parse(String(body)));
}

/** A checkpoint as the scripts take it, for the worktree of that branch. With none, it is the base. */
export async function checkpointVariables(
  blobs: Blobs,
  { base, branch }: { base: string; branch: string },
  ref: CheckpointRef | undefined,
): Promise<GitVariables> {
  const ownRef = `refs/heads/${branch}`;
  const last: Omit<Checkpoint, "pack"> = ref
    ? await loadCheckpoint(blobs, ref.hash)
    : { branch, tip: base, head: base, headRef: ownRef, files: base, index: `${base}^{tree}` };
  // A copy of another worktree starts on a branch of its own, at the other's HEAD.
  const isCopy = last.branch !== branch;
  const isRebasing = last.operation !== undefined && last.headRef === undefined;
  return {
    is_copy: isCopy,
    last_head: last.head,
    last_head_ref: isCopy && !isRebasing ? ownRef : last.headRef,
    last_tip: isCopy && !isRebasing ? last.head : last.tip,
    last_files: last.files,
    last_index: last.index,
    last_operation: last.operation,
    last_needs: last.needs,
  };
}

/** Whether the chain that ends at `hash` goes through `earlier`. */
export async function follows(
  blobs: Blobs,
  hash: string | undefined,
  earlier: string,
): Promise<boolean> {
  while (hash && hash !== earlier) hash = (await loadCheckpoint(blobs, hash)).previous;
  return hash === earlier;
}

/** The packs of the chain that ends at `hash`, oldest first. With `after`, only the later ones. */
async function packsOf(blobs: Blobs, hash: string, after?: string): Promise<string[][]> {
  const packs: string[][] = [];
  for (let next: string | undefined = hash; next && next !== after;) {
    const { pack, previous }: Checkpoint = await loadCheckpoint(blobs, next);
    if (pack.length > 0) packs.push(pack);
    next = previous;
  }
  return packs.reverse();
}

/** Writes those packs under names that sort oldest first. */
export async function writePacks(
  blobs: Blobs,
  hash: string,
  dir: string,
  after?: string,
): Promise<void> {
  Deno.mkdirSync(dir, { recursive: true });
  for (const [index, pack] of (await packsOf(blobs, hash, after)).entries()) {
    const file = join(dir, String(index).padStart(9, "0"));
    await Deno.writeFile(file, ReadableStream.from(readBlobs(blobs, pack)));
  }
}

/**
 * Those packs as one, so that a long run's need one git process and not one each. An object may be
 * in it twice, which `git unpack-objects` allows and `git index-pack` does not.
 */
export async function* joinedPacks(blobs: Blobs, hash: string): AsyncGenerator<Uint8Array> {
  // A pack is a header that ends in its count of objects, those objects, and a hash of all that.
  const header = Buffer.from("PACK\0\0\0\x02\0\0\0\0");
  const countAt = header.length - 4;
  const hashBytes = (await loadCheckpoint(blobs, hash)).head.length / 2;
  const packs = await packsOf(blobs, hash);
  let count = 0;
  for await (const start of readBlobs(blobs, packs.map(([first]) => first!))) {
    count += start.readUInt32BE(countAt);
  }
  header.writeUInt32BE(count, countAt);
  const checksum = createHash(hashBytes === 20 ? "sha1" : "sha256").update(header);
  yield header;
  for (const pack of packs) {
    let heldBack: Buffer | undefined;
    for await (const slice of readBlobs(blobs, pack)) {
      const bytes = heldBack ? Buffer.concat([heldBack, slice]) : slice.subarray(header.length);
      const objects = bytes.subarray(0, -hashBytes);
      heldBack = bytes.subarray(-hashBytes);
      checksum.update(objects);
      yield objects;
    }
  }
  yield checksum.digest();
}
