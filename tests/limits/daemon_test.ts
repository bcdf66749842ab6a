import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { expect } from "expect";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";
import { stepsClient, task } from "../support/steps.ts";
import { createCappedProject, MiB } from "./capped.ts";

Deno.test("one daemon refuses a request past each limit, and goes on serving", async (t) => {
  await using project = createCappedProject({
    "upload/workflow.yaml": "",
    "upload/START.sh": `echo '<ask next="END" upload_bucket="true">Files?</ask>'`,
    "upload/END.sh": "echo '<result>taken</result>'",
  });
  const daemon = await project.serve(["--root", "."]);
  const steps = stepsClient(daemon);
  const refuses = (name, status, wording, send) =>
    t.step(name, async () => {
      const reply = await send();
      expect(JSON.stringify(reply.body)).toMatch(wording);
      expect(reply.status).toBe(status);
    });
  const define = (nodes) => steps.post("/definitions", { id: "flow", body: { steps: nodes } });

  await refuses("64 MiB, zipped", 413, /32 MiB/, () => {
    const body = gzipSync(Buffer.alloc(64 * MiB));
    return daemon.post("/v1/ingest", body, { "content-encoding": "gzip" });
  });
  await refuses("deep JSON", 400, /128 levels/, () => steps.post("/runs", "[".repeat(MiB)));
  await refuses(
    "ten million objects",
    413,
    /1000000 objects/,
    () => steps.post("/runs", `[${"{},".repeat(10_000_000)}{}]`),
  );
  await refuses(
    "a large definition",
    400,
    /2 MiB/,
    () => define([task("a", { input: "x".repeat(2 * MiB) })]),
  );
  await refuses(
    "many nodes",
    400,
    /10000/,
    () => define(Array.from({ length: 10_001 }, (_, at) => task(`a${at}`))),
  );
  await refuses(
    "a large claim",
    400,
    /100/,
    () => steps.post("/steps/claim", { worker_id: "w", max: 101, wait_ms: 0 }),
  );
  await refuses(
    "many spans",
    413,
    /at most 10000/,
    () => daemon.post("/v1/ingest", { spans: Array(10_001).fill({}) }),
  );
  await refuses(
    "a long search",
    400,
    /16 words/,
    () => steps.get(`/traces?q=${[..."abcdefghijklmnopq"].join("+")}`),
  );

  await t.step("a wide foreach, or a template that multiplies its input", async () => {
    const each = { id: "each", kind: "foreach", over: "input", body: task("one") };
    const wide = await steps.begin([each], Array(501).fill(0));
    expect(await wide.ended()).toMatchObject({
      status: "failed",
      error: expect.stringContaining("500"),
    });
    const copies = task("copies", { input: "${input}".repeat(4096) });
    const multiplied = await steps.begin([copies], "x".repeat(MiB));
    expect((await multiplied.ended()).error).toContain("32 MiB");
  });

  const run = await daemon.start("upload");
  const ask = await run.nextAsk();
  const upload = (parts) => daemon.post(ask.path, formBytes(parts), FORM_HEADERS);
  await refuses(
    "a large upload",
    400,
    /larger than 10485760 bytes/,
    () => upload([["file", "big", Buffer.alloc(10 * MiB + 1)]]),
  );
  await refuses(
    "many uploads",
    400,
    /max_count/,
    () => upload(Array.from({ length: 11 }, (_, at) => ["file", `${at}.txt`])),
  );
  await upload([["file", "small.txt"]]);
  expect((await run.ended()).result).toBe("taken");
});
