// Loaded by dynamic import, so that a daemon that speaks no protobuf does not pay for it.

import { explain, RaylineError } from "../../base/errors.ts";
import schema from "./trace.proto" with { type: "text" };

const { default: protobuf } = await import("protobufjs");

/** Even a two-byte field is decoded into an object, so the number of fields is limited too. */
const MAX_FIELDS = 2_000_000;

const { root } = protobuf.parse(schema);

class CountingReader extends protobuf.Reader {
  #fields = 0;

  override tag(): number {
    if (++this.#fields <= MAX_FIELDS) return super.tag();
    throw new RaylineError({
      code: "payload_too_large",
      message: `The body has more than ${MAX_FIELDS} fields`,
      hint: "Send it in parts",
    });
  }
}

/** In the shape of OTLP's JSON, except that ids are in base64. */
export function decodeRequest(bytes: Uint8Array): unknown {
  const type = root.lookupType("Request");
  try {
    return type.toObject(type.decode(new CountingReader(bytes)), { longs: String, bytes: String });
  } catch (error) {
    if (error instanceof RaylineError) throw error;
    throw new RaylineError({
      code: "bad_request",
      message: `The body is not an OTLP trace request in protobuf: ${explain(error)}`,
      hint: "If it is JSON, send Content-Type: application/json",
    });
  }
}

/** What a collector's 200 says that it did not take, such as `2 spans: "too old"`. */
export function rejectionIn(reply: Uint8Array): string | undefined {
  const type = root.lookupType("Response");
  try {
    const { partialSuccess } = type.toObject(type.decode(reply), { longs: Number });
    const { rejectedSpans = 0, errorMessage = "" } = partialSuccess ?? {};
    if (rejectedSpans === 0) return undefined;
    return `${rejectedSpans} spans: ${JSON.stringify(errorMessage.slice(0, 300))}`;
  } catch {
    // Many collectors answer with `{}` or `OK`, which rejects nothing.
    return undefined;
  }
}

export function encode(
  name: "Request" | "Response" | "Refusal",
  fields: object,
): Uint8Array<ArrayBuffer> {
  const type = root.lookupType(name);
  return type.encode(type.fromObject(fields)).finish() as Uint8Array<ArrayBuffer>;
}
