// Files 200 sample documents in one run, with a worker in this process:
//
//   ray serve --root examples/classify-documents
//   deno run -A examples/classify-documents/main.ts
//
// It asks you about three of them, in the web UI's inbox. Cancel the run there to see it undone.
// RAY_ENDPOINT and RAY_API_KEY name another daemon and its key.

import { Rayline, Worker } from "../../sdk/mod.ts";
import { classifyDocuments } from "./classify_documents.ts";
import { writeSamples } from "./samples.ts";

const endpoint = Deno.env.get("RAY_ENDPOINT") ?? "http://localhost:8080";
const ray = new Rayline({ endpoint, apiKey: Deno.env.get("RAY_API_KEY") });
const worker = new Worker(ray).register(classifyDocuments);
await worker.start();

try {
  const input = writeSamples(await Deno.makeTempDir());
  const { runId } = await ray.runs.start({ definitionId: classifyDocuments.id, input });
  console.log(`Filing into ${input.archive}. Answer at ${endpoint}/#/runs/${runId}`);
  console.log((await ray.runs.wait(runId)).output);
} finally {
  await worker.stop();
}
