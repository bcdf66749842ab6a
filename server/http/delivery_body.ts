// The body of a delivery to a webhook. Anyone can send one, since only its bytes can tell who did.

import { Buffer, isUtf8 } from "node:buffer";
import { RaylineError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import { KiB, MiB } from "../../core/base/limits.ts";
import { jsonOf, type RequestTimeouts, withTimeout } from "./body.ts";

/** GitHub sends nothing larger. */
const MAX_DELIVERY_BYTES = 25 * MiB;
const MAX_ARRIVING_BYTES = 4 * MAX_DELIVERY_BYTES;
/** A usual delivery is taken even then, or anyone could shut it out, and GitHub never tries again. */
const SMALL_DELIVERY_BYTES = 256 * KiB;
const OPENS_JSON = /^\s*[{[]/;

/** Of all the deliveries that are being read. */
let arrivingBytes = 0;

/** The bytes as they were sent. They are never unzipped. */
export async function readUnverified(
  request: Request,
  timeouts: RequestTimeouts,
): Promise<Uint8Array> {
  checkSize(Number(request.headers.get("content-length")));
  const reader = request.body?.getReader();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  let isOver = false;
  try {
    return await withTimeout(timeouts, async () => {
      for (let next; reader && !(next = await reader.read()).done && !isOver;) {
        chunks.push(next.value);
        arrivingBytes += next.value.length;
        checkSize(bytes += next.value.length);
        if (bytes <= SMALL_DELIVERY_BYTES || arrivingBytes <= MAX_ARRIVING_BYTES) continue;
        const message = "Too many large deliveries are arriving at once";
        throw new RaylineError({ code: "unavailable", message, hint: "Send it again" });
      }
      return Buffer.concat(chunks);
    });
  } finally {
    isOver = true;
    chunks.length = 0;
    arrivingBytes -= bytes;
  }
}

function checkSize(bytes: number): void {
  if (!(bytes > MAX_DELIVERY_BYTES)) return;
  const message = `A delivery may have at most ${MAX_DELIVERY_BYTES / MiB} MiB`;
  throw new RaylineError({ code: "payload_too_large", message });
}

/**
 * JSON, a form's fields, or else text. The bytes decide and never Content-Type, which nobody signs:
 * if signed JSON could be sent again as a form, text in an issue's title would become its fields.
 */
export async function parseDelivery(bytes: Uint8Array): Promise<Json> {
  if (!isUtf8(bytes)) {
    const message = "The body is not text in UTF-8";
    throw new RaylineError({ code: "bad_request", message, hint: "Send it uncompressed" });
  }
  // Its start is nearly always enough to tell, which saves decoding a large body twice.
  const start = new TextDecoder().decode(bytes.subarray(0, KiB));
  const text = OPENS_JSON.test(start) ? start : new TextDecoder().decode(bytes);
  if (OPENS_JSON.test(text)) return await jsonOf(bytes);
  if (!/^[\w.%[\]-]+=\S*\s*$/.test(text)) return text;
  const fields = new URLSearchParams(text.trimEnd());
  // GitHub's form, and Slack's for a click, only wrap JSON.
  const wrapped = fields.size === 1 ? fields.get("payload") : null;
  return wrapped ? await jsonOf(Buffer.from(wrapped)) : Object.fromEntries(fields);
}
