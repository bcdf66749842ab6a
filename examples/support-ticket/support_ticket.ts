import { workflow } from "../../sdk/mod.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

const REPLIES = {
  billing: "We are checking your last invoice and will correct any mistake today.",
  general: "We have your message and will answer within one working day.",
};

export const supportTicket = workflow({
  id: "support_ticket",
  inputSchema: {
    type: "object",
    required: ["ticket"],
    properties: { ticket: { type: "string" }, text: { type: "string" } },
  },
  limits: { maxCostUsd: 1 },
}, async (ctx, { ticket, text = "" }: { ticket: string; text?: string }) => {
  // A real one would call a model here, and report its tokens with setUsage.
  const reply = await ctx.step(
    "draft",
    () => /invoice|charge|refund/i.test(text) ? REPLIES.billing : REPLIES.general,
    { retry: { maxAttempts: 3 } },
  );
  // Only the daemon holds the run while it waits: the worker may stop, and the daemon restart.
  const approval = await ctx.waitFor<{ by?: string } | undefined>("approval", {
    event: "approved",
    key: ticket,
    timeoutMs: 3 * DAY_MS,
  });
  // If a worker dies here the run fails, rather than risk writing to the customer twice.
  await ctx.step("send", () => console.log(`Sending the reply to ${ticket}: ${reply}`), {
    effect: "at_most_once",
  });
  return { reply, approvedBy: approval?.by };
});
