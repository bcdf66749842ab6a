// `ray serve --clean` moves every active run out of the pool, into a file that a person can read:
// abandoned/<timestamp>/<run id>.json. Erasure and pruning delete those files later.

import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { JSONParser } from "@streamparser/json";
import * as z from "zod";
import { rfc3339 } from "../base/clock.ts";
import { isAbsent, namesIn, syncFolder } from "../base/files.ts";
import { decimalDigits } from "../base/ids.ts";
import type { Pool } from "../base/pool.ts";
import type { Engine } from "../engine/engine.ts";
import { readJournal } from "../engine/journal.ts";
import { getRun } from "../engine/runs.ts";
import { describeRun } from "../forms/describe.ts";
import type { Store } from "../store/store.ts";
import { prepareSetAsideNotes } from "./deleted_files.ts";
import { type RemovalContext, type RemovalReport, removeUnfinishedForks } from "./removal.ts";
import { removeRunFiles, removeSetAsideFile } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

const PAGE_ROWS = 100;

interface SetAsideRun {
  id: string;
  owesCleanup: boolean;
  /** The worktrees and folders that stay, each with the reason. */
  left: string[];
}

/** Call when no step is running. Gives the folder and the runs, if there were any. */
export async function abandonActiveRuns(
  engine: Engine,
  pool: Pool,
): Promise<{ dir: string; runs: SetAsideRun[] } | undefined> {
  const { store, clock, random } = engine;
  const runIds = store.runs.idsInActiveTrees.all().map(({ id }) => id);
  if (runIds.length === 0) return undefined;
  // This is the way out from a run that does harm, so nothing of it may run, its clean-up included.
  const runs = runIds.map((id): SetAsideRun => {
    const run = getRun(store, id);
    return {
      id,
      owesCleanup: run.status === "running" && engine.forms[run.form].hasCleanup(store, run),
      left: [],
    };
  });
  const time = rfc3339(clock.nowMs()).replaceAll(":", "-");
  const stamp = time.replace("Z", `${decimalDigits(random, 6)}Z`);
  const dir = join(pool.poolDir, "abandoned", stamp);
  Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  const written = runIds.map((id) => ({ id, file: join(dir, `${id}.json`) }));
  for (const { id, file: path } of written) {
    const file = openSync(path, "ax", 0o600);
    for (const text of wholeRun(store, id)) writeFileSync(file, text);
    fsyncSync(file);
    closeSync(file);
  }
  for (const folder of [dir, join(dir, ".."), pool.poolDir]) syncFolder(folder);
  // Only the store knows of these. Its checkpoints are about to go, so uncommitted files must stay.
  for (const { id, left } of runs) {
    const run = getRun(store, id);
    const files = describeRun(store, run).files();
    if (!files) continue;
    left.push(...await removeUnfinishedForks({ store, pool }, run, files));
    left.push(...await files.removeWorktrees({ keepsUncommitted: true }));
  }
  const note = await prepareSetAsideNotes(store, pool, written, clock.nowMs());
  await engine.command((tx) => {
    note();
    for (const id of runIds) tx.store.runs.delete.run({ id });
    // No run is left to have a place, or to wait for one.
    tx.store.limitQueues.clear();
    tx.store.limitQueues.markRunsAsOlder.run();
  });
  return { dir, runs };
}

function* wholeRun(store: Store, runId: string): Generator<string> {
  const key = { runId };
  const small = {
    run_id: runId,
    run: getRun(store, runId),
    values: Object.fromEntries(
      store.runValues.ofRun.all(key).map(({ name, value }) => [name, value]),
    ),
    waits: store.waits.ofRun.all(key).map((wait) => ({
      ...wait,
      detail: store.attempts.inputOf.one(wait).input,
    })),
    timers: store.timers.ofRun.all(key),
    results: store.results.ofRun.all(key),
    agents: store.agents.ofRun.all(key).map(({ body }) => body),
    frames: store.frames.ofRun.all(key),
    scopes: describeRun(store, getRun(store, runId)).pinnedCopies(),
  };
  yield JSON.stringify(small, null, 2).slice(0, -2);
  yield* list(
    "attempts",
    (last) => store.attempts.pageOfRun.all({ runId, afterId: last.id, limit: PAGE_ROWS }),
    { id: 0 },
  );
  yield* list("journal", (last) => readJournal(store, runId, last.seq, PAGE_ROWS), { seq: -1 });
  yield "\n}\n";
}

/** A row a line, read a page at a time. */
function* list<Row>(name: string, pageAfter: (last: Row) => Row[], start: Row): Generator<string> {
  yield `,\n  "${name}": [`;
  let comma = "";
  for (let page = pageAfter(start); page.length > 0; page = pageAfter(page.at(-1)!)) {
    yield comma + page.map((row) => `\n    ${JSON.stringify(row)}`).join(",");
    comma = ",";
  }
  yield "\n  ]";
}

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
const Settings = z.object({
  taskFolderPattern: z.string(),
  workspace: z.object({ worktreesDir: z.string() }).optional(),
});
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
      const worktreesDir = named.settings.workspace?.worktreesDir;
      const dir = worktreesDir && store.paths.toAbsolute(worktreesDir);
      for (const name of dir ? namesIn(dir) : []) {
        if (name.split(".")[0] === runId) report.left.add(`${dir}/${name} (it has no checkpoint)`);
      }
      for (const id of named.conversationIds) report.conversationIds?.add(id);
    }
    report.runs++;
  }
  removeSetAsideFile(file);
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
