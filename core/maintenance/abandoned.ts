// The runs that `--clean` set aside, each as abandoned/<timestamp>/<run id>.json.

import { basename, dirname, join } from "node:path";
import { JSONParser } from "@streamparser/json";
import * as z from "zod";
import { isAbsent, removeIfThere } from "../base/files.ts";
import type { Pool } from "../base/pool.ts";
import type { Store } from "../store/store.ts";
import { namesIn } from "./paths.ts";
import type { RemovalContext, RemovalReport } from "./removal.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

/** The parts of a run's file that say whose run it is, and what it keeps on disk. */
const PATHS = [
  "$.run",
  "$.values.settings",
  "$.agents.*",
  "$.journal.*.payload.ask_id",
  "$.journal.*.payload.session_id",
];
const RunHead = z.object({
  project: z.string(),
  correlation: z.object({ user_id: z.string().optional() }).optional(),
});
type RunHead = z.infer<typeof RunHead>;
const Settings = z.object({ taskFolderPattern: z.string() });
const Agent = z.object({ id: z.string(), counts: z.object({ tasks: z.int() }) });

export interface Abandoned {
  file: string;
  runId: string;
  /** NaN if its folder was renamed. */
  setAsideMs: number;
}

export function abandonedRuns({ poolDir }: Pool): Abandoned[] {
  const dir = join(poolDir, "abandoned");
  return namesIn(dir).flatMap((stamp) =>
    namesIn(join(dir, stamp)).filter((name) => /^[\w-]+\.json$/.test(name)).map((name) => ({
      file: join(dir, stamp, name),
      runId: basename(name, ".json"),
      setAsideMs: Date.parse(stamp.replace(/T(\d\d)-(\d\d)-/, "T$1:$2:")),
    }))
  );
}

/** A crash in the middle of `--clean` leaves a file beside the run itself, which then goes on. */
export function isStillPooled(store: Store, { runId }: Abandoned): boolean {
  return store.runs.byId.get({ id: runId }) !== undefined;
}

/** Deletes the run if `isMeant` says so. Its file goes last, since it is what names the others. */
export async function removeAbandoned(
  { pool, store }: RemovalContext,
  setAside: Abandoned,
  isMeant: (run: RunHead) => boolean,
  report: RemovalReport,
): Promise<void> {
  const { file, runId } = setAside;
  const named = await readRunFile(file, isMeant).catch((error: unknown) => {
    if (!isAbsent(error)) report.left.add(`${file} (it cannot be read as a run)`);
  });
  if (!named) return;
  if (!isStillPooled(store, setAside)) {
    if (named.settings) {
      const pattern = store.paths.toAbsolute(named.settings.taskFolderPattern);
      const left = await removeRunFiles(pool, {
        runId,
        createdMs: Infinity,
        tasks: taskFoldersOf(runId, pattern, () => named.agents),
        askIds: () => [...named.askIds],
      });
      for (const path of left) report.left.add(path);
      for (const id of named.conversationIds) report.conversationIds?.add(id);
    }
    report.runs++;
  }
  removeIfThere(file);
  if (namesIn(dirname(file)).length === 0) removeIfThere(dirname(file));
}

/**
 * The file holds the run's whole history, so it is parsed as a stream. For a run that is not meant,
 * reading stops at its head and the result is `undefined`.
 */
async function readRunFile(file: string, isMeant: (run: RunHead) => boolean) {
  const named = {
    /** Only a state run has settings, and files. */
    settings: undefined as z.infer<typeof Settings> | undefined,
    agents: [] as z.infer<typeof Agent>[],
    askIds: new Set<string>(),
    conversationIds: new Set<string>(),
  };
  let isWanted: boolean | undefined;
  let failure: Error | undefined;
  const parser = new JSONParser({ paths: PATHS, keepStack: false, stringBufferSize: 65_536 });
  parser.onError = (error) => failure = error;
  parser.onValue = ({ key, value }) => {
    if (key === "run") isWanted = isMeant(RunHead.parse(value));
    else if (key === "settings") named.settings = Settings.parse(value);
    else if (typeof key === "number") named.agents.push(Agent.parse(value));
    else if (typeof value !== "string" || value === "") return;
    else if (key === "session_id") named.conversationIds.add(value);
    else if (!value.includes("/")) named.askIds.add(value);
  };
  for await (const chunk of (await Deno.open(file)).readable) {
    parser.write(chunk);
    if (isWanted === false) return undefined;
    if (failure) throw failure;
  }
  if (!isWanted) throw new Error(`${file} names no run`);
  return named;
}
