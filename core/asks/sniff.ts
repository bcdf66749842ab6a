// A file's type by its first bytes, after the WHATWG MIME Sniffing standard.

import { Buffer } from "node:buffer";

export const SNIFFED_BYTES = 512;

const HTML_TAGS =
  "!DOCTYPE HTML|HTML|HEAD|SCRIPT|IFRAME|H1|DIV|FONT|TABLE|A|STYLE|TITLE|B|BODY|BR|P";

/** Matched in order against the bytes read as Latin-1, where `?` is any byte. */
const SIGNATURES: [opening: string, type: string][] = [
  ["%PDF-", "application/pdf"],
  ["%!PS-Adobe-", "application/postscript"],
  ["\xFE\xFF", "text/plain; charset=utf-16be"],
  ["\xFF\xFE", "text/plain; charset=utf-16le"],
  ["\xEF\xBB\xBF", "text/plain; charset=utf-8"],
  ["\0\0\x01\0", "image/x-icon"],
  ["\0\0\x02\0", "image/x-icon"],
  ["BM", "image/bmp"],
  ["GIF87a", "image/gif"],
  ["GIF89a", "image/gif"],
  ["RIFF????WEBPVP", "image/webp"],
  ["\x89PNG\r\n\x1A\n", "image/png"],
  ["\xFF\xD8\xFF", "image/jpeg"],
  ["FORM????AIFF", "audio/aiff"],
  ["ID3", "audio/mpeg"],
  ["OggS\0", "application/ogg"],
  ["MThd\0\0\0\x06", "audio/midi"],
  ["RIFF????AVI ", "video/avi"],
  ["RIFF????WAVE", "audio/wave"],
  ["\x1A\x45\xDF\xA3", "video/webm"],
  ["\0\x01\0\0", "font/ttf"],
  ["OTTO", "font/otf"],
  ["ttcf", "font/collection"],
  ["wOFF", "font/woff"],
  ["wOF2", "font/woff2"],
  ["\x1F\x8B\x08", "application/x-gzip"],
  ["PK\x03\x04", "application/zip"],
  ["Rar!\x1A\x07", "application/x-rar-compressed"],
];

/** A text type comes with its charset. */
export function sniff(head: Uint8Array): string {
  const text = Buffer.from(head.subarray(0, SNIFFED_BYTES)).toString("latin1");
  const markup = text.replace(/^[\t\n\f\r ]+/, "");
  if (new RegExp(`^<((${HTML_TAGS})[ >]|!--)`, "i").test(markup)) return "text/html; charset=utf-8";
  if (markup.startsWith("<?xml")) return "text/xml; charset=utf-8";
  const opensWith = ([opening]: [string, string]) =>
    text.length >= opening.length &&
    [...opening].every((char, index) => char === "?" || char === text[index]);
  const known = SIGNATURES.find(opensWith);
  if (known) return known[1];
  if (isMp4(text)) return "video/mp4";
  return [...text].some(isBinary) ? "application/octet-stream" : "text/plain; charset=utf-8";
}

/** A type without its parameters, as lists of allowed types name it. */
export function essenceOf(type: string): string {
  return type.replace(/;.*/s, "").trim().toLowerCase();
}

/** The first box lists brands, and one of them starts with "mp4". */
function isMp4(text: string): boolean {
  return text.startsWith("\0\0") && text.slice(4, 8) === "ftyp" &&
    /^(.{4})*?mp4/s.test(text.slice(8, text.charCodeAt(2) * 256 + text.charCodeAt(3)));
}

function isBinary(char: string): boolean {
  return char < " " && !"\t\n\f\r\x1B".includes(char);
}
