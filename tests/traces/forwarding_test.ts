import { expect } from "expect";
import { retryAfterMs } from "../../core/base/outgoing.ts";
import { decodeRequest, encode } from "../../core/traces/otlp/protobuf.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createLab, span } from "./lab.ts";

/** A server that keeps each body that it is sent, with the status that it answered. */
function startCollector(answer) {
  const posts = [];
  const server = serveOnLoopback(async (request) => {
    const bytes = await request.bytes();
    const response = await answer(bytes, posts.length);
    posts.push({ bytes, status: response.status });
    return response;
  });
  const url = `${server.url}/`;
  const taken = () =>
    posts.filter(({ status }) => status === 200)
      .flatMap(({ bytes }) => decodeRequest(bytes).resourceSpans[0].scopeSpans[0].spans)
      .map(({ name }) => name);
  return Object.assign(server, { posts, taken, url, tracing: { forward: { url, headers: [] } } });
}

const upTo = (maxBytes) => (bytes) =>
  new Response(null, { status: bytes.length > maxBytes ? 413 : 200 });
// Each character takes three bytes.
const large = Array.from({ length: 40 }, (_, n) => span(1, n + 1, { input: "語 ".repeat(8000) }));

Deno.test("a forwarded batch stays under 1 MiB", async () => {
  // The first post is answered only once all the large spans are queued behind it.
  await using collector = startCollector(async (bytes, count) => {
    if (count === 0) await lab.ingest(...large);
    return upTo(2 ** 20)(bytes);
  });
  await using lab = await createLab({ tracing: collector.tracing });
  await lab.ingest(span(2, 1));
  await until(() => collector.taken().length === large.length + 1);
  expect(collector.posts.map(({ status }) => status)).toEqual([200, 200, 200]);
});

Deno.test("a batch that is too large is halved, until only a span too large alone is left out", async () => {
  await using collector = startCollector(upTo(50_000));
  await using lab = await createLab({ tracing: collector.tracing });
  const huge = span(2, 1, { name: "huge", input: "語 ".repeat(8000), output: "語 ".repeat(8000) });
  await lab.ingest(huge, ...large);
  await until(() => collector.taken().length === large.length);
  expect(collector.taken().toSorted()).toEqual(large.map(({ name }) => name).toSorted());
  await until(() => lab.logged.some(({ message }) => message.includes("413, so 1 spans")));
});

Deno.test("spans that a collector's 200 rejects are reported, and not sent again", async () => {
  const partialSuccess = { rejectedSpans: 1, errorMessage: "too old" };
  await using collector = startCollector((_, count) =>
    new Response(count === 0 ? encode("Response", { partialSuccess }) : "{}")
  );
  await using lab = await createLab({ tracing: collector.tracing });
  await lab.ingest(span(1, 1, { name: "first" }));
  await until(() => lab.logged.some(({ message }) => message.endsWith('1 spans: "too old"')));
  await lab.ingest(span(2, 1, { name: "second" }));
  await until(() => collector.posts.length === 2);
  expect(collector.taken()).toEqual(["first", "second"]);
});

Deno.test("spans and notifications wait as long as Retry-After asks", async () => {
  let lab;
  const busyOnce = (times) => (_, count) => {
    times.push(lab.clock.nowMs());
    return new Response(null, { status: count ? 200 : 429, headers: { "retry-after": "120" } });
  };
  const [forwarded, notified] = [[], []];
  await using collector = startCollector(busyOnce(forwarded));
  await using webhook = startCollector(busyOnce(notified));
  await using world = lab = await createLab({
    tracing: collector.tracing,
    notify: { url: webhook.url },
  });
  await world.ingest(span(1, 1));
  await world.steps.begin([task("a")]);
  await (await world.steps.lease()).fail("fatal");
  const refusals = () => world.logged.filter(({ message }) => /answered 429/.test(message)).length;
  await until(() => refusals() === 1);
  // A failure is notified only once others have had time to join it.
  world.clock.advance(10_000);
  await until(() => refusals() === 2);

  for (let second = 10; second < 130; second += 10) {
    if (second === 120) await until(() => forwarded.length > 1);
    await world.get("/healthz");
    world.clock.advance(10_000);
  }
  await until(() => notified.length > 1);
  expect([forwarded[1] - forwarded[0], notified[1] - notified[0]]).toEqual([120_000, 120_000]);
});

Deno.test("Retry-After is seconds or a date, and at most an hour", () => {
  const waits = ["7", "Thu, 01 Jan 1970 00:01:00 GMT", "999999", "soon", "-1"]
    .map((text) => retryAfterMs(new Headers({ "retry-after": text }), 1000));
  expect(waits).toEqual([7000, 59_000, 3_600_000, 0, 0]);
});
