import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { expect } from "expect";
import { KiB, MiB } from "../../core/base/limits.ts";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";
import { stepsClient, task } from "../support/steps.ts";
import { span, spanId, traceId } from "../traces/lab.ts";
import { createCappedProject, refusals, step, times } from "./capped.ts";

const GZIP = { "content-encoding": "gzip" };
const CLAIM = { worker_id: "w", max: 1, wait_ms: 0 };

/** By name: the path, a function that makes the body, the status and what the refusal says. */
const BAD_POSTS = {
  "deep JSON": ["/runs", () => "[".repeat(MiB), 400, /128 levels/],
  "ten million objects": ["/runs", () => `[${"{},".repeat(1e7)}{}]`, 413, /1000000 objects/],
  "a long name": ["/runs", () => ({ definition_id: "x".repeat(4097) }), 400, /4096/],
  "a long key": ["/events", () => ({ event: "e", key: "x".repeat(4097) }), 400, /4096/],
  "a large claim": ["/steps/claim", () => ({ ...CLAIM, max: 101 }), 400, /max.*100/],
  "a patient claim": ["/steps/claim", () => ({ ...CLAIM, wait_ms: 60_001 }), 400, /60000/],
  "many results": [
    "/steps/claim",
    () => ({ ...CLAIM, results: Array(101).fill({ lease_id: "a" }) }),
    400,
    /results.*100/,
  ],
  "a claim of many definitions": [
    "/steps/claim",
    () => ({ ...CLAIM, definitions: Array(1001).fill({ id: "a" }) }),
    400,
    /definitions.*1000/,
  ],
  "many known results": [
    "/steps/claim",
    () => ({ ...CLAIM, known_results: Array(1001).fill({ run_id: "a", revision: 0 }) }),
    400,
    /known_results.*1000/,
  ],
  "many definitions": [
    "/workers/register",
    () => ({ worker_id: "w", definitions: Array(1001).fill({ id: "a", body: { steps: [] } }) }),
    400,
    /definitions.*1000/,
  ],
  "many starts": ["/runs/batch", () => ({ runs: Array(101).fill({}) }), 400, /runs.*100/],
  "many traces to score": [
    "/score",
    () => ({ trace_ids: times(1001, traceId), scorers: ["a"] }),
    400,
    /trace_ids.*1000/,
  ],
};

Deno.test("a request past a limit is refused or cut, and the daemon goes on", async (t) => {
  await using project = createCappedProject({
    "upload/workflow.yaml": "",
    "upload/START.sh": `echo '<ask next="END" upload_bucket="true">Files?</ask>'`,
    "upload/END.sh": "echo '<result>taken</result>'",
  });
  const daemon = await project.serve(["--root", "."]);
  const steps = stepsClient(daemon);
  const refuses = refusals(t);

  for (const [name, [path, body, status, wording]] of Object.entries(BAD_POSTS)) {
    await refuses(name, status, wording, () => steps.post(path, body()));
  }
  await refuses(
    "64 MiB, zipped",
    413,
    /32 MiB/,
    () => daemon.post("/v1/ingest", gzipSync(Buffer.alloc(64 * MiB), { level: 1 }), GZIP),
  );
  await refuses(
    "many spans",
    413,
    /at most 10000/,
    () => daemon.post("/v1/ingest", { spans: Array(10_001).fill({}) }),
  );
  await refuses(
    "many protobuf fields (slow)",
    413,
    /2000000 fields/,
    () =>
      daemon.post("/v1/traces", Buffer.alloc(30 * MiB, "\n\0"), {
        "content-type": "application/x-protobuf",
      }),
  );
  await refuses(
    "a long search",
    400,
    /16 words/,
    () => steps.get(`/traces?q=${[..."abcdefghijklmnopq"].join("+")}`),
  );
  await refuses(
    "a long search of runs",
    400,
    /200/,
    () => steps.get(`/run-summaries?q=${"a".repeat(201)}`),
  );
  await refuses("a longer one", 400, /1024/, () => steps.get(`/traces?q=${"a".repeat(1025)}`));

  await step(
    t,
    "a span with too many tags or links is rejected, and a large one is cut",
    async () => {
      const { body } = await daemon.post("/v1/ingest", {
        spans: [
          span(1, 1, { input: "x ".repeat(MiB), output: Array(16).fill("x ".repeat(50 * KiB)) }),
          span(1, 2, { tags: Array(101).fill("a") }),
          span(1, 3, { tags: ["a".repeat(257)] }),
          span(1, 4, { links: Array(1001).fill({ trace_id: traceId(2), span_id: spanId(1) }) }),
        ],
      });
      expect(body).toMatchObject({ accepted: 1, rejected: 3 });
      expect(body.errors[2].message).toMatch(/links.*1000/);
      const [{ input, output }] = (await steps.get(`/traces/${traceId(1)}`)).body.spans;
      for (const text of [input, output]) expect(Math.round(text.length / KiB)).toBe(128);
    },
  );

  await step(t, "of a trace, only so much is explained, searched and sent along", async () => {
    const filler = Array(2).fill(" ".repeat(100 * KiB));
    const { body } = await daemon.post("/v1/ingest", {
      spans: [span(9000, 1, { input: ["early", ...filler, "belated"] }), ...Array(150).fill({})],
      scores: times(1001, (at) => ({ trace_id: traceId(9000), scorer_id: `s${at}`, value: 1 })),
    });
    expect([body.rejected, body.errors.length]).toEqual([150, 100]);
    const found = async (word) => (await steps.get(`/traces?q=${word}`)).body.traces.length;
    expect([await found("early"), await found("belated")]).toEqual([1, 0]);
    const { scores } = (await steps.get(`/traces/${traceId(9000)}?include=scores`)).body;
    expect(scores).toHaveLength(1000);
  });

  await step(t, "an OTLP attribute is kept 32 levels deep", async () => {
    const value = times(38, () => 0).reduce((inner) => ({ arrayValue: { values: [inner] } }), {
      intValue: 1,
    });
    const sent = {
      traceId: traceId(2),
      spanId: spanId(1),
      name: "deep",
      startTimeUnixNano: "1000000000",
      attributes: [{ key: "deep", value }],
    };
    await daemon.post("/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans: [sent] }] }] }, {
      "content-type": "application/json",
    });
    const [{ attributes }] = (await steps.get(`/traces/${traceId(2)}`)).body.spans;
    expect(JSON.stringify(attributes.deep)).toBe(`${"[".repeat(32)}null${"]".repeat(32)}`);
  });

  await step(t, "a page is no longer than its limit, whatever is asked for (slow)", async () => {
    await steps.define("empty", []);
    for (let batch = 0; batch < 11; batch++) {
      await Promise.all(times(46, () => steps.start("empty")));
    }
    const wide = await steps.begin([{
      id: "all",
      kind: "parallel",
      branches: times(600, (at) => task(`t${at}`)),
    }]);
    await Promise.all(times(6, () => steps.claim({ start: true })));
    await daemon.post("/v1/ingest", {
      spans: times(501, (at) => span(at + 3, 1)),
      scores: times(501, (at) => ({ trace_id: traceId(1), scorer_id: `s${at}`, value: 1 })),
    });
    await Promise.all(times(10, async () => {
      for (let count = 0; count < 100; count++) await steps.get("/runs?limit=1");
    }));
    const lengths = [];
    for (const path of ["/runs", "/traces", "/scores", `${wide.path}/events`, "/audit"]) {
      const { body } = await steps.get(`${path}?limit=99999`);
      lengths.push([body, ...Object.values(body)].find(Array.isArray).length);
    }
    expect(lengths).toEqual([500, 500, 500, 1000, 1000]);
  });

  const run = await daemon.start("upload");
  const ask = await run.nextAsk();
  const upload = (parts, response) =>
    daemon.post(ask.path, formBytes(parts, response), FORM_HEADERS);
  const full = Buffer.alloc(10 * MiB);
  await refuses(
    "a large file",
    400,
    /larger than 10485760 bytes/,
    () => upload([["file", "big", Buffer.alloc(10 * MiB + 1)]]),
  );
  await refuses(
    "many files",
    400,
    /max_count/,
    () => upload(times(11, (at) => ["file", `${at}.txt`])),
  );
  await refuses("many parts", 400, /10000 parts/, () => {
    const form = new FormData();
    for (let at = 0; at <= 10_000; at++) form.append(`field${at}`, "");
    return daemon.post(ask.path, form);
  });
  await refuses(
    "a large upload (slow)",
    413,
    /max_total_size/,
    () => upload(times(12, (at) => ["file", `${at}.bin`, full])),
  );
  await refuses(
    "a long answer beside files",
    413,
    /16 MiB/,
    () => upload([], "x".repeat(17 * MiB)),
  );
  await upload([["file", "small.txt"]]);
  expect((await run.ended()).result).toBe("taken");
});
