import * as z from "zod";
import { MAX_DURATION_MS } from "../../../core/base/limits.ts";
import { Usage } from "../../../core/base/prices/usage.ts";
import { optional } from "../../../core/base/validation.ts";
import { exchangeSteps, renewStep, type WorkerCall } from "../../../core/commands/exchange.ts";
import type { HandlerResult } from "../../../core/forms/step/form.ts";
import type { Report } from "../../../core/worker/work_source.ts";
import { PayloadObject } from "../../../protocol/fields.ts";
import type { Ack } from "../../../protocol/replies/leases.ts";
import { Payload } from "../../../protocol/requests/fields.ts";
import { type Call, route } from "../../http/route.ts";

const MAX_MESSAGE_CHARS = 16_384;

export const Completion = z.object({
  output: Payload,
  state: optional(PayloadObject),
  usage: optional(Usage),
});

export const Failure = z.object({
  error: z.object({
    class: z.enum(["retryable", "fatal", "invalid_input", "cancelled", "unservable"]),
    // It is copied into the journal, the results and the run's error.
    message: z.string().refine((text) => text.trim() !== "", "must not be blank")
      .transform((text) => text.slice(0, MAX_MESSAGE_CHARS)),
    details: Payload,
    retry_after_ms: optional(z.number().min(0).max(MAX_DURATION_MS).transform(Math.ceil)),
  }),
  usage: optional(Usage),
});

export const leaseRoutes = [
  ...(["started", "heartbeat"] as const).map((name) =>
    route({
      method: "POST",
      path: `/v1/api/steps/:lease/${name}` as const,
      summary: name === "started"
        ? "Say that a leased step's body is about to run"
        : "Keep a lease",
      scope: "worker",
      reply: (replies) => replies.Renewal,
      handle: (call) =>
        renewStep(call.core, workerCall(call), call.params.lease, name === "started"),
    })
  ),
  route({
    method: "POST",
    path: "/v1/api/steps/:lease/complete",
    summary: "End a leased step with its output",
    scope: "worker",
    body: Completion,
    reply: (replies) => replies.Ack,
    handle: (call) => handIn(call, reportOf(call.params.lease, call.body)),
  }),
  route({
    method: "POST",
    path: "/v1/api/steps/:lease/fail",
    summary: "End a leased step with an error",
    scope: "worker",
    body: Failure,
    reply: (replies) => replies.Ack,
    handle: (call) => handIn(call, reportOf(call.params.lease, call.body)),
  }),
];

export function workerCall({ caller, request }: Call): WorkerCall {
  return { checkProject: (project) => void caller.project(project), signal: request.signal };
}

export function reportOf(
  leaseId: string,
  { usage, ...result }: z.infer<typeof Completion> | z.infer<typeof Failure>,
): Report<HandlerResult> {
  return { leaseId, result, usage };
}

async function handIn(call: Call, report: Report<HandlerResult>): Promise<Ack> {
  const { acks: [ack] } = await exchangeSteps(call.core, workerCall(call), [report]);
  if (ack instanceof Error) throw ack;
  return ack!;
}
