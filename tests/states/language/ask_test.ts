import { expect } from "expect";
import { expectRejected, move } from "./reader.ts";

const tag = (attributes: string) => `<ask next="BAKE" ${attributes}>Ready?</ask>`;
const ask = async (attributes: string) => (await move(tag(attributes))).ask;

Deno.test("an ask names where to go on, and perhaps a deadline", async () => {
  expect(await ask('upload_bucket="False"')).toEqual({ question: "Ready?", next: "BAKE.md" });
  expect(await ask('timeout="1m30s" timeout_next="KNEAD"'))
    .toMatchObject({ timeout: { text: "1m30s", durationMs: 90_000 }, timeoutNext: "KNEAD.sh" });
  await expectRejected("bad_output", { "<ask>Ready?</ask>": "no next" });
});

Deno.test("an ask takes files in slots or a bucket, and shows others", async () => {
  expect((await ask('upload_slots=" photo : Image/PNG | image/gif , notes"')).files).toEqual({
    mode: "slot",
    slots: [{ name: "photo", mime: ["image/png", "image/gif"] }, { name: "notes", mime: [] }],
    display: [],
  });
  const limits = 'upload_max_count="2" upload_max_size="30" upload_max_total_size="40"';
  expect((await ask(`upload_bucket="TRUE" ${limits} upload_mime="A/b, c/d"`)).files).toMatchObject({
    mode: "bucket",
    bucket: { maxCount: 2, maxFileBytes: 30, maxTotalBytes: 40, mime: ["a/b", "c/d"] },
  });
  expect((await ask('display_files="out/a..b.txt, .log: The log"')).files).toEqual({
    mode: "display_only",
    slots: [],
    display: [{ path: "out/a..b.txt", label: "a..b.txt" }, { path: ".log", label: "The log" }],
  });
});

Deno.test("an invalid attribute is bad output that names it", async () => {
  const invalid = {
    timeout: ["", "soon", "0s"],
    timeout_next: ["GONE"],
    upload_bucket: ["yes"],
    upload_slots: [
      "",
      "a,",
      "a,a",
      "a:",
      "a:x/y|",
      ":x/y",
      ".a",
      "a/b",
      "a\\b",
      "a\tb",
      "n".repeat(256),
    ],
    display_files: [
      "/abs",
      "a/../b",
      "a\nb:c",
      ":a",
      "a:",
      "a:b/c",
      ".hidden",
      "a/x,b/x",
      "a,".repeat(1001) + "a",
    ],
    upload_max_count: ["1"],
    upload_mime: ["a/b"],
  };
  for (const [name, values] of Object.entries(invalid)) {
    for (const value of values) {
      await expectRejected("bad_output", { [tag(`${name}="${value}"`)]: name });
    }
  }
  for (const size of ["0", "-1", "1.5", "1e3", "9".repeat(20)]) {
    const text = tag(`upload_bucket="true" upload_max_size="${size}"`);
    await expectRejected("bad_output", { [text]: "upload_max_size" });
  }
  await expectRejected("bad_output", { [tag('upload_bucket="true" upload_slots="a"')]: "both" });
});
