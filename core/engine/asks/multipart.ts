import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Busboy } from "@fastify/busboy";
import { explain, RaylineError } from "../../base/errors.ts";
import { MAX_PAYLOAD_BYTES, MiB } from "../../base/limits.ts";
import { breach, tooLargeInAll, UploadCheck, type UploadRules } from "./constraints.ts";
import { type AskFile, describeFile } from "./folder.ts";

/** Each part takes time to parse, however small it is. */
const MAX_PARTS = 10_000;
/** Room for the answer's text, and for each part's boundary and headers. */
const MAX_BYTES_BESIDE_FILES = MAX_PAYLOAD_BYTES + MAX_PARTS * 1024;

export interface MultipartForm {
  contentType: string;
  declaredBytes: number;
  body: AsyncIterable<Uint8Array>;
}

export interface Submission {
  /** The form's text fields. */
  fields: { response?: string; choice?: string };
  files: AskFile[];
}

/** Streams a form's files into `stagingDir`, and throws the first constraint that they break. */
export async function receive(
  form: MultipartForm,
  rules: UploadRules,
  stagingDir: string,
): Promise<Submission> {
  const check = new UploadCheck(rules);
  const submission: Submission = { fields: {}, files: [] };
  let saved = Promise.resolve();
  let trouble: unknown;
  try {
    const parser = new Busboy({
      headers: { "content-type": form.contentType },
      // A name with a path in it is refused, never quietly shortened.
      preservePath: true,
      limits: { fieldSize: MAX_PAYLOAD_BYTES, parts: MAX_PARTS },
      isPartAFile: (field, _type, fileName) =>
        rules.slots.some(({ name }) => name === field) ||
        (fileName !== undefined && field !== "response"),
    });
    const stop = (error: unknown) => parser.destroy((trouble ??= error) as Error);
    parser.on(
      "partsLimit",
      () => stop(breach("max_count", `The form has more than ${MAX_PARTS} parts`)),
    );
    parser.on("field", (name, value, _nameIsCut, isCut) => {
      if (name !== "response" && name !== "choice") return;
      if (isCut) {
        stop(
          breach("max_total_size", `The response is longer than ${MAX_PAYLOAD_BYTES / MiB} MiB`),
        );
      }
      submission.fields[name] = value;
    });
    const parts = new Set<Readable>();
    parser.on("close", () => parser.errored && parts.forEach((part) => part.destroy()));
    parser.on("file", (field, part, fileName: string | undefined) => {
      parts.add(part.on("error", () => {}));
      saved = saved.then(async () => {
        const file = await save(part, field, fileName, check, stagingDir);
        if (file) submission.files.push(file);
        parts.delete(part);
      }).catch((error: unknown) => void (isOurs(error) && stop(error)));
    });
    await pipeline(capped(form, rules.maxTotalBytes), parser);
  } catch (error) {
    trouble ??= error instanceof RaylineError
      ? error
      : breach("multipart", `The form does not parse: ${explain(error)}`);
  }
  await saved;
  if (trouble) throw trouble;
  check.finish();
  return submission;
}

async function* capped(
  { body, declaredBytes }: MultipartForm,
  maxTotalBytes: number,
): AsyncGenerator<Buffer> {
  const maxBytes = maxTotalBytes + MAX_BYTES_BESIDE_FILES;
  let bytes = 0;
  if (declaredBytes > maxBytes) throw tooLargeInAll(maxTotalBytes);
  for await (const chunk of body) {
    if ((bytes += chunk.length) > maxBytes) throw tooLargeInAll(maxTotalBytes);
    yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  }
}

/** Gives the file, unless the upload has already failed or the part is no file after all. */
async function save(
  part: Readable,
  field: string,
  fileName: string | undefined,
  check: UploadCheck,
  dir: string,
): Promise<AskFile | undefined> {
  const chunks: AsyncIterator<Buffer> = part[Symbol.asyncIterator]();
  let next = await chunks.next();
  // This is how a browser sends a file field that was left empty.
  if (next.done && fileName === "") return undefined;
  const name = check.begin(field, fileName ?? "");
  const path = join(dir, name);
  using file = check.mayPass
    ? await Deno.open(path, { createNew: true, write: true, mode: 0o600 })
    : undefined;
  for (let size = 0; !next.done; next = await chunks.next()) {
    check.grew(name, next.value.length, size += next.value.length);
    for (let rest = next.value; file && check.mayPass && rest.length > 0;) {
      rest = rest.subarray(await file.write(rest));
    }
  }
  if (!file || !check.mayPass) return undefined;
  await file.sync();
  const received = await describeFile(name, path, fileName ?? name);
  await check.end(received);
  return received;
}

/** The parser itself reports a truncated part. */
function isOurs(error: unknown): boolean {
  return error instanceof RaylineError ||
    (error instanceof Error && /os error/.test(error.message));
}
