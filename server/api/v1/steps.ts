import type * as z from "zod";
import { badField, parseOrRefuse } from "../../../core/base/validation.ts";
import {
  claimSteps,
  exchangeSteps,
  readHistory,
  renewStep,
  type WorkerCall,
  type WorkerReport,
} from "../../../core/commands/exchange.ts";
import type { Ack } from "../../../protocol/replies/leases.ts";
import {
  ClaimBody,
  Completion,
  Failure,
  FunctionResult,
  HistoryQuery,
  MAX_BATCH,
  type SentResult,
} from "../../../protocol/requests/leases.ts";
import { refusalOfItem } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";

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
    path: "/v1/api/steps/:lease/progress",
    summary: "Hand in the calls that a leased function has made",
    scope: "worker",
    body: FunctionResult,
    reply: (replies) => replies.Ack,
    handle: (call) => handIn(call, { leaseId: call.params.lease, result: call.body }),
  }),
  route({
    method: "GET",
    path: "/v1/api/steps/:lease/history",
    summary: "Read on in a leased function's history, or wait for more of it",
    scope: "worker",
    query: HistoryQuery,
    reply: (replies) => replies.HistoryPage,
    handle: (call) =>
      readHistory(
        call.core,
        workerCall(call),
        call.params.lease,
        call.query.after,
        call.query.wait_ms,
      ),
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

function parseReport({ lease_id: leaseId, complete, fail, progress }: z.infer<typeof SentResult>) {
  try {
    if (progress) return { leaseId, result: parseOrRefuse(FunctionResult, progress) };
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

function workerCall({ caller, signal }: Call): WorkerCall {
  return { checkProject: (project) => void caller.project(project), signal };
}

function reportOf(
  leaseId: string,
  { usage, ...result }: z.infer<typeof Completion> | z.infer<typeof Failure>,
) {
  return { leaseId, result, usage };
}

async function handIn(call: Call, report: WorkerReport): Promise<Ack> {
  const { acks: [ack] } = await exchangeSteps(call.core, workerCall(call), [report]);
  if (ack instanceof Error) throw ack;
  return ack!;
}
