// What type a file is, and whether that can be the type that an ask wants.

import { getMimeType } from "hono/utils/mime";

const HEAD_BYTES = 512;
const UNKNOWN = "application/octet-stream";
const SVG = "image/svg+xml";

/** Formats whose files may open as text. Any other signature in a text, such as "BM", is chance. */
const WRITTEN_AS_TEXT = /^application\/(pdf|postscript|eps|rtf)$/;

/** Many formats are one of these inside, and the library names only the common ones. */
const CONTAINERS = ["application/zip", "application/gzip", "application/x-cfb"];

/** The formats that the library finds inside a zip, each of which is still a zip. */
const ZIPPED = /\+zip$|officedocument|opendocument|macroenabled|vnd\.apple|(java|package)-archive$/;

/** Other names that people write, and the library's name for each. */
const ALIASES: Record<string, string> = {
  "application/msword": "application/x-cfb",
  "application/vnd.ms-excel": "application/x-cfb",
  "application/vnd.ms-powerpoint": "application/x-cfb",
  "application/ogg": "audio/ogg",
  "application/vnd.rar": "application/x-rar-compressed",
  "application/x-gzip": "application/gzip",
  "application/x-zip-compressed": "application/zip",
  "audio/mp3": "audio/mpeg",
  "audio/wave": "audio/wav",
  "audio/x-m4a": "audio/mp4",
  "audio/x-wav": "audio/wav",
  "image/apng": "image/png",
  "image/jpg": "image/jpeg",
  "text/rtf": "application/rtf",
  "video/avi": "video/vnd.avi",
  "video/ogg": "audio/ogg",
};

/** By the file's bytes. Those cannot tell one kind of text from another, so there `name` does. */
export async function typeOfFile(path: string, name: string): Promise<string> {
  const { fileTypeFromStream } = await import("file-type");
  using file = await Deno.open(path);
  const head = new Uint8Array(HEAD_BYTES);
  const isText = looksLikeText(head.subarray(0, await file.read(head) ?? 0));
  await file.seek(0, Deno.SeekMode.Start);
  const signed = essenceOf((await fileTypeFromStream(file.readable))?.mime ?? UNKNOWN);
  if (!isText || WRITTEN_AS_TEXT.test(signed)) return signed;
  const named = essenceOf(getMimeType(name.toLowerCase()) ?? "");
  return isTextType(named) ? named : "text/plain";
}

/** Whether a file of `type` may be one of `wanted`. A type is ruled out only if the bytes disprove it. */
export async function mayBeOneOf(type: string, wanted: string[]): Promise<boolean> {
  const { supportedMimeTypes } = await import("file-type");
  return wanted.map(essenceOf).some((written) => {
    if (written === "*/*" || written === UNKNOWN) return true;
    if (written.endsWith("/*")) {
      return type.startsWith(written.slice(0, -1)) || (written === "text/*" && isTextType(type));
    }
    const name = ALIASES[written] ?? written;
    if (name === (ALIASES[type] ?? type)) return true;
    if (name === "application/zip") return ZIPPED.test(type);
    if (isTextType(name) || /[/+](json|xml)$/.test(name)) return isTextType(type);
    if (supportedMimeTypes.has(name)) return false;
    // The library knows no signature for it, so only another format's signature rules it out.
    if (isTextType(type)) return !/^(image|audio|video|font)\//.test(name);
    return type === UNKNOWN || CONTAINERS.includes(type);
  });
}

function isTextType(type: string): boolean {
  return type.startsWith("text/") || type === SVG;
}

/** UTF-16, as Excel and PowerShell save it, is full of zero bytes but opens with its mark. */
function looksLikeText(head: Uint8Array): boolean {
  const text = String.fromCharCode(...head);
  return /^(\xFF\xFE|\xFE\xFF)/.test(text) ||
    [...text].every((char) => char >= " " || "\t\n\v\f\r\x1B".includes(char));
}

/** A type without its parameters. */
function essenceOf(type: string): string {
  return type.replace(/;.*/s, "").trim().toLowerCase();
}
