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
  const daemon = await project.serve([], {
    env: { RAY_WEBHOOK_IN: SECRET, RAY_ADMIN_KEY: KEY },
    headers: { authorization: `Bearer ${KEY}` },
  });
  const steps = stepsClient(daemon);
  await steps.define("empty", []);
  const newest = async () => (await steps.get("/deliveries?limit=1")).body.deliveries[0];
  return {
    daemon,
    async deliver(body) {
      const reply = await daemon.post("/hooks/in", body, { authorization: `Bearer ${SECRET}` });
      equal(reply.body.outcome, "stored", JSON.stringify(reply.body));
    },
    async settled() {
      while ((await newest()).status === "pending") await pause(100);
      equal((await newest()).status, "acted");
    },
  };
}
