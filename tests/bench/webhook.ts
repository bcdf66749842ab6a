import { equal } from "node:assert/strict";
import { SECRET } from "../support/senders.ts";
import { stepsClient } from "../support/steps.ts";
import { pause } from "./measure.ts";

const KEY = "key-of-the-benchmark-0123456789";

/** A daemon in which each delivery starts a run of no steps. */
export async function serveWebhook(project) {
  project.write({
    ".raymond/config.toml": `[raymond]
sandbox = false
[[webhook]]
name = "in"
verify = "token"
workflow = "empty"
input = "\${body.key}"`,
  });
  const headers = { authorization: `Bearer ${KEY}` };
  const env = { RAY_WEBHOOK_IN: SECRET, RAY_ADMIN_KEY: KEY };
  const daemon = await project.serve([], { env, headers });
  await stepsClient(daemon).define("empty", []);
  return { ...daemon, headers };
}

export async function deliver(daemon, body) {
  const reply = await daemon.post("/hooks/in", body, { authorization: `Bearer ${SECRET}` });
  equal(reply.body.outcome, "stored", JSON.stringify(reply.body));
}

export async function deliveriesSettled(daemon) {
  const newest = async () => (await daemon.get("/v1/api/deliveries?limit=1")).body.deliveries[0];
  while ((await newest()).status === "pending") await pause(100);
  equal((await newest()).status, "acted");
}
