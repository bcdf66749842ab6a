import * as z from "zod";
import type { JsonObject } from "../../../core/base/json.ts";
import { MiB } from "../../../core/base/limits.ts";
import {
  badField,
  Name,
  optional,
  OptionalName,
  parseOrRefuse,
} from "../../../core/base/validation.ts";
import {
  type Claim,
  claimLeases,
  offersFor,
  type WantedDefinition,
} from "../../../core/engine/claims.ts";
import type { Tx } from "../../../core/engine/engine.ts";
import { stepsServedBy } from "../../../core/forms/step/compatibility.ts";
import type { Store } from "../../../core/store/store.ts";
import { longPoll, type Poll } from "../../../core/views/long_poll.ts";
import { leaseToWire } from "../../../core/views/wire.ts";
import { InProject, WaitMs } from "../../../protocol/requests/fields.ts";
import { refusalOfItem } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";
import { commitReport, Completion, Failure, price, takeReport } from "./leases.ts";

const MAX_BATCH = 100;
/** A reply takes no further lease once it is this large. */
const FULL_REPLY_CHARS = 8 * MiB;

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

type ClaimCall = Call & { body: z.infer<typeof ClaimBody> };

export const claimRoutes = [
  route({
    method: "POST",
    path: "/v1/api/steps/claim",
    summary: "Lease pending steps, after handing in the results of earlier ones",
    scope: "worker",
    body: ClaimBody,
    reply: (replies) => replies.Claimed,
    async handle(call) {
      const { daemon, caller, body } = call;
      const { engine } = daemon.runtime;
      const { worker_id: workerId, run_id: runId, max, definitions, start, results } = body;
      const project = caller.project(body.project);
      const claim = {
        project,
        workerId,
        runId,
        max,
        definitions: definitions?.map((sent) => wantedOf(engine.store, project, sent)),
        start,
      };
      if (max > 0) daemon.sightings.note(claim, engine.clock.nowMs());
      if (results) return await exchange(call, claim, results);
      if (max === 0) throw badField(["max"], `must be from 1 to ${MAX_BATCH}`);
      daemon.shutdown.refuseNewWork();
      const poll: Poll = {
        listen: (wake) => engine.waitingClaims.add(claim, wake),
        waitMs: body.wait_ms,
        signal: call.request.signal,
      };
      const leases = await longPoll(daemon, poll, () => {
        if (offersFor(engine.store, claim, 1).length === 0) return undefined;
        return engine.command((tx) => lease(call, tx, claim) || undefined);
      });
      if (call.request.signal.aborted) daemon.sightings.forget(claim);
      return reply(`"leases":[${leases ?? ""}]`);
    },
  }),
];

function wantedOf(store: Store, project: string, sent: z.infer<typeof Wanted>): WantedDefinition {
  const { id, version, code_version: codeVersion } = sent;
  if (codeVersion === undefined) return { id, version };
  const code = { project, id, version: codeVersion };
  return { id, version, codeVersion, stepsServed: (other) => stepsServedBy(store, code, other) };
}

/** The results and the claim share a commit. */
async function exchange(
  call: ClaimCall,
  claim: Claim,
  results: z.infer<typeof Result>[],
): Promise<Response> {
  const { engine } = call.daemon.runtime;
  const reports = results.map(async ({ lease_id: leaseId, complete, fail }) => {
    const report = fail ? parseOrRefuse(Failure, fail) : parseOrRefuse(Completion, complete);
    return await price(call, leaseId, report);
  });
  const taken = (body: JsonObject) => ({ status: 200, body });

  async function asOneCommand() {
    const priced = await Promise.all(reports);
    return await engine.command((tx) => {
      const answers = priced.map((report) => taken(takeReport(call, tx, report)));
      return [lease(call, tx, claim), ...answers];
    });
  }

  /** Slower, but a result that is refused then undoes only itself. */
  async function asACommandEach() {
    const answers = (await Promise.allSettled(reports)).map((one) =>
      (one.status === "fulfilled" ? commitReport(call, one.value) : Promise.reject(one.reason))
        .then(taken, (error: unknown) => refusalOfItem(engine, error))
    );
    return await Promise.all([engine.command((tx) => lease(call, tx, claim)), ...answers]);
  }

  const [leases, ...answers] = await asOneCommand().catch(asACommandEach);
  return reply(`"leases":[${leases}],"results":${JSON.stringify(answers)}`);
}

/** The leases as JSON, joined by commas. */
function lease({ daemon, request, body }: ClaimCall, tx: Tx, claim: Claim): string {
  if (request.signal.aborted || daemon.shutdown.hasBegun) return "";
  let leases = "";
  const revisions = body.known_results &&
    new Map(body.known_results.map(({ run_id, revision }) => [run_id, revision]));
  for (const granted of claimLeases(tx, claim)) {
    const wire = leaseToWire(tx.store, granted, revisions && (revisions.get(granted.run.id) ?? 0));
    // The run's next lease in this reply need not repeat what this one carries.
    const newest = wire.new_results?.at(-1);
    if (newest) revisions?.set(granted.run.id, newest.revision);
    leases += `${leases && ","}${JSON.stringify(wire)}`;
    if (leases.length > FULL_REPLY_CHARS) break;
  }
  return leases;
}

function reply(members: string): Response {
  return new Response(`{${members}}`, { headers: { "content-type": "application/json" } });
}
