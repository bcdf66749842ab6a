// Making workflows known: scanning for state workflows, and storing definitions.

import { setImmediate } from "node:timers/promises";
import type * as Reply from "../../protocol/replies/mod.ts";
import type { Core } from "../core.ts";
import { deployDefinitions, type Document, storeDefinition } from "../engine/definitions.ts";
import { checkDocument } from "../forms/definitions.ts";

export async function scanWorkflows(
  { registry, log }: Pick<Core, "registry" | "log">,
  ids?: Set<string>,
): Promise<void> {
  for (const { id, message } of await registry.scan(ids)) {
    log({ level: "warn", event: "workflow_broken", message, fields: { workflow_id: id } });
  }
}

export async function rescanWorkflows(core: Core, ids?: Set<string>): Promise<void> {
  await scanWorkflows(core, ids);
  core.runtime.engine.topics.publish("workflows");
}

export async function addDefinition(
  { runtime: { engine } }: Core,
  project: string,
  document: Document,
): Promise<Reply.Stored> {
  checkDocument(engine.store, project, document, ["body"]);
  return await engine.command((tx) => storeDefinition(tx, project, document));
}

export async function registerWorker(
  { runtime: { engine } }: Core,
  project: string,
  { worker_id, definitions, deploy }: {
    worker_id: string;
    definitions: Document[];
    deploy?: boolean;
  },
): Promise<Reply.Registered> {
  for (const [index, document] of definitions.entries()) {
    checkDocument(engine.store, project, document, ["definitions", index, "body"]);
    // Checking may be slow, and other requests must not wait for all of it.
    await setImmediate();
  }
  const registered = await engine.command((tx) =>
    deploy
      ? deployDefinitions(tx, project, definitions)
      : definitions.map((document) => storeDefinition(tx, project, document))
  );
  const ttlMs = engine.config.leaseTtlMs;
  return { worker_id, registered, lease_ttl_ms: ttlMs, heartbeat_ms: Math.floor(ttlMs / 3) };
}
