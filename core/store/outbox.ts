import type { DatabaseSync } from "node:sqlite";

export function outboxQueries(_db: DatabaseSync) {
  return {};
}
