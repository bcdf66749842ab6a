import type { DatabaseSync } from "node:sqlite";
import type { JsonObject } from "../json.ts";
import { query } from "./query.ts";
import type { Recall } from "./recall.ts";

type DefinitionKey = { project: string; id: string };
export type VersionKey = DefinitionKey & { version: number };

export interface StoredDefinition extends VersionKey {
  hash: string;
  body: JsonObject;
  createdMs: number;
}

export function definitionQueries(db: DatabaseSync, recall: Recall) {
  const ofId = "FROM definitions WHERE project = :project AND id = :id";
  return {
    insert: recall.forgetting(query<StoredDefinition>(
      db,
      `INSERT INTO definitions (project, id, version, hash, body_json, created_ms)
       VALUES (:project, :id, :version, :hash, :bodyJson, :createdMs)`,
    )),
    byVersion: query<VersionKey, StoredDefinition>(db, `SELECT * ${ofId} AND version = :version`),
    hashOf: recall.shelf(
      query<VersionKey, { hash: string }>(db, `SELECT hash ${ofId} AND version = :version`),
      ({ project, id, version }) => `${project}\0${id}\0${version}`,
    ).read,
    highest: recall.shelf(
      query<DefinitionKey, { version?: number }>(db, `SELECT max(version) AS version ${ofId}`),
      ({ project, id }) => `${project}\0${id}`,
    ).read,
    lowestWithHash: query<DefinitionKey & { hash: string }, { version?: number }>(
      db,
      `SELECT min(version) AS version ${ofId} AND hash = :hash`,
    ),
    versions: query<{ project: string; id?: string }, VersionKey>(
      db,
      `SELECT project, id, version FROM definitions
       WHERE project = :project AND (:id IS NULL OR id = :id) ORDER BY id, version DESC`,
    ),
  };
}

type NodeKey = { runId: string; nodeId: string };

/** What `steps.<id>` reads in a template, and what a lease's `prior` is made of. */
export function resultQueries(db: DatabaseSync) {
  return {
    set: query<NodeKey & { value: JsonObject }>(
      db,
      `INSERT INTO results (run_id, node_id, value_json) VALUES (:runId, :nodeId, :valueJson)
       ON CONFLICT DO UPDATE SET value_json = excluded.value_json`,
    ),
    /** The node's own row, or those of its branches. "0" is the character after "/". */
    ofNode: query<NodeKey, { nodeId: string; value: JsonObject }>(
      db,
      `SELECT node_id, value_json FROM results
       WHERE run_id = :runId AND node_id >= :nodeId AND node_id < :nodeId || '0'`,
    ),
    ofRun: query<{ runId: string }, { nodeId: string; value: JsonObject }>(
      db,
      "SELECT node_id, value_json FROM results WHERE run_id = :runId",
    ),
  };
}
