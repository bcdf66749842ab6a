// deno test -A examples/classify-documents

import { deepEqual, equal, rejects } from "node:assert/strict";
import { globSync, rmSync } from "node:fs";
import { runLocal } from "../../sdk/mod.ts";
import { classifyDocuments } from "./classify_documents.ts";
import { writeSamples } from "./samples.ts";

function temporaryFolder() {
  const path = Deno.makeTempDirSync();
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true }) };
}

Deno.test("200 documents are filed, and a person decides the three that are unclear", async () => {
  using folder = temporaryFolder();
  const input = writeSamples(folder.path);
  const { output, steps } = await runLocal(classifyDocuments, {
    input,
    answers: { review: "letter", "documents[77]/review": "invoice" },
    calls: { summary: (counts) => counts },
  });

  equal(output, "invoices: 67, contracts: 66, letters: 67");
  equal(steps.filter(({ kind }) => kind === "ask").length, 3);
  equal(globSync("*/*", { cwd: input.archive }).length, 200);
  deepEqual(globSync("*/077.txt", { cwd: input.archive }), ["invoice/077.txt"]);
});

Deno.test("if the summary of the documents fails, all that were filed are taken out", async () => {
  using folder = temporaryFolder();
  const input = writeSamples(folder.path);
  const filed = () => globSync("*/*", { cwd: input.archive }).length;
  const run = runLocal(classifyDocuments, {
    input,
    answers: { review: "letter" },
    calls: { summary: () => Promise.reject(new Error(`failed with ${filed()} filed`)) },
  });

  await rejects(run, /failed with 200 filed/);
  equal(filed(), 0);
});

Deno.test("a cancel while a person is asked takes out the documents that were filed", async () => {
  using folder = temporaryFolder();
  const input = writeSamples(folder.path);
  const options = { input, answers: { review: "letter" }, cancelAt: "documents[77]/review" };

  await rejects(runLocal(classifyDocuments, options), { name: "CancelledError" });
  equal(globSync("*", { cwd: input.archive }).length, 3);
  equal(globSync("*/*", { cwd: input.archive }).length, 0);
});
