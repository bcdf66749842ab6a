// Text that the build puts in the program, and that few commands need. Deno keeps the program's
// source in memory and reads it at every start, so the text is compressed until then.

import { Buffer } from "node:buffer";
import process from "node:process";

export function packJson(value: unknown): string {
  const { brotliCompressSync, constants } = process.getBuiltinModule("node:zlib");
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9 };
  return brotliCompressSync(JSON.stringify(value), { params }).toString("base64");
}

export function unpackJson<Value>(packed: string): Value {
  const { brotliDecompressSync } = process.getBuiltinModule("node:zlib");
  return JSON.parse(brotliDecompressSync(Buffer.from(packed, "base64")).toString());
}
