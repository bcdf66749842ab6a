import { Buffer } from "node:buffer";
import { expect } from "expect";
import { essenceOf, sniff } from "../../core/asks/sniff.ts";

Deno.test("a type comes from the first 512 bytes", () => {
  const types = {
    "image/png": ["\x89PNG\r\n\x1A\n"],
    "image/jpeg": ["\xFF\xD8\xFF\xE0"],
    "image/gif": ["GIF89a"],
    "image/webp": ["RIFF\0\0\0\0WEBPVP8 "],
    "application/pdf": ["%PDF-1.7"],
    "application/zip": ["PK\x03\x04[Content_Types].xml"],
    "application/x-gzip": ["\x1F\x8B\x08"],
    "video/mp4": ["\0\0\0\x14ftypisom\0\0\0\0mp41"],
    "text/html": ["\n <!doctype html>", "<p>Hi", "<SCRIPT src", "<!-- note"],
    "text/xml": [" <?xml version"],
    "text/plain": [
      "",
      '{"a":1}',
      "<svg onload>",
      "<pre>",
      "caf\xC3\xA9\x1B[0m",
      `${"x".repeat(512)}\0`,
      "\xFF\xFEh\0",
    ],
    "application/octet-stream": ["a\0b", "RIFF\0"],
  };
  for (const [type, samples] of Object.entries(types)) {
    for (const sample of samples) {
      expect([sample, essenceOf(sniff(Buffer.from(sample, "latin1")))]).toEqual([sample, type]);
    }
  }
});
