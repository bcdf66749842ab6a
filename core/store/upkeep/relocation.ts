import type { DatabaseSync } from "node:sqlite";
import { query } from "../query.ts";

/** For a restored store, whose runs are to work in another folder. */
export function relocationQueries(db: DatabaseSync) {
  return {
    framesOfRun: query<{ runId: string }, { id: number; body: object }>(
      db,
      "SELECT id, body_json FROM frames WHERE run_id = :runId",
    ),
    setFrame: query<{ id: number; body: object }>(
      db,
      "UPDATE frames SET body_json = :bodyJson WHERE id = :id",
    ),
    setWaitDetail: query<{ id: number; detail: object }>(
      db,
      "UPDATE waits SET detail_json = :detailJson WHERE id = :id",
    ),
    setAttemptInput: query<{ id: number; input: object }>(
      db,
      "UPDATE attempts SET input_json = :inputJson WHERE id = :id",
    ),
    /** Recovery still queues these attempts again, but group 0 is one that it never signals. */
    disownProcesses: query<void>(
      db,
      "UPDATE attempts SET process_group = 0 WHERE process_group IS NOT NULL",
    ),
  };
}
