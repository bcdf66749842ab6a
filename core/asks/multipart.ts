import { Buffer } from "node:buffer";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Busboy } from "@fastify/busboy";
import { explain, RaylineError } from "../errors.ts";
import { MAX_PAYLOAD_BYTES, MiB } from "../limits.ts";
import { broken, UploadCheck, type UploadRules } from "./constraints.ts";
import type { AskFile } from "./folder.ts";
import { essenceOf, sniff, SNIFFED_BYTES } from "./sniff.ts";

/** However small they are, each costs time. */
const MAX_PARTS = 10_000;

export interface MultipartForm {
  contentType: string;
  body: AsyncIterable<Uint8Array>;
}

export interface Submission {
  response: string;
  files: AskFile[];
}

/** Streams a form's files into `stagingDir`, and throws the first constraint that they break. */
export async function receive(
  form: MultipartForm,
  rules: UploadRules,
  stagingDir: string,
): Promise<Submission> {
  const check = new UploadCheck(rules);
  const submission: Submission = { response: "", files: [] };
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
      () => stop(broken("max_count", `The form has more than ${MAX_PARTS} parts`)),
    );
    parser.on("field", (name, value, _nameIsCut, isCut) => {
      if (name !== "response") return;
      if (isCut) {
        stop(
          broken("max_total_size", `The response is longer than ${MAX_PAYLOAD_BYTES / MiB} MiB`),
        );
      }
      submission.response = value;
    });
    const parts = new Set<Readable>();
    parser.on("close", () => parser.errored && parts.forEach((part) => part.destroy()));
    parser.on("file", (field, part, fileName: string | undefined) => {
      parts.add(part.on("error", () => {}));
      saved = saved.then(async () => {
        const file = await save(
          part,
          () => check.begin(field, fileName ?? ""),
          fileName === "",
          check,
          stagingDir,
        );
        if (file && check.mayPass) submission.files.push(file);
        parts.delete(part);
      }).catch((error: unknown) => void (isDiskError(error) && stop(error)));
    });
    await pipeline(capped(form.body, rules.maxTotalBytes), parser);
  } catch (error) {
    trouble ??= error instanceof RaylineError
      ? error
      : broken("multipart", `The form does not parse: ${explain(error)}`);
  }
  await saved;
  if (trouble) throw trouble;
  check.finish();
  return submission;
}

export function tooLargeInAll(maxTotalBytes: number): RaylineError {
  return broken("max_total_size", `The upload is larger than ${maxTotalBytes} bytes in all`);
}

async function* capped(
  body: AsyncIterable<Uint8Array>,
  maxTotalBytes: number,
): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > maxTotalBytes) throw tooLargeInAll(maxTotalBytes);
    yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  }
}

async function save(
  part: Readable,
  begin: () => string,
  isNameless: boolean,
  check: UploadCheck,
  dir: string,
): Promise<AskFile | undefined> {
  const chunks: AsyncIterator<Buffer> = part[Symbol.asyncIterator]();
  let next = await chunks.next();
  // This is how a browser sends a file field that was left empty.
  if (next.done && isNameless) return undefined;
  const name = begin();
  using file = check.mayPass
    ? await Deno.open(join(dir, name), { createNew: true, write: true, mode: 0o600 })
    : undefined;
  let head = Buffer.alloc(0);
  let size = 0;
  for (; !next.done; next = await chunks.next()) {
    if (size < SNIFFED_BYTES) head = Buffer.concat([head, next.value.subarray(0, SNIFFED_BYTES)]);
    check.grew(name, size += next.value.length);
    for (let rest = next.value; file && check.mayPass && rest.length > 0;) {
      rest = rest.subarray(await file.write(rest));
    }
  }
  const received = { name, size, contentType: essenceOf(sniff(head)) };
  check.end(received);
  if (check.mayPass) await file?.sync();
  return received;
}

/** A part that breaks off is the parser's to report. */
function isDiskError(error: unknown): boolean {
  return error instanceof Error && /os error/.test(error.message);
}
