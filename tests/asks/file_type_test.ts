import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { TextReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { expect } from "expect";
import { mayBeOneOf, typeOfFile } from "../../core/engine/asks/file_type.ts";
import { createFolder } from "../support/folder.ts";
import { PNG } from "../support/forms.ts";

const WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const bytes = (text) => Buffer.from(text, "latin1");

async function zipOf(entries) {
  const zip = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  for (const [name, text] of Object.entries(entries)) await zip.add(name, new TextReader(text));
  return await zip.close();
}

Deno.test("a file is taken as any type that its bytes do not contradict", async () => {
  const docx = await zipOf({
    "[Content_Types].xml":
      `<Types><Override PartName="/word/document.xml" ContentType="${WORD}.main+xml"/></Types>`,
    "word/document.xml": "<document/>",
  });
  const TEXTS = ["text/plain", "text/csv", "text/markdown", "application/json", "text/*"];
  const BINARIES = ["image/*", "image/bmp", "application/pdf", WORD, "application/msword"];
  // The name, the content, the type that is recorded, the types that take it and those that do not.
  const files = [
    ["rows.csv", "a,b\r\n1,2\r\n", "text/csv", TEXTS, BINARIES],
    ["excel.csv", bytes("\xFF\xFEa\0,\0b\0"), "text/csv", TEXTS, BINARIES],
    ["latin.csv", bytes("caf\xE9;1"), "text/csv", TEXTS, BINARIES],
    ["data.json", '\uFEFF{"a":1}', "text/plain", [...TEXTS, "application/yaml"], BINARIES],
    ["cars.txt", "BMI of the drivers, by month", "text/plain", TEXTS, BINARIES],
    ["notes", "<!-- draft -->\n# Notes", "text/plain", TEXTS, BINARIES],
    ["fake.png", "not a picture", "text/plain", TEXTS, ["image/png", "image/*"]],
    ["empty", "", "text/plain", TEXTS, BINARIES],
    ["logo.svg", "<svg/>", "image/svg+xml", ["image/*", "image/svg+xml"], ["image/png"]],
    ["photo.txt", PNG, "image/png", ["image/*", "image/png", "*/*"], [...TEXTS, "image/jpeg"]],
    ["scan", bytes("\xFF\xD8\xFF\xE0\0\x10JFIF\0"), "image/jpeg", ["image/jpg"], ["video/*"]],
    ["plain.pdf", "%PDF-1.4\n1 0 obj", "application/pdf", ["application/pdf"], TEXTS],
    ["letter.docx", docx, WORD, [WORD, "application/zip"], [...TEXTS, "application/pdf"]],
    ["a.zip", await zipOf({ a: "b" }), "application/zip", ["application/x-own"], [WORD]],
    ["log.gz", gzipSync("x"), "application/gzip", ["application/x-gzip"], ["application/zip"]],
    ["old.doc", bytes("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0"), "application/x-cfb", [
      "application/msword",
    ], TEXTS],
    ["blob", bytes("a\0b"), "application/octet-stream", ["application/x-own"], TEXTS],
  ];
  using folder = createFolder(Object.fromEntries(files));
  for (const [name, , type, taking, refusing] of files) {
    const found = await typeOfFile(folder.path(name), name);
    const takenBy = [];
    for (const wanted of [...taking, ...refusing]) {
      if (await mayBeOneOf(found, [wanted])) takenBy.push(wanted);
    }
    expect([name, found, takenBy]).toEqual([name, type, taking]);
  }
});
