// What a backup's folder holds.

import { join } from "node:path";
import * as z from "zod";
import { explain, RaylineError } from "../../base/errors.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { parseOrRefuse } from "../../base/validation.ts";

export const RUN_STORE = "ray.runs.db";
export const TRACE_STORE = "ray.db";
const CONTENTS = "backup.json";
const RUNS_READ_AT_ONCE = 500;

const Contents = z.object({
  format: z.literal(1, "is of a newer ray"),
  taken_at: z.string(),
  project_dir: z.string().startsWith("/"),
  stores: z.array(z.enum([RUN_STORE, TRACE_STORE])),
  /** Each folder of the backup that holds task folders, and where it was copied from. */
  task_dirs: z.array(z.object({ name: z.string().regex(/^tasks(-\d+)?$/), from: z.string() })),
});

export type Contents = z.infer<typeof Contents>;

/** Written last, so that a backup that was cut short is never taken for a whole one. */
export function writeContents(dir: string, contents: Contents): void {
  using file = Deno.openSync(join(dir, CONTENTS), { createNew: true, write: true, mode: 0o600 });
  Deno.writeTextFileSync(join(dir, CONTENTS), `${JSON.stringify(contents, null, 2)}\n`);
  file.syncSync();
}

export function readContents(dir: string): Contents {
  try {
    return parseOrRefuse(Contents, JSON.parse(Deno.readTextFileSync(join(dir, CONTENTS))));
  } catch (error) {
    throw new RaylineError({
      code: "bad_request",
      message: `${dir} is not a whole backup: ${explain(error)}`,
      hint: "Name a folder that ray backup finished writing",
    });
  }
}

export function* stateRunPages(store: Store): Generator<Run[]> {
  for (let before = Number.MAX_SAFE_INTEGER;;) {
    const page = store.runs.newestStateRuns.all({ before, limit: RUNS_READ_AT_ONCE });
    if (page.length === 0) return;
    before = page.at(-1)!.ordinal;
    yield page;
  }
}
