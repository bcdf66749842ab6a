import type { DatabaseSync } from "node:sqlite";
import type { Database } from "../database.ts";
import { type FileUpkeep, fileUpkeep } from "../upkeep/file.ts";

export function traceFileUpkeep(db: DatabaseSync): FileUpkeep {
  return fileUpkeep(db as Database);
}
