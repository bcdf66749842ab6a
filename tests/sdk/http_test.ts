import { expect } from "expect";
import { FrameParser } from "../../sdk/http/frames.ts";
import { ApiError, ConnectionError, Rayline } from "../../sdk/mod.ts";
import { createRecorder } from "./recorder.ts";
import { cutOff } from "./studio.ts";

const frame = (seq, kind) =>
  `id: ${seq}\nevent: ${kind}\ndata: ${JSON.stringify({ seq, kind })}\n\n`;

Deno.test("a busy daemon gets three tries, all with the same made-up key", async () => {
  const statuses = [429, 503, 200, 502, 504, 503];
  await using daemon = createRecorder((_, n) => Response.json({}, { status: statuses[n - 1] }));
  const ray = new Rayline({ endpoint: `${daemon.endpoint}/`, apiKey: "k1", project: "shop" });

  await ray.runs.start({ definitionId: "a", idempotencyKey: " " });
  await expect(ray.events.publish({ event: "e", key: "k" })).rejects.toMatchObject({ status: 503 });

  const keys = daemon.requests.map(({ body }) => body.idempotency_key ?? body.event_id);
  expect(keys).toEqual([...Array(3).fill(keys[0]), ...Array(3).fill(keys[3])]);
  expect(keys[0]).toMatch(/^[0-9a-z]{8}-[0-9a-f]{24}$/);
  expect(daemon.requests[0]).toMatchObject({
    path: "/v1/api/runs",
    headers: { authorization: "Bearer k1" },
    body: { project: "shop", definition_id: "a" },
  });
});

Deno.test("a refusal is thrown at once with its status and body", async () => {
  const body = { error: "bad_parameter", message: "No such status", field: "status" };
  await using daemon = createRecorder(() => Response.json(body, { status: 400 }));

  const error = await new Rayline(daemon).runs.list({ status: "odd" }).catch((error) => error);

  expect(error).toBeInstanceOf(ApiError);
  expect(error).toMatchObject({ status: 400, body, message: "No such status" });
  expect(daemon.requests).toHaveLength(1);
});

Deno.test("an address with no daemon is named in the error, even by startAndWait", async () => {
  const ray = new Rayline({ endpoint: "http://localhost:1", transport: { send: cutOff } });
  const error = await ray.runs.startAndWait({ definitionId: "a" }).catch((error) => error);
  expect(error).toBeInstanceOf(ConnectionError);
  expect(error.message).toContain("http://localhost:1");
  expect(() => new Rayline({ endpoint: "localhost:8080" })).toThrow("is not a URL");
});

Deno.test("a daemon that says nothing is given up on", async () => {
  const silence = Promise.withResolvers();
  await using daemon = createRecorder(() => silence.promise);
  const ray = new Rayline({ endpoint: daemon.endpoint, timeoutMs: 20 });
  await expect(ray.request("POST", "/runs")).rejects.toThrow("nothing came for 20 ms");
  silence.resolve(new Response());
});

Deno.test("request renames nothing, and does not repeat a POST", async () => {
  await using daemon = createRecorder((_, n) =>
    Response.json({ run_id: "r" }, { status: n === 1 ? 201 : 503 })
  );
  const ray = new Rayline(daemon);
  const options = { body: { myVar: 1 }, query: { a_b: "x y", none: undefined } };

  expect(await ray.request("POST", "/runs", options)).toEqual({ run_id: "r" });
  await expect(ray.request("POST", "/runs")).rejects.toMatchObject({ status: 503 });

  expect(daemon.requests).toMatchObject([{ path: "/runs?a_b=x+y", body: { myVar: 1 } }, {}]);
});

Deno.test("stream sends the key and the last id in headers", async () => {
  await using daemon = createRecorder(() => new Response(`: hello\n\n${frame(4, "note")}`));
  const ray = new Rayline({ endpoint: daemon.endpoint, apiKey: "k1" });

  const frames = await Array.fromAsync(ray.stream("/runs/r/output", { lastEventId: 3 }));

  expect(frames).toEqual([{ id: "4", event: "note", data: { seq: 4, kind: "note" } }]);
  expect(daemon.requests[0].headers).toMatchObject({
    authorization: "Bearer k1",
    "last-event-id": "3",
  });
});

Deno.test("frames come out the same wherever the text is cut", () => {
  const text = `: hi\r\n\r\nid:1\r\ndata: {"a":"b: c"}\r\n\r\ndata: x\ndata: y\n\ndata: unfinished`;
  for (let cut = 0; cut <= text.length; cut++) {
    const parser = new FrameParser();
    const frames = [...parser.push(text.slice(0, cut)), ...parser.push(text.slice(cut))];
    expect(frames).toEqual([{ id: "1", data: { a: "b: c" } }, { data: "x\ny" }]);
  }
});

Deno.test("watch resumes after a cut, and reads on past the first end of a reopened run", async () => {
  const replies = [
    new Response(`${frame(0, "run_started")}id: 1\nda`),
    new Response("Bad Gateway", { status: 502 }),
    new Response(frame(1, "run_ended") + frame(2, "run_cursor") + frame(3, "run_ended")),
  ];
  await using daemon = createRecorder(() => replies.shift());

  const events = await Array.fromAsync(new Rayline(daemon).runs.watch("r"));

  expect(events.map(({ seq }) => seq)).toEqual([0, 1, 2, 3]);
  expect(daemon.requests.map(({ path }) => path.split("?")[1])).toEqual([
    "after=-1",
    "after=0",
    "after=0",
  ]);
});

Deno.test("traces are read in camelCase, but for scorers' names and spans' own data", async () => {
  const trace = { trace_id: "t", score_summary: { no_errors: 1 } };
  const span = { attributes: { step_key: "a" }, usage: { input_details: { cache_write_5m: 1 } } };
  await using daemon = createRecorder(() => Response.json({ trace, spans: [span] }));
  const ray = new Rayline({ endpoint: daemon.endpoint, project: "shop" });

  expect(await ray.traces.get("t", { include: "scores" })).toEqual({
    trace: { traceId: "t", scoreSummary: { no_errors: 1 } },
    spans: [{ attributes: { step_key: "a" }, usage: { inputDetails: { cacheWrite5m: 1 } } }],
  });
  await ray.traces.list({ minCost: 2, from: new Date(0) });

  expect(daemon.requests.map(({ path }) => decodeURIComponent(path))).toEqual([
    "/v1/api/traces/t?project=shop&include=scores",
    "/v1/api/traces?project=shop&min_cost=2&from=1970-01-01T00:00:00.000Z",
  ]);
});
