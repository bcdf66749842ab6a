import type { DatabaseSync } from "node:sqlite";

export function upkeepQueries(_db: DatabaseSync) {
  return {};
}
