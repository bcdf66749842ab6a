// A large fork gets its rows in slices, before it is a run. So, like its blob references, they have
// no foreign key, and triggers delete them: with the run, or with the original if it never began.

import type { SqliteDatabase } from "../database.ts";
import { rebuildTable } from "../migrate.ts";

const TABLES = ["results", "agents", "frames", "checkpoints"];

export function allowLargeForks(db: SqliteDatabase): void {
  for (const table of TABLES) {
    rebuildTable(db, table, [[" REFERENCES runs (id) ON DELETE CASCADE", ""]]);
  }
  const deleteRowsOf = (id: string) =>
    TABLES.map((table) => `DELETE FROM ${table} WHERE run_id = ${id};`).join("\n");
  db.exec(`
    CREATE INDEX unfinished_forks_by_fork ON unfinished_forks (fork_id);

    CREATE TRIGGER drop_rows_of_run AFTER DELETE ON runs
    BEGIN ${deleteRowsOf("OLD.id")} END;

    CREATE TRIGGER drop_rows_of_unfinished_fork AFTER DELETE ON unfinished_forks
    WHEN NOT EXISTS (SELECT 1 FROM runs WHERE id = OLD.fork_id)
    BEGIN ${deleteRowsOf("OLD.fork_id")} END`);
}
