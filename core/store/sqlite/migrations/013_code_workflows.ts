// A third form, whose function is an attempt and runs its steps inline.

import type { SqliteDatabase } from "../database.ts";
import { rebuildTable } from "../migrate.ts";

export function addCodeWorkflows(db: SqliteDatabase): void {
  rebuildTable(db, "runs", [[
    "form IN ('state', 'step')",
    "form = 'state' OR form = 'step' OR form = 'code'",
  ]]);
  db.exec(`
    ALTER TABLE attempts ADD COLUMN retry_json TEXT;
    ALTER TABLE definitions ADD COLUMN form TEXT NOT NULL DEFAULT 'step'
      CHECK (form IN ('step', 'code'))`);
}
