// What differs between two checkpoints of a worktree: as an exact patch, or as a bounded preview.

import { join } from "node:path";
import type { Diff, DiffFile } from "../../../protocol/replies/diffs.ts";
import { isAbsent } from "../../base/files.ts";
import { KiB, MiB } from "../../base/limits.ts";
import type { Blobs } from "../blobs.ts";
import { joinedPacks, loadCheckpoint } from "./checkpoints.ts";
import { callGit, type Repository } from "./git.ts";

const PREVIEW_LIMITS = {
  max_files: 300,
  max_file_bytes: 48 * KiB,
  max_bytes: 384 * KiB,
  max_text_bytes: MiB,
};

const STATUSES: Record<string, DiffFile["status"]> = { A: "added", D: "deleted", R: "renamed" };

/** `from` and `to` are checkpoints' hashes, of which `to` is the later. Unset is the base. */
export interface CheckpointRange extends Pick<Repository, "repository" | "base"> {
  from?: string;
  to?: string;
}

export interface DiffDeps {
  blobs: Blobs;
  env: Record<string, string | undefined>;
  scratchDir: string;
}

/** What `git apply` takes. The caller closes the file, which has no name any more. */
export function openPatch(deps: DiffDeps, range: CheckpointRange): Promise<Deno.FsFile> {
  return compareInTurn(deps, range, "write_patch");
}

export async function previewDiff(deps: DiffDeps, range: CheckpointRange): Promise<Diff> {
  const diff: Diff = { base: range.base, file_count: 0, added: 0, removed: 0, files: [] };
  if (range.from === range.to) return diff;
  const written = await compareInTurn(deps, range, "write_preview");
  let [counted, current] = [0, -1];
  for (const line of (await new Response(written.readable).text()).split("\n")) {
    const [kind, text] = [line[0], line.slice(1)];
    if (kind === "R") diff.files.push(fileOf(text));
    else if (kind === "N") Object.assign(diff.files[counted++]!, countsOf(text));
    else if (kind === "F") current++;
    else if (kind === "L") diff.files[current]!.hunks += `${text}\n`;
    else if (kind === "C") diff.files[current]!.is_cut = true;
    else if (kind === "T") {
      [diff.file_count = 0, diff.added = 0, diff.removed = 0] = text.split(" ").map(Number);
    }
  }
  return diff;
}

/** Reads a line such as `:100644 100755 HASH HASH R90<tab>old<tab>new`. */
function fileOf(raw: string): DiffFile {
  const [fields = "", ...paths] = raw.slice(1).split("\t");
  const [oldMode, mode, , , status = ""] = fields.split(" ");
  const unlessMissing = (mode?: string) => mode === "000000" ? undefined : mode;
  return {
    path: paths.at(-1)!,
    old_path: paths.at(-2),
    status: STATUSES[status[0]!] ?? "modified",
    old_mode: unlessMissing(oldMode),
    mode: unlessMissing(mode),
    added: 0,
    removed: 0,
    is_binary: false,
    hunks: "",
    is_cut: false,
  };
}

function countsOf(text: string): Partial<DiffFile> {
  const [added, removed] = text.split(" ").map(Number);
  return text.startsWith("-") ? { is_binary: true } : { added, removed };
}

/** Each comparison writes a run's packs to disk, so many readers must not do it at once. */
let lastInTurn: Promise<unknown> = Promise.resolve();

function compareInTurn(...args: Parameters<typeof compare>): Promise<Deno.FsFile> {
  const done = lastInTurn.then(() => compare(...args));
  lastInTurn = done.catch(() => {});
  return done;
}

async function compare(
  { blobs, env, scratchDir }: DiffDeps,
  { repository, base, from, to }: CheckpointRange,
  call: "write_patch" | "write_preview",
): Promise<Deno.FsFile> {
  const filesAt = async (hash?: string) => hash ? (await loadCheckpoint(blobs, hash)).files : base;
  Deno.mkdirSync(scratchDir, { recursive: true, mode: 0o700 });
  const own = Deno.makeTempDirSync({ dir: scratchDir, prefix: "diff-" });
  let out: Deno.FsFile | undefined;
  try {
    out = Deno.openSync(join(own, "out"), { read: true, write: true, create: true });
    if (from === to) return out;
    if (to) await Deno.writeFile(join(own, "pack"), ReadableStream.from(joinedPacks(blobs, to)));
    const commits = { base, from: await filesAt(from), to: await filesAt(to) };
    await callGit(env, [call], { repository, own, ...commits, ...PREVIEW_LIMITS });
    return out;
  } catch (error) {
    out?.close();
    throw error;
  } finally {
    await Deno.remove(own, { recursive: true }).catch((error: unknown) =>
      isAbsent(error) || Promise.reject(error)
    );
  }
}
