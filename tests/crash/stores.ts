// Where the daemon keeps its runs: the flags that say so, and a check of the tables at rest.

import { expect } from "expect";
import { checkStore } from "../simulation/invariants.ts";
import { openReader } from "../simulation/store_reader.ts";

export const STORES = {
  sqlite: () => ({
    flags: [],
    check(project) {
      using runs = openReader(project.path(".raymond/serve-state/ray.runs.db"));
      using traces = openReader(project.path(".raymond/serve-state/ray.db"));
      checkStore(runs.rows);
      for (const { rows } of [runs, traces]) {
        expect(rows("PRAGMA integrity_check")[0].integrity_check).toBe("ok");
      }
    },
    [Symbol.asyncDispose]() {},
  }),
};
