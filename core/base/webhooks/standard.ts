// The signatures of Standard Webhooks, which the daemon both sends and receives.

import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";

export const SECRET_FORMAT =
  "whsec_ and then base64, as from: echo whsec_$(openssl rand -base64 32)";

export function isStandardSecret(secret: string): boolean {
  return /^(whsec_)?[A-Za-z0-9+/]{4,}={0,2}$/.test(secret);
}

export function standardSignature(
  secret: string,
  id: string,
  timestamp: string,
  body: string | Uint8Array,
): string {
  return `v1,${hmacOf(secret).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
}

/** Its key is derived from the secret, so that no caller can have a message signed this way. */
export function challengeResponse(secret: string, challenge: string): string {
  const key = hmacOf(secret).update("wev-v1").digest();
  return `v1,${createHmac("sha256", key).update(challenge).digest("base64")}`;
}

function hmacOf(secret: string) {
  return createHmac("sha256", Buffer.from(secret.replace(/^whsec_/, ""), "base64"));
}
