// The runs that `--clean` set aside, each as abandoned/<timestamp>/<run id>.json.

import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { removeIfThere } from "../files.ts";
import type { Pool } from "../pool.ts";
import { type Agent, MAIN_AGENT } from "../states/agent.ts";
import { isAbsent, namesIn } from "./paths.ts";
import type { Tally } from "./removal.ts";
import { removeRunFiles } from "./run_files.ts";
import { taskFoldersOf } from "./task_folders.ts";

const Counts = z.object({ tasks: z.int() });

const SetAside = z.object({
  run: z.object({
    project: z.string(),
    correlation: z.object({ user_id: z.string().optional() }).optional(),
  }),
  settings: z.object({ taskFolderPattern: z.string() }).optional().catch(undefined),
  agents: z.array(z.object({ id: z.string(), counts: Counts }))
    .catch([{ id: MAIN_AGENT, counts: { tasks: 0 } }]),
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
  { pool, taskFolderPattern }: { pool: Pool; taskFolderPattern: string },
  { file, runId }: Abandoned,
  isMeant: (run: z.infer<typeof SetAside>["run"]) => boolean,
  tally: Tally,
): Promise<void> {
  const saved = await Deno.readTextFile(file).then((text) => SetAside.parse(JSON.parse(text)))
    .catch((error: unknown) => {
      if (!isAbsent(error)) tally.left.add(`${file} (it cannot be read as a run)`);
    });
  if (!saved || !isMeant(saved.run)) return;
  const pattern = saved.settings?.taskFolderPattern ?? taskFolderPattern;
  const tasks = taskFoldersOf(runId, pattern, () => saved.agents as Agent[]);
  const left = await removeRunFiles(pool, { runId, createdMs: Infinity, tasks, askIds: () => [] });
  for (const path of left) tally.left.add(path);
  removeIfThere(file);
  if (namesIn(dirname(file)).length === 0) removeIfThere(dirname(file));
  tally.runs++;
}
