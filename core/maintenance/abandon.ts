// What `ray serve --clean` does: every active run leaves the pool for a file that a person can read.

import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rfc3339 } from "../base/clock.ts";
import { decimalDigits } from "../base/ids.ts";
import type { Pool } from "../base/pool.ts";
import { syncFolder } from "../engine/asks/folder.ts";
import type { Engine } from "../engine/engine.ts";
import { readJournal } from "../engine/journal.ts";
import { getRun } from "../engine/runs.ts";
import { pinnedScopes } from "../forms/state/pins.ts";
import type { Store } from "../store/store.ts";

const PAGE_ROWS = 100;

/** Call when no step is running. Gives the folder and the runs, if there were any. */
export async function abandonActiveRuns(
  engine: Engine,
  pool: Pool,
): Promise<{ dir: string; runIds: string[] } | undefined> {
  const { store, clock, random } = engine;
  const runIds = store.runs.idsInActiveTrees.all().map(({ id }) => id);
  if (runIds.length === 0) return undefined;
  const time = rfc3339(clock.nowMs()).replaceAll(":", "-");
  const stamp = time.replace("Z", `${decimalDigits(random, 6)}Z`);
  const dir = join(pool.poolDir, "abandoned", stamp);
  Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  for (const id of runIds) {
    const file = openSync(join(dir, `${id}.json`), "ax", 0o600);
    for (const text of wholeRun(store, id)) writeFileSync(file, text);
    fsyncSync(file);
    closeSync(file);
  }
  for (const folder of [dir, join(dir, ".."), pool.poolDir]) syncFolder(folder);
  await engine.command((tx) => runIds.forEach((id) => tx.store.runs.delete.run({ id })));
  return { dir, runIds };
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
    scopes: pinnedScopes(store, runId),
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
