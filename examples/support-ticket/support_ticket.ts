import { typed, workflow } from "../../sdk/mod.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

const REPLIES = {
  billing: "We are checking your last invoice and will correct any mistake today.",
  general: "We have your message and will answer within one working day.",
};

export const supportTicket = workflow<{ ticket: string; text?: string }>({
  id: "support_ticket",
  inputSchema: {
    type: "object",
    required: ["ticket"],
    properties: { ticket: { type: "string" }, text: { type: "string" } },
  },
  limits: { maxCostUsd: 1 },
})
  .step(
    "classify",
    (_ctx, { text = "" }): keyof typeof REPLIES =>
      /invoice|charge|refund/i.test(text) ? "billing" : "general",
    { retry: { maxAttempts: 3 } },
  )
  // A real one would call a model here, and report its tokens with ctx.setUsage.
  .agent("draft", (_ctx, _input, prior) => REPLIES[prior.classify.output])
  // Only the daemon holds the run while it waits: the worker may stop, and the daemon restart.
  .waitFor("approval", {
    event: "approved",
    key: "${input.ticket}",
    timeoutMs: 3 * DAY_MS,
    payload: typed<{ by?: string } | undefined>(),
  })
  // If a worker dies here the run fails, rather than risk writing to the customer twice.
  .step("send", (_ctx, { ticket }, { draft, approval }) => {
    console.log(`Sending the reply to ${ticket}: ${draft.output}`);
    return { reply: draft.output, approvedBy: approval.output?.by };
  }, { effect: "at_most_once" })
  .output("${steps.send.output}");
