import type * as z from "zod";
import { explain, RaylineError } from "../core/errors.ts";
import { MiB } from "../core/limits.ts";

const MAX_BODY_BYTES = 32 * MiB;

/** The body as JSON, whatever its Content-Type says. An empty one is `{}`. */
export async function readBody<Body>(request: Request, schema: z.ZodType<Body>): Promise<Body> {
  const text = await readText(request);
  const parsed = schema.safeParse(text.trim() === "" ? {} : parseJson(text));
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues as [z.core.$ZodIssue];
  throw new RaylineError({
    code: "bad_request",
    message: `${path.join(".") || "body"}: ${message}`,
  });
}

async function readText(request: Request): Promise<string> {
  const declaredBytes = request.headers.get("content-length");
  if (Number(declaredBytes) > MAX_BODY_BYTES) throw tooLarge();
  if (declaredBytes !== null) return await request.text();
  let bytes = 0;
  const counted = request.body?.pipeThrough(
    new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, out) {
        if ((bytes += chunk.length) > MAX_BODY_BYTES) throw tooLarge();
        out.enqueue(chunk);
      },
    }),
  );
  return await new Response(counted).text();
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RaylineError({
      code: "bad_request",
      message: `The body is not JSON: ${explain(error)}`,
    });
  }
}

function tooLarge(): RaylineError {
  return new RaylineError({
    code: "payload_too_large",
    message: `The body is larger than ${MAX_BODY_BYTES / MiB} MiB`,
    hint: "Keep large data in a file, and send its path or URL",
  });
}
