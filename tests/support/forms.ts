import { Buffer } from "node:buffer";
import { readdirSync } from "node:fs";

/** One black pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",
  "base64",
);

export const FORM_HEADERS = { "content-type": "multipart/form-data; boundary=edge" };

/** A form of `[field, file name, content]` parts, with names that FormData would rewrite. */
export function formBytes(parts, response = "") {
  const part = (
    disposition,
    content,
  ) => [`--edge\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n`, content, "\r\n"];
  return Buffer.concat([
    ...part('name="response"', response),
    ...parts.flatMap(([field, name, content = "text"]) =>
      part(`name="${field}"; filename="${name}"`, content)
    ),
    "--edge--\r\n",
  ].map((piece) => Buffer.from(piece)));
}

/** Sends all of the form but its end. `finish` sends that, and `drop` hangs up. */
export function startUpload(api, path, parts) {
  const bytes = formBytes(parts);
  let body;
  const reply = api.post(
    path,
    new ReadableStream({ start: (out) => (body = out).enqueue(bytes.subarray(0, -12)) }),
    FORM_HEADERS,
  )
    .catch((error) => ({ error }));
  return {
    finish: () => (body.enqueue(bytes.subarray(-12)), body.close(), reply),
    drop: () => (body.error(new Error("dropped")), reply),
  };
}

/** Everything under the folder, with a staging folder's random name taken off. */
export function treeOf(dir) {
  return readdirSync(dir, { recursive: true }).map((name) => name.replace(/(?<=\.staging)-\w+/, ""))
    .sort();
}
