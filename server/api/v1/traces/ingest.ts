import * as z from "zod";
import { RaylineError } from "../../../../core/base/errors.ts";
import { isJsonObject } from "../../../../core/base/json.ts";
import { badField } from "../../../../core/base/validation.ts";
import { ingest } from "../../../../core/commands/traces.ts";
import { listOf } from "../../../../core/traces/otlp/attributes.ts";
import { readOtlp } from "../../../../core/traces/otlp/read.ts";
import { IngestBody, OtlpBody, UNSUPPORTED_SIGNALS } from "../../../../protocol/requests/traces.ts";
import { readBytes, readJson } from "../../../http/body.ts";
import { refusalOf } from "../../../http/refusal.ts";
import { type Call, route } from "../../../http/route.ts";

const PROTOBUF = "application/x-protobuf";

export const ingestRoutes = [
  route({
    method: "POST",
    path: "/v1/ingest",
    summary: "Store spans and scores; a bad one is rejected alone",
    scope: "ingest",
    body: IngestBody,
    reply: (replies) => replies.IngestReceipt,
    handle({ core, caller, body }) {
      return ingest(core, {
        spans: body.spans ?? [],
        scores: body.scores ?? [],
        unsupported: UNSUPPORTED_SIGNALS.map((signal) => ({
          signal,
          count: listOf(body[signal]).length,
        })),
        ingestKey: body.ingest_key,
        project: body.project && caller.project(body.project),
        reachable: caller.projects,
      });
    },
  }),
  route({
    method: "POST",
    path: "/v1/traces",
    summary: "Store spans that OpenTelemetry exports, as OTLP in JSON or protobuf",
    scope: "ingest",
    rawBodies: { "application/json": OtlpBody, [PROTOBUF]: z.file() },
    reply: (replies) => replies.OtlpReceipt,
    handle(call) {
      const isProtobuf = /protobuf/i.test(call.request.headers.get("content-type") ?? "");
      return isProtobuf ? takeProtobuf(call) : takeJson(call);
    },
  }),
];

async function takeJson(call: Call<"/v1/traces">): Promise<object> {
  const request = await readJson(call.request, call.daemon.timeouts);
  // Any other shape would be answered with a success, and nothing of it stored.
  if (
    !isJsonObject(request) ||
    !(Array.isArray(request.resourceSpans) || Object.keys(request).length === 0)
  ) {
    const problem = "must be a list, as in an OTLP trace request. Native spans go to /v1/ingest";
    throw badField(["resourceSpans"], problem, "bad_request");
  }
  return await take(call, await readOtlp(request, "hex"));
}

async function takeProtobuf(call: Call<"/v1/traces">): Promise<Response> {
  const { decodeRequest, encode } = await import("../../../../core/traces/otlp/protobuf.ts");
  const headers = { "content-type": PROTOBUF };
  try {
    const request = decodeRequest(await readBytes(call.request, call.daemon.timeouts));
    const receipt = await take(call, await readOtlp(request, "base64"));
    return new Response(encode("Response", receipt), { headers });
  } catch (error) {
    if (!(error instanceof RaylineError)) throw error;
    const { status, body } = refusalOf(error, "v1");
    return new Response(encode("Refusal", body), { status, headers });
  }
}

async function take({ core, caller }: Call<"/v1/traces">, spans: unknown[]): Promise<object> {
  const delivery = { spans, scores: [], reachable: caller.projects };
  const { rejected, errors } = await ingest(core, delivery);
  const [first] = errors ?? [];
  const errorMessage = `span ${first?.index}: ${first?.message}`;
  return first ? { partialSuccess: { rejectedSpans: String(rejected), errorMessage } } : {};
}
