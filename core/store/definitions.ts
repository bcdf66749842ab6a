import type { JsonObject } from "../base/json.ts";
import type { Database } from "./database.ts";
import type { RowCache } from "./row_cache.ts";

type DefinitionKey = { project: string; id: string };
export type VersionKey = DefinitionKey & { version: number };

/** The forms whose workflows are definitions, and not files. */
export type StoredForm = "step" | "code";

export interface StoredDefinition extends VersionKey {
  form: StoredForm;
  hash: string;
  body: JsonObject;
  createdMs: number;
}

export function definitionQueries(db: Database, cache: RowCache) {
  const ofId = "FROM definitions WHERE project = :project AND id = :id";
  return {
    insert: cache.forgetting(db.query<StoredDefinition>(
      `INSERT INTO definitions (project, id, version, form, hash, body_json, created_ms)
       VALUES (:project, :id, :version, :form, :hash, :bodyJson, :createdMs)`,
    )),
    byVersion: db.query<VersionKey, StoredDefinition>(`SELECT * ${ofId} AND version = :version`),
    hashOf: cache.cached(
      db.query<VersionKey, Pick<StoredDefinition, "hash" | "form">>(
        `SELECT hash, form ${ofId} AND version = :version`,
      ),
      ({ project, id, version }) => `${project}\0${id}\0${version}`,
    ).read,
    highest: cache.cached(
      db.query<DefinitionKey, { version?: number }>(`SELECT max(version) AS version ${ofId}`),
      ({ project, id }) => `${project}\0${id}`,
    ).read,
    lowestWithHash: db.query<DefinitionKey & { hash: string }, { version?: number }>(
      `SELECT min(version) AS version ${ofId} AND hash = :hash`,
    ),
    /** Those of every project. */
    ids: db.query<void, { id: string }>(
      "SELECT DISTINCT id FROM definitions ORDER BY id",
    ),
    versions: db.query<{ project: string; id?: string }, VersionKey>(
      `SELECT project, id, version FROM definitions
       WHERE project = :project AND (CAST(:id AS TEXT) IS NULL OR id = :id) ORDER BY id, version DESC`,
    ),
  };
}
