// The token of an `answer_url`, which lets its holder see one ask and answer it.
//
// It signs the ask's wait, whose row is deleted when the ask closes. So no link is stored, and each
// dies with its ask. An ask that a retry puts again has a new wait, and so a new link.

import { createHmac } from "node:crypto";
import { isSameSecret } from "../../base/ids.ts";
import type { Tx } from "../engine.ts";
import type { Store } from "../../store/store.ts";
import type { Wait } from "../../store/waits.ts";

const TOKEN = /^(\d{1,15})\.([0-9a-f]{32})$/;

export function linkTokenFor({ store: { notifications }, random }: Tx, wait: Wait): string {
  if (!notifications.linkSecret.get()) notifications.setLinkSecret.run({ secret: random.hex(64) });
  return `${wait.id}.${signatureOf(notifications.linkSecret.one().secret, wait)}`;
}

/** Unset if the token is not one of ours, or its ask has closed. */
export function waitOfLink(store: Store, token: string, nowMs: number): Wait | undefined {
  const [, id, signature] = TOKEN.exec(token) ?? [];
  const secret = store.notifications.linkSecret.get()?.secret;
  if (!signature || !secret) return undefined;
  const wait = store.waits.byId.get({ id: Number(id) });
  if (!wait || (wait.expiresMs ?? Infinity) <= nowMs) return undefined;
  return isSameSecret(signature, signatureOf(secret, wait)) ? wait : undefined;
}

/** The id alone is not enough, since it may be used again once its run is deleted. */
function signatureOf(secret: string, { id, runId, event, createdMs }: Wait): string {
  return createHmac("sha256", secret).update(JSON.stringify([id, runId, event, createdMs]))
    .digest("hex").slice(0, 32);
}
