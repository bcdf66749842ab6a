// Stored definitions, which step and code workflows have: their versions, and their settings.

import { z } from "zod";
import { BoundedCache } from "../base/bounded_cache.ts";
import { RaylineError } from "../base/errors.ts";
import type { Path } from "../base/expressions/path.ts";
import { type Random, sha256, timeOrderedHex } from "../base/ids.ts";
import { canonicalJson, type Json, type JsonObject } from "../base/json.ts";
import { schemaFlaw, valueFlaws } from "../base/json_schema.ts";
import { MAX_DURATION_MS, MiB } from "../base/limits.ts";
import { TitleTemplate } from "../base/title.ts";
import { badField } from "../base/validation.ts";
import type { StoredForm, VersionKey } from "../store/definitions.ts";
import type { Cursor, Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import type { RunStart } from "./form.ts";
import { createRun } from "./runs.ts";

/** That version if it is stored, or the highest if none is named. */
export function findVersion(
  store: Store,
  project: string,
  id: string,
  named: number | undefined,
): VersionKey | undefined {
  const version = named ?? store.definitions.highest.one({ project, id }).version;
  if (version === undefined) return undefined;
  const key = { project, id, version };
  return named === undefined || store.definitions.hashOf.get(key) ? key : undefined;
}

export function definitionNotFound(
  project: string,
  id: string,
  version: number | undefined,
): RaylineError {
  const which = version ? ` version ${version}` : "";
  return new RaylineError({
    code: "not_found",
    message: `definition "${id}"${which} not found in project "${project}"`,
    hint:
      "ray workflows lists the ids. A step or code workflow is there once its worker has started",
  });
}

const Count = z.int().min(1);

/** What a definition of any form may say of its runs. Spread them into its schema. */
export const SettingFields = {
  title: TitleTemplate.optional(),
  input_schema: z.custom<Json>().optional(),
  limits: z.strictObject({
    max_steps: Count.optional(),
    run_timeout_ms: Count.max(MAX_DURATION_MS).optional(),
    max_cost_usd: z.number().min(0).optional(),
  }).optional(),
};
type Settings = z.infer<z.ZodObject<typeof SettingFields>>;

export function checkSchema(schema: Json | undefined, at: Path): void {
  const flaw = schema !== undefined && schemaFlaw(schema, String(at.at(-1)));
  if (flaw) throw badField(at, `is no JSON Schema: ${flaw}`, "bad_request");
}

export function checkInput({ input_schema: schema }: Settings, input: Json = null): void {
  const [message] = schema === undefined ? [] : valueFlaws(schema, input, "input");
  if (message) {
    throw new RaylineError({ code: "bad_request", message, details: { field: "input" } });
  }
}

export function createStoredRun(
  tx: Tx,
  { form, key, cursor }: { form: StoredForm; key: VersionKey; cursor: Cursor },
  { title, limits: own = {} }: Settings,
  { id, lineage, input, limits = {}, onCreated }: RunStart,
): Run {
  const fields = {
    id: id ?? newStoredRunId(tx.random, tx.nowMs),
    form,
    definitionId: key.id,
    definitionVersion: key.version,
    titleTemplate: title,
    cursor,
    maxSteps: limits.maxSteps ?? own.max_steps,
    maxCostUsd: limits.maxCostUsd ?? own.max_cost_usd,
    configuredCostUsd: own.max_cost_usd,
    timeoutMs: limits.timeoutMs ?? own.run_timeout_ms,
  };
  const run = createRun(tx, fields, lineage, input);
  onCreated?.(run);
  return run;
}

export function newStoredRunId(random: Random, nowMs: number): string {
  return `run_${timeOrderedHex(random, nowMs, 26)}`;
}

/** Unset if that version is not stored. */
export function formOf(store: Store, key: VersionKey): StoredForm | undefined {
  return store.definitions.hashOf.get(key)?.form;
}

/** A body that names no form is a step workflow's. */
const DeclaredForm = z.enum(["step", "code"]).catch("step");

export function formOfBody({ form }: JsonObject): StoredForm {
  return DeclaredForm.parse(form);
}

/** Gives the function that reads a form's stored bodies. An id may change form between versions. */
export function parsedBody<Body>(form: StoredForm, schema: z.ZodType<Body>) {
  // A hash always names the same body, so every store may share this and it is never stale.
  const parsed = new BoundedCache<Body>(8 * MiB);
  return (store: Store, key: VersionKey): Body => {
    const stored = store.definitions.hashOf.one(key);
    if (stored.form !== form) {
      throw new RaylineError({
        code: "conflict",
        message: `Version ${key.version} of "${key.id}" is a ${stored.form} workflow, ` +
          `in which a ${form} workflow's run cannot go on`,
        hint: "Start a new run",
      });
    }
    return parsed.get(stored.hash, (weigh) => {
      const { body } = store.definitions.byVersion.one(key);
      weigh(JSON.stringify(body).length);
      return schema.parse(body);
    });
  };
}

export function isStored(store: Store, project: string, { id, body }: Document): boolean {
  const { version } = store.definitions.lowestWithHash.one({ project, id, hash: hashOf(body) });
  return version !== undefined;
}

/** A definition whose body has been checked. */
export interface Document {
  id: string;
  version?: number;
  body: JsonObject;
}

export type Stored = { id: string; version: number; assigned: boolean };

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
    definitions.insert.run({ ...key, form: formOfBody(body), hash, body, createdMs: nowMs });
    announce("workflows");
  }
  return { id, version: chosen, assigned: !held && version === undefined };
}
