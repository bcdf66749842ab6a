import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

type Mark = { name: string; value: number };

export function markQueries(db: DatabaseSync) {
  return {
    byName: query<{ name: string }, Mark>(db, "SELECT * FROM marks WHERE name = :name"),
    set: query<Mark>(db, "REPLACE INTO marks (name, value) VALUES (:name, :value)"),
    add: query<Mark>(
      db,
      "INSERT INTO marks (name, value) VALUES (:name, :value) ON CONFLICT DO UPDATE SET value = value + :value",
    ),
    deleteByPrefix: query<{ prefix: string }>(
      db,
      "DELETE FROM marks WHERE name >= :prefix AND name < :prefix || char(1114111)",
    ),
  };
}
