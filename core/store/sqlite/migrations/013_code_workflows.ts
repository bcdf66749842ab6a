// A third form, whose function is an attempt and runs its steps inline.

import type { SqliteDatabase } from "../database.ts";
import { rebuildTable } from "../migrate.ts";

export function addCodeWorkflows(db: SqliteDatabase): void {
  rebuildTable(db, "runs", [[
    "form IN ('state', 'step')",
    "form = 'state' OR form = 'step' OR form = 'code'",
  ]]);
  rebuildTable(db, "attempts", [
    ["OR kind = 'sleep'", "OR kind = 'sleep' OR kind = 'function'"],
    [
      "executor IN ('local', 'worker')",
      "executor = 'local' OR executor = 'worker' OR executor = 'inline'",
    ],
  ]);
  db.exec(`
    ALTER TABLE attempts ADD COLUMN retry_json TEXT;
    ALTER TABLE definitions ADD COLUMN form TEXT NOT NULL DEFAULT 'step'
      CHECK (form IN ('step', 'code'))`);
}
