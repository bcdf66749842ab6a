// Where the daemon keeps its runs: the flags that say so, and a check of the tables at rest.

import { expect } from "expect";
import { join } from "node:path";
import { checkStore } from "../simulation/invariants.ts";
import { openReader } from "../simulation/store_reader.ts";
import { createDatabase } from "../support/postgres.ts";

export const STORES = {
  sqlite: () => ({
    flags: [],
    check: ({ project }) => checkFiles(project.path(".raymond/serve-state")),
    [Symbol.dispose]() {},
  }),

  postgres() {
    const database = createDatabase();
    const flags = [`--database=${database.url}`];
    return {
      ...database,
      flags,
      /** The checks are in SQLite's dialect, as a backup's files are. */
      async check({ spawn, project }) {
        expect(await spawn(["backup", "backups/last", ...flags]).ended).toMatchObject({ code: 0 });
        checkFiles(project.path("backups/last"));
      },
    };
  },
};

function checkFiles(dir) {
  using runs = openReader(join(dir, "ray.runs.db"));
  using traces = openReader(join(dir, "ray.db"));
  checkStore(runs.rows);
  for (const { rows } of [runs, traces]) {
    expect(rows("PRAGMA integrity_check")[0].integrity_check).toBe("ok");
  }
}
