import { BoundedCache } from "../../base/bounded_cache.ts";
import { RaylineError } from "../../base/errors.ts";
import { sha256 } from "../../base/ids.ts";
import { canonicalJson, type JsonObject } from "../../base/json.ts";
import { MiB } from "../../base/limits.ts";
import { findVersion } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { Body } from "./language/body.ts";
import { checkBody } from "./language/check.ts";
import type { Path } from "../../base/expressions/path.ts";

/** A definition whose body has been checked. */
export interface Document {
  id: string;
  version?: number;
  body: JsonObject;
}

export type Stored = { id: string; version: number; assigned: boolean };

// A hash always names the same body, so every store may share this and it is never stale.
const parsed = new BoundedCache<Body>(8 * MiB);

/**
 * Throws the first error in a new body. A stored body is not checked again: the rules may have
 * become stricter, and its runs still need a worker to register it.
 */
export function checkDocument(store: Store, project: string, document: Document, at: Path): void {
  const { id, body } = document;
  const { version } = store.definitions.lowestWithHash.one({ project, id, hash: hashOf(body) });
  if (version === undefined) checkBody(id, body, at);
}

function hashOf(body: JsonObject): string {
  return sha256(canonicalJson(body));
}

/**
 * Stores the definitions of a worker that has just started. Its code is what is deployed now, so
 * a body with no version becomes the highest, even if it was stored before: that is a rollback.
 */
export function deployDefinitions(tx: Tx, project: string, documents: Document[]): Stored[] {
  return documents.map((document) => {
    const stored = storeDefinition(tx, project, document);
    if (document.version !== undefined) return stored;
    const { id, body } = document;
    const highest = findVersion(tx.store, project, id, undefined)!;
    if (tx.store.definitions.hashOf.one(highest).hash === hashOf(body)) {
      return { ...stored, version: highest.version };
    }
    // A worker that also names the highest version serves new runs already.
    if (documents.some((other) => other.id === id && other.version === highest.version)) {
      return stored;
    }
    const next = { id, body, version: highest.version + 1 };
    return { ...storeDefinition(tx, project, next), assigned: true };
  });
}

export function storeDefinition(
  { store, nowMs, announce }: Tx,
  project: string,
  { id, version, body }: Document,
): Stored {
  const { definitions } = store;
  const hash = hashOf(body);
  const chosen = version ?? definitions.lowestWithHash.one({ project, id, hash }).version ??
    (definitions.highest.one({ project, id }).version ?? 0) + 1;
  const key = { project, id, version: chosen };
  const held = definitions.hashOf.get(key);
  if (held && held.hash !== hash) {
    throw new RaylineError({
      code: "version_taken",
      message: `Version ${chosen} of "${id}" already holds another body`,
      hint: "Give a new version, or none",
      details: { field: "version" },
    });
  }
  if (!held) {
    definitions.insert.run({ ...key, hash, body, createdMs: nowMs });
    announce("workflows");
  }
  return { id, version: chosen, assigned: !held && version === undefined };
}

export function bodyOf(store: Store, key: VersionKey): Body {
  return parsed.get(store.definitions.hashOf.one(key).hash, (weigh) => {
    const { body } = store.definitions.byVersion.one(key);
    weigh(JSON.stringify(body).length);
    return Body.parse(body);
  });
}

export function bodyOfRun(store: Store, run: Run): Body {
  return bodyOf(store, {
    project: run.project,
    id: run.definitionId,
    version: run.definitionVersion,
  });
}
