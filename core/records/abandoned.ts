// The runs that `--clean` set aside, each as abandoned/<timestamp>/<run id>.json.

import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { isAbsent, removeIfThere } from "../files.ts";
import type { Pool } from "../pool.ts";
import { namesIn } from "./paths.ts";
import type { Tally } from "./removal.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

const Counts = z.object({ tasks: z.int() });

const Named = z.object({
  ask_id: z.string().regex(/^[^/]+$/).optional(),
  session_id: z.string().optional(),
}).catch({});

const SetAside = z.object({
  run: z.object({
    project: z.string(),
    correlation: z.object({ user_id: z.string().optional() }).optional(),
  }),
  // Only a state run has settings, and files.
  values: z.object({ settings: z.object({ taskFolderPattern: z.string() }).optional() }).optional(),
  agents: z.array(z.object({ id: z.string(), counts: Counts })).default([]),
  journal: z.array(z.object({ payload: Named })).default([]),
});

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

/** Deletes the run if `isMeant` says so. Its file goes last, since it is what names the others. */
export async function removeAbandoned(
  pool: Pool,
  { file, runId }: Abandoned,
  isMeant: (run: z.infer<typeof SetAside>["run"]) => boolean,
  tally: Tally,
): Promise<void> {
  const saved = await Deno.readTextFile(file).then((text) => SetAside.parse(JSON.parse(text)))
    .catch((error: unknown) => {
      if (!isAbsent(error)) tally.left.add(`${file} (it cannot be read as a run)`);
    });
  if (!saved || !isMeant(saved.run)) return;
  const pattern = saved.values?.settings?.taskFolderPattern;
  if (pattern !== undefined) {
    const journalled = (
      field: "ask_id" | "session_id",
    ) => [...new Set(saved.journal.flatMap(({ payload }) => payload[field] || []))];
    const left = await removeRunFiles(pool, {
      runId,
      createdMs: Infinity,
      tasks: taskFoldersOf(runId, pattern, () => saved.agents),
      askIds: () => journalled("ask_id"),
    });
    for (const path of left) tally.left.add(path);
    for (const id of journalled("session_id")) tally.conversationIds?.add(id);
  }
  removeIfThere(file);
  if (namesIn(dirname(file)).length === 0) removeIfThere(dirname(file));
  tally.runs++;
}
