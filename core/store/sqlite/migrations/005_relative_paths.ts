// Paths under the project were stored whole, and become relative to it.

import { dirname } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { sha256 } from "../../../base/ids.ts";
import { projectPaths } from "../../project_paths.ts";

const IS_SETTINGS = "name = 'settings'";
const PLACE = ["scope", "cwd", "taskFolder"];

/** A table, its JSON column, the rows that are meant, and the fields that hold a path. */
const FIELDS: [string, string, string, string[]][] = [
  ["run_values", "value_json", IS_SETTINGS, [
    "origin",
    "launchDir",
    "taskFolderPattern",
    "debugDir",
  ]],
  ["agents", "body_json", "true", [...PLACE.map((field) => `place.${field}`), "ask.folder"]],
  ["frames", "body_json", "true", PLACE],
  ["waits", "detail_json", "key IS NULL", ["folder"]],
  ["attempts", "input_json", `kind = 'wait' AND run_id IN (SELECT run_id FROM agents)`, ["folder"]],
];

export function makePathsRelative(db: DatabaseSync, homeDir: string): void {
  const projects = [...earlierHomes(db), homeDir].map(projectPaths);
  const toStored = (path: string) =>
    projects.reduce((converted, project) => project.toStored(converted), path);
  db.function("to_stored", (value) => typeof value === "string" ? toStored(value) : value);

  for (const [table, column, isMeant, fields] of FIELDS) {
    const changes = fields.map((field) => `'$.${field}', to_stored(${column} ->> '$.${field}')`);
    db.exec(`UPDATE ${table} SET ${column} = json_replace(${column}, ${changes}) WHERE ${isMeant}`);
  }
  const lists = ["$.sandbox.read", "$.sandbox.write"].map((list) =>
    `'${list}', (SELECT json_group_array(to_stored(value)) FROM json_each(value_json, '${list}'))`
  );
  db.exec(`
    UPDATE run_values SET value_json = json_replace(value_json, ${lists}) WHERE ${IS_SETTINGS};
    UPDATE run_values SET value_json = (
      SELECT json_group_object(key, iif(type = 'text', to_stored(value), value))
      FROM json_each(value_json))
    WHERE name = 'versions';
    UPDATE uploads SET staging_dir = to_stored(staging_dir);
    UPDATE OR IGNORE pins SET location = to_stored(location)`);
  convertScopes(db, toStored);
}

/** The project may have been moved before the upgrade. Its runs' own folders say where it was. */
function earlierHomes(db: DatabaseSync): Set<string> {
  const homes = new Set<string>();
  const runs = db.prepare(`
    SELECT value_json ->> 'taskFolderPattern' AS tasks, value_json ->> 'debugDir' AS debug
    FROM run_values WHERE ${IS_SETTINGS}`);
  for (const { tasks, debug } of runs.iterate()) {
    const home = /^.*\/\.raymond(?=\/)/.exec(String(tasks))?.[0] ?? dirname(dirname(String(debug)));
    if (home.endsWith("/.raymond")) homes.add(home);
  }
  return homes;
}

/** A scope is stored under the hash of its text, so it gets a new one. */
function convertScopes(db: DatabaseSync, toStored: (path: string) => string): void {
  const read = db.prepare("SELECT body FROM scopes WHERE hash = ?");
  const save = db.prepare("INSERT INTO scopes VALUES (?, ?) ON CONFLICT DO NOTHING");
  const repin = db.prepare("UPDATE pins SET hash = ? WHERE hash = ?");
  const remove = db.prepare("DELETE FROM scopes WHERE hash = ?");
  for (const row of db.prepare("SELECT hash FROM scopes").all()) {
    const oldHash = String(row.hash);
    const scope: { location: string; states: Record<string, { path?: string }> } = JSON.parse(
      String(read.get(oldHash)?.body),
    );
    scope.location = toStored(scope.location);
    for (const state of Object.values(scope.states)) state.path &&= toStored(state.path);
    const body = JSON.stringify(scope);
    const hash = sha256(body);
    if (hash === oldHash) continue;
    save.run(hash, body);
    repin.run(hash, oldHash);
    remove.run(oldHash);
  }
}
