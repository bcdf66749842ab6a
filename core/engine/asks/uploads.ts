// Answering an ask with files: all of them are saved with the answer, or none is.
//
// They are staged in a hidden folder, and moved into the ask's own just before the command that takes
// the answer. A row in `uploads` says what to undo if that command never commits. If the store
// keeps the task folder, that command stores them too.

import { dirname, join } from "node:path";
import type { Actor } from "../../base/actor.ts";
import { removeIfThere, statIfThere, syncFolder } from "../../base/files.ts";
import type { Upload } from "../../store/uploads.ts";
import { STAGING_PREFIX } from "../../worker/task_folder.ts";
import type { Engine } from "../engine.ts";
import type { Commit, RunFiles } from "../workers/run_files.ts";
import { answerAsk, type OpenAsk, pendingAsk } from "./asks.ts";
import { breach, type Caps, type UploadRules } from "./constraints.ts";
import { makeAskFolder, storedFolderOfAsk } from "./folder.ts";
import type { MultipartForm } from "./multipart.ts";
import { checkMayAnswer } from "./who.ts";

/** By ask folder, the last upload that is moving its files there. The next one waits for it. */
const moving = new Map<string, Promise<void>>();

/** The ask's own limits, then the daemon's. */
export function uploadRules({ files }: Pick<OpenAsk, "files">, caps: Caps): UploadRules {
  return {
    maxCount: files?.bucket?.maxCount ?? caps.maxCount,
    maxFileBytes: files?.bucket?.maxFileBytes ?? caps.maxFileBytes,
    maxTotalBytes: files?.bucket?.maxTotalBytes ?? caps.maxTotalBytes,
    slots: files?.slots ?? [],
    mime: files?.bucket?.mime ?? [],
    displayNames: files?.display.map(({ label }) => label) ?? [],
  };
}

export async function answerWithFiles(
  engine: Engine,
  runFiles: RunFiles,
  ask: OpenAsk,
  form: MultipartForm,
  caps: Caps,
  by: Actor,
): Promise<void> {
  // Before any file is written. The answer's own command checks again.
  checkMayAnswer(by, ask.who);
  const { receive } = await import("./multipart.ts");
  const rules = uploadRules(ask, caps);
  const { runId, id: askId, folder } = ask;
  if (folder === undefined) {
    throw breach("multipart", "This ask takes no files. Send the answer as JSON");
  }
  const { paths } = engine.store;
  const stagingDir = join(folder, STAGING_PREFIX + engine.random.hex(16));
  const upload: Upload = { runId, askId, stagingDir: paths.toStored(stagingDir) };
  const stored = storedFolderOfAsk(engine, runId, folder);
  if (stored) await runFiles.fetch(stored);
  await engine.command((tx) => tx.store.uploads.save.run(upload));
  const moved: string[] = [];
  const done = Promise.withResolvers<void>();
  try {
    paths.checkNotMoved();
    makeAskFolder(folder);
    Deno.mkdirSync(stagingDir, { mode: 0o700 });
    const { fields, files } = await receive(form, rules, stagingDir);
    const names = files.map(({ name }) => name);
    const earlier = moving.get(folder);
    moving.set(folder, done.promise);
    await earlier;
    // If the ask is still open, a file in its folder is the workflow's and not another upload's.
    pendingAsk(engine.store, runId, askId, engine.clock.nowMs());
    const taken = names.find((name) => statIfThere(join(folder, name)));
    if (taken) {
      throw breach(
        "collision_with_staged",
        `"${taken}" is in the ask's folder already. Rename it`,
        taken,
      );
    }
    await engine.command((tx) => tx.store.uploads.save.run({ ...upload, names }));
    const moveAndAnswer = async (commit: Commit) => {
      pendingAsk(engine.store, runId, askId, engine.clock.nowMs());
      paths.checkNotMoved();
      makeAskFolder(folder);
      for (const name of names) {
        Deno.renameSync(join(stagingDir, name), join(folder, name));
        moved.push(name);
      }
      Deno.removeSync(stagingDir, { recursive: true });
      syncFolder(folder);
      await commit((tx) => {
        answerAsk(tx, runId, askId, { ...fields, uploaded: files });
        tx.store.uploads.delete.run(upload);
      }, by);
    };
    await (stored ? runFiles.change(stored, moveAndAnswer) : moveAndAnswer(engine.command));
  } catch (error) {
    undo(stagingDir, moved, !ask.files);
    // If the store refuses this too, the next start finds the row.
    await engine.command((tx) => tx.store.uploads.delete.run(upload)).catch(() => {});
    throw error;
  } finally {
    if (moving.get(folder) === done.promise) moving.delete(folder);
    done.resolve();
  }
}

/** For start-up, before any ask can time out or be answered. */
export async function undoInterruptedUploads(engine: Engine): Promise<void> {
  const { store } = engine;
  for (const upload of store.uploads.all.all()) {
    const isUnanswered = store.waits.openAsk.get({ ...upload, nowMs: 0 });
    undo(store.paths.toAbsolute(upload.stagingDir), isUnanswered && upload.names || [], false);
    await engine.command((tx) => tx.store.uploads.delete.run(upload));
  }
}

function undo(stagingDir: string, names: string[], isFolderOurs: boolean): void {
  const folder = dirname(stagingDir);
  for (const path of [stagingDir, ...names.map((name) => join(folder, name))]) removeIfThere(path);
  // The upload's row goes next, so a power cut must not bring these back.
  if (statIfThere(folder)) syncFolder(folder);
  if (!isFolderOurs) return;
  try {
    Deno.removeSync(folder);
  } catch {
    // Another submission is using it.
  }
}
