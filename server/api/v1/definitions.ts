import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { rfc3339 } from "../../../core/base/clock.ts";
import { Name, optional } from "../../../core/base/validation.ts";
import {
  checkDocument,
  definitionNotFound,
  deployDefinitions,
  findVersion,
  storeDefinition,
} from "../../../core/forms/step/definitions.ts";
import { Id, Version } from "../../../core/forms/step/language/body.ts";
import type { VersionKey } from "../../../core/store/definitions.ts";
import type { Store } from "../../../core/store/store.ts";
import type { Definition } from "../../../protocol/replies/definitions.ts";
import { route, WholeNumber } from "../../http/route.ts";
import { jsonArray, jsonStream } from "../../http/streams.ts";
import { InProject, PayloadObject } from "../../wire/fields.ts";

const MAX_REGISTERED = 1000;

const Document = z.object({
  id: Id,
  kind: optional(z.literal("workflow")),
  version: optional(Version),
  // Stored as it was sent, so it is checked apart.
  body: PayloadObject.meta({ $ref: "#/components/schemas/DefinitionBody" }),
}).meta({ id: "Document" });

export const definitionRoutes = [
  route({
    method: "POST",
    path: "/v1/api/definitions",
    summary: "Store a step workflow's definition",
    scope: "write",
    query: z.object(InProject),
    body: Document,
    bodyErrors: "bad_request",
    reply: (replies) => replies.Stored,
    handle({ daemon, caller, query, body }) {
      const project = caller.project(query.project);
      checkDocument(daemon.runtime.engine.store, project, body, ["body"]);
      return daemon.runtime.engine.command((tx) => storeDefinition(tx, project, body));
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/workers/register",
    summary: "Store a worker's definitions, and learn how long leases last",
    scope: "worker",
    body: z.object({
      ...InProject,
      worker_id: Name,
      definitions: z.array(Document).max(MAX_REGISTERED).default([]),
      deploy: optional(z.boolean()).meta({
        description: "Set when the worker starts, and not when it reconnects: " +
          "each body with no version becomes the highest version",
      }),
    }),
    bodyErrors: "bad_request",
    reply: (replies) => replies.Registered,
    async handle({ daemon: { runtime: { engine } }, caller, body }) {
      const project = caller.project(body.project);
      for (const [index, document] of body.definitions.entries()) {
        checkDocument(engine.store, project, document, ["definitions", index, "body"]);
        // Checking may be slow, and other requests must not wait for all of it.
        await setImmediate();
      }
      const registered = await engine.command((tx) =>
        body.deploy
          ? deployDefinitions(tx, project, body.definitions)
          : body.definitions.map((document) => storeDefinition(tx, project, document))
      );
      const ttlMs = engine.tuning.leaseTtlMs;
      return {
        worker_id: body.worker_id,
        registered,
        lease_ttl_ms: ttlMs,
        heartbeat_ms: Math.floor(ttlMs / 3),
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/definitions",
    summary: "List definitions by id, highest version first",
    scope: "read",
    query: z.object({ ...InProject, id: z.string().optional() }),
    reply: (replies) => replies.Definition.array(),
    handle({ daemon: { runtime: { engine: { store } } }, caller, query }) {
      const keys = store.definitions.versions.all({
        project: caller.project(query.project),
        id: query.id,
      });
      return jsonStream(jsonArray(keys.values().map((key) => toWire(store, key))));
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/definitions/:id",
    summary: "Read a definition, by default its highest version",
    scope: "read",
    query: z.object({ ...InProject, version: WholeNumber.optional() }),
    reply: (replies) => replies.Definition,
    handle({ daemon: { runtime: { engine: { store } } }, caller, params, query }) {
      const project = caller.project(query.project);
      const key = findVersion(store, project, params.id, query.version);
      if (!key) throw definitionNotFound(project, params.id, query.version);
      return toWire(store, key);
    },
  }),
];

function toWire(store: Store, key: VersionKey): Definition {
  const { body, createdMs } = store.definitions.byVersion.one(key);
  return { ...key, kind: "workflow", body, created_at: rfc3339(createdMs) };
}
