const CHUNK_BYTES = 256 * 1024;

interface Download {
  name: string;
  contentType: string;
  isInline?: boolean;
}

/** Serves users' bytes, or one range of them, so that a browser runs none of it. Closes `file`. */
export async function fileResponse(
  request: Request,
  file: Deno.FsFile,
  download: Download,
): Promise<Response> {
  const { size } = await file.stat();
  const headers = new Headers({
    "content-type": download.contentType,
    "content-disposition": dispositionOf(download),
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
    "cache-control": "private, no-transform",
    "accept-ranges": "bytes",
  });
  const range = rangeOf(request.headers.get("range"), size);
  const [start, end] = range ?? [0, size];
  if (range && start >= end) {
    file.close();
    return Response.json({ error: `The file has ${size} bytes` }, {
      status: 416,
      headers: { "content-range": `bytes */${size}` },
    });
  }
  if (range) headers.set("content-range", `bytes ${start}-${end - 1}/${size}`);
  headers.set("content-length", String(end - start));
  const init = { status: range ? 206 : 200, headers };
  // A body that nobody reads would keep the file open for good.
  if (request.method === "HEAD") return file.close(), new Response(null, init);
  await file.seek(start, Deno.SeekMode.Start);
  return new Response(bytesOf(file, end - start), init);
}

/** Start and exclusive end. Unset, for the whole file, unless the header is one plain range. */
function rangeOf(header: string | null, size: number): [number, number] | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? "") ?? [];
  if (first) return [Number(first), last ? Math.min(Number(last) + 1, size) : size];
  return last ? [Math.max(size - Number(last), 0), size] : undefined;
}

function bytesOf(file: Deno.FsFile, count: number): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(out) {
      const chunk = new Uint8Array(Math.min(count, CHUNK_BYTES));
      const length = count > 0 ? await file.read(chunk) : null;
      if (length === null) return file.close(), out.close();
      count -= length;
      out.enqueue(chunk.subarray(0, length));
    },
    cancel: () => file.close(),
  });
}

function dispositionOf({ name, isInline }: Download): string {
  const ascii = name.replace(/[^ -~]|["\\%]/gu, "_");
  const encoded = encodeURIComponent(name.toWellFormed()).replace(
    /['()*]/g,
    (char) => `%${char.charCodeAt(0).toString(16)}`,
  );
  return `${isInline ? "inline" : "attachment"}; filename="${ascii}"${
    ascii === name ? "" : `; filename*=UTF-8''${encoded}`
  }`;
}
