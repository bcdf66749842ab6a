import * as z from "zod";
import { MAX_DURATION_MS } from "../../../core/base/limits.ts";
import { Usage } from "../../../core/base/prices/usage.ts";
import {
  badField,
  Name,
  optional,
  OptionalName,
  parseOrRefuse,
} from "../../../core/base/validation.ts";
import {
  claimSteps,
  exchangeSteps,
  renewStep,
  type WorkerCall,
} from "../../../core/commands/exchange.ts";
import type { HandlerResult } from "../../../core/forms/step/form.ts";
import type { Report } from "../../../core/worker/work_source.ts";
import { PayloadObject } from "../../../protocol/fields.ts";
import type { Ack } from "../../../protocol/replies/leases.ts";
import { InProject, Payload, WaitMs } from "../../../protocol/requests/fields.ts";
import { refusalOfItem } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";

const MAX_MESSAGE_CHARS = 16_384;
const MAX_BATCH = 100;

const Completion = z.object({
  output: Payload,
  state: optional(PayloadObject),
  usage: optional(Usage),
});

const Failure = z.object({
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

/** Each is checked on its own, so that a bad one does not sink the others. */
const Result = z.object({
  lease_id: z.string(),
  complete: z.unknown().optional(),
  fail: z.unknown().optional(),
});

const Wanted = z.object({
  id: z.string(),
  version: optional(z.int()),
  code_version: optional(z.int()).meta({
    description: "The version that registration gave the worker's body. " +
      "Of other versions it is then offered only the steps that its code can serve",
  }),
});

const ClaimBody = z.object({
  ...InProject,
  worker_id: Name,
  max: z.int().min(0).max(MAX_BATCH),
  wait_ms: WaitMs,
  run_id: OptionalName,
  definitions: optional(z.array(Wanted).max(1000)),
  start: optional(z.boolean()),
  known_results: optional(
    z.array(z.object({ run_id: z.string(), revision: z.int().min(0) })).max(1000),
  )
    .meta({
      description: "The last revision that the worker has of each run's results. " +
        "Leases then carry new_results in place of prior",
    }),
  results: optional(z.array(Result).max(MAX_BATCH)),
});

export const stepRoutes = [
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
  route({
    method: "POST",
    path: "/v1/api/steps/claim",
    summary: "Lease pending steps, after handing in the results of earlier ones",
    scope: "worker",
    body: ClaimBody,
    reply: (replies) => replies.Claimed,
    async handle(call) {
      const { core, caller, body } = call;
      const claim = {
        project: caller.project(body.project),
        workerId: body.worker_id,
        runId: body.run_id,
        max: body.max,
        definitions: body.definitions?.map(({ id, version, code_version: codeVersion }) => (
          { id, version, codeVersion }
        )),
        start: body.start,
        knownRevisions: body.known_results &&
          new Map(body.known_results.map(({ run_id, revision }) => [run_id, revision])),
      };
      if (!body.results) {
        if (body.max === 0) throw badField(["max"], `must be from 1 to ${MAX_BATCH}`);
        return reply(await claimSteps(core, workerCall(call), claim, body.wait_ms));
      }
      const reports = body.results.map(parseReport);
      const { acks, leases } = await exchangeSteps(core, workerCall(call), reports, claim);
      const results = acks.map((ack) =>
        ack instanceof Error ? refusalOfItem(core, ack) : { status: 200, body: ack }
      );
      return reply(leases, `,"results":${JSON.stringify(results)}`);
    },
  }),
];

function parseReport({ lease_id: leaseId, complete, fail }: z.infer<typeof Result>) {
  try {
    return reportOf(
      leaseId,
      fail ? parseOrRefuse(Failure, fail) : parseOrRefuse(Completion, complete),
    );
  } catch (error) {
    return error as Error;
  }
}

/** The leases are JSON already. */
function reply(leases: string[], moreMembers = ""): Response {
  const headers = { "content-type": "application/json" };
  return new Response(`{"leases":[${leases.join(",")}]${moreMembers}}`, { headers });
}

function workerCall({ caller, request }: Call): WorkerCall {
  return { checkProject: (project) => void caller.project(project), signal: request.signal };
}

function reportOf(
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
