import * as z from "zod";
import { type Claim, claimLeases, offersFor } from "../../../core/engine/claims.ts";
import { MiB } from "../../../core/limits.ts";
import { badField, parseOrRefuse } from "../../../core/validation.ts";
import { longPoll } from "../../long_poll.ts";
import { refusalOf } from "../../refusal.ts";
import { type Call, Name, optional, OptionalName, route } from "../../route.ts";
import { InProject, WaitMs } from "../../wire/fields.ts";
import { leaseToWire } from "../../wire/run.ts";
import { Completion, Failure, prepareReport } from "./leases.ts";

const MAX_BATCH = 100;
/** A reply takes no further lease once it is this large. */
const FULL_REPLY_CHARS = 8 * MiB;

/** Each is checked on its own, so that a bad one does not sink the others. */
const Result = z.object({
  lease_id: z.string(),
  complete: z.unknown().optional(),
  fail: z.unknown().optional(),
});

const ClaimBody = z.object({
  ...InProject,
  worker_id: Name,
  max: z.int().min(0).max(MAX_BATCH),
  wait_ms: WaitMs,
  run_id: OptionalName,
  definitions: optional(
    z.array(z.object({ id: z.string(), version: optional(z.int()) })).max(1000),
  ),
  start: optional(z.boolean()),
  results: optional(z.array(Result).max(MAX_BATCH)),
});

export const claimRoutes = [
  route({
    method: "POST",
    path: "/v1/api/steps/claim",
    summary: "Lease pending steps, after handing in the results of earlier ones",
    scope: "worker",
    body: ClaimBody,
    reply: "Claimed",
    async handle(call) {
      const { daemon, caller, body } = call;
      const { worker_id: workerId, run_id: runId, max, definitions, start, results } = body;
      const claim = {
        project: caller.project(body.project),
        workerId,
        runId,
        max,
        definitions,
        start,
      };
      daemon.sightings.note(claim, daemon.runtime.engine.clock.nowMs());
      if (results) return await exchange(call, claim, results);
      if (max === 0) throw badField(["max"], `must be from 1 to ${MAX_BATCH}`);
      daemon.shutdown.refuseNewWork();
      const leases = await longPoll(call, `work:${claim.project}`, body.wait_ms, async () => {
        const hasOffer = offersFor(daemon.runtime.engine.store, claim, 1).length > 0;
        return hasOffer && await lease(call, claim) || undefined;
      });
      return reply(`"leases":[${leases ?? ""}]`);
    },
  }),
];

/** The results and the claim are queued together, so they share a commit. */
async function exchange(
  call: Call,
  claim: Claim,
  results: z.infer<typeof Result>[],
): Promise<Response> {
  const prepared = await Promise.allSettled(
    results.map(async ({ lease_id: leaseId, complete, fail }) => {
      const report = fail ? parseOrRefuse(Failure, fail) : parseOrRefuse(Completion, complete);
      return await prepareReport(call, leaseId, report);
    }),
  );
  const acks = prepared.map((report) =>
    (report.status === "fulfilled" ? report.value() : Promise.reject(report.reason))
      .then((body) => ({ status: 200, body }), (error: unknown) => refusalOf(error, "v1"))
  );
  const [leases, ...answers] = await Promise.all([lease(call, claim), ...acks]);
  return reply(`"leases":[${leases}],"results":${JSON.stringify(answers)}`);
}

/** The leases as JSON, joined by commas. */
function lease({ daemon, request }: Call, claim: Claim): Promise<string> {
  return daemon.runtime.engine.command((tx) => {
    if (request.signal.aborted || daemon.shutdown.hasBegun) return "";
    let leases = "";
    for (const granted of claimLeases(tx, claim)) {
      leases += `${leases && ","}${JSON.stringify(leaseToWire(tx.store, granted))}`;
      if (leases.length > FULL_REPLY_CHARS) break;
    }
    return leases;
  });
}

function reply(members: string): Response {
  return new Response(`{${members}}`, { headers: { "content-type": "application/json" } });
}
