import type { DatabaseSync } from "node:sqlite";
import { query } from "../query.ts";

/** Stored paths: a run's task folders were under `from`, and are now under `to`. */
type TaskMove = { runId: string; from: string; to: string };

/** A table, its JSON column, a field that names a folder under the tasks, and the rows meant. */
const TASK_FIELDS = [
  ["run_values", "value_json", "taskFolderPattern", "name = 'settings'"],
  ["agents", "body_json", "location.taskFolder", "true"],
  ["agents", "body_json", "ask.folder", "true"],
  ["frames", "body_json", "taskFolder", "true"],
  ["attempts", "input_json", "folder", "ask_id IS NOT NULL"],
];

/** For a store that has just been copied from a backup. */
export function restoreQueries(db: DatabaseSync) {
  const moved = (path: string) =>
    `iif(instr(${path}, :from) = 1, :to || substr(${path}, length(:from) + 1), ${path})`;
  const moves = [
    ...TASK_FIELDS.map(([table, column, field, isMeant]) =>
      `UPDATE ${table}
       SET ${column} = json_replace(${column}, '$.${field}', ${moved(`${column} ->> '$.${field}'`)})
       WHERE run_id = :runId AND ${isMeant}`
    ),
    `UPDATE uploads SET staging_dir = ${moved("staging_dir")} WHERE run_id = :runId`,
  ].map((sql) => query<TaskMove>(db, sql));
  return {
    moveTaskFolders: (move: TaskMove) => moves.forEach(({ run }) => run(move)),
    /** Recovery still queues these attempts again, but group 0 is one that it never signals. */
    disownProcesses: query<void>(
      db,
      "UPDATE attempts SET process_group = 0 WHERE process_group IS NOT NULL",
    ),
  };
}
