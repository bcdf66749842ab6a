// Takes one ticket through support_ticket, with a worker in this process. With `ray serve` running:
//
//   deno run --allow-net --allow-env examples/support-ticket/main.ts [--approve]
//
// It waits for you to approve the reply, unless given --approve. RAY_ENDPOINT and RAY_API_KEY name
// another daemon and its key.

import { ApiError, ConnectionError, Rayline, RunFailedError, Worker } from "../../sdk/mod.ts";
import { supportTicket } from "./support_ticket.ts";

const endpoint = Deno.env.get("RAY_ENDPOINT") ?? "http://localhost:8080";
const apiKey = Deno.env.get("RAY_API_KEY");
const ray = new Rayline({ endpoint, apiKey });
const worker = new Worker(ray).register(supportTicket);

try {
  // A worker would wait for a daemon to appear. This call fails at once without one.
  await ray.definitions.create(supportTicket);
  await worker.start();
  await handleTicket(`Q-${Date.now()}`);
} catch (error) {
  const isExpected = error instanceof ConnectionError || error instanceof ApiError ||
    error instanceof RunFailedError;
  console.error(isExpected ? error.message : error);
  Deno.exitCode = 1;
} finally {
  await worker.stop();
}

async function handleTicket(ticket: string): Promise<void> {
  const input = { ticket, text: "I was charged twice this month." };
  const { runId } = await ray.runs.start({ definitionId: supportTicket.id, input });
  for await (const { seq, kind, payload } of ray.runs.watch(runId)) {
    console.log(`${seq} ${kind} ${payload.step_key ?? ""}`);
    if (kind === "run_waiting") await seekApproval(ticket);
  }
  console.log(JSON.stringify((await ray.runs.wait(runId)).output));
}

async function seekApproval(ticket: string): Promise<void> {
  const approval = { event: "approved", key: ticket, payload: { by: "you" } };
  if (Deno.args.includes("--approve")) return void await ray.events.publish(approval);
  const key = apiKey ? ` -H "authorization: Bearer $RAY_API_KEY"` : "";
  const curl = `curl ${endpoint}/v1/api/events -H 'content-type: application/json'${key}`;
  console.log(
    `\nApprove the reply from another terminal:\n  ${curl} -d '${JSON.stringify(approval)}'\n`,
  );
}
