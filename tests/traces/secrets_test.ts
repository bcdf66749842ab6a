import { expect } from "expect";
import { KnownSecrets } from "../../core/base/secrets/known_secrets.ts";
import { createRedactor } from "../../core/traces/redaction/redactor.ts";
import { task } from "../support/steps.ts";
import { createLab, named, span, traceId } from "./lab.ts";

const redactor = createRedactor("pepper");
const MASK = "[redacted]";

Deno.test("a secret's key is known in any spelling, and a count of tokens stays", () => {
  const secret = "accessToken x-auth-token token GITHUB_TOKEN csrftoken Set-Cookie cookies " +
    "privateKey api.key AWS_ACCESS_KEY passphrase auth tokens";
  for (const key of secret.split(" ")) {
    expect(redactor.value({ [key]: ["planted"] })).toEqual({ [key]: [MASK] });
  }
  const counts = {
    input_tokens: 77,
    maxTokens: "inf",
    tokens: { input: 5, output: "1.2k" },
    session_tokens: 9,
    "llm.token_count.prompt": 3,
    tokenUsage: { totalTokens: 4 },
    time_to_first_token: 0.3,
    tokenizer: "cl100k",
    author: "Ayşe",
    note: 'max_tokens=100, tokens: 52 and {"tokens": 12, "input_tokens":7}',
  };
  expect(redactor.value(counts)).toEqual(counts);
  expect(redactor.value([{ name: "DB_PASSWORD", value: "x" }, { name: "HOME", value: "/" }]))
    .toEqual([{ name: "DB_PASSWORD", value: MASK }, { name: "HOME", value: "/" }]);
});

Deno.test("a secret is found by its name inside any text", () => {
  const inJson = (text) => JSON.stringify({ body: text });
  const shapes = [
    (x) => `401 for {"user":"u1","password":"${x}"} again`,
    (x) => `{"credentials": {"a": ["${x}", {"b": "${x}"}], "c": null}, "next": "kept"}`,
    (x) => inJson(`{"token":"${x}","next":"kept"}`),
    (x) => inJson(inJson(`{"secrets":["${x}"],"next":"kept"}`)),
    (x) => `KeyError: {'api_key': '${x}', 'n': 1}`,
    (x) => `{ accessToken: '${x}', n: 1 }`,
    (x) => `GET /v1/x?api_key=${x}&page=2`,
    (x) => `Server=db;Password=${x};Pool=3`,
    (x) => `export GITHUB_TOKEN="${x}" # ours`,
    (x) => `login --password ${x} --verbose`,
    (x) => `db:\n  password: ${x}\n  port: 5432`,
    (x) => `Cookie: ${x}\r\nHost: a`,
  ];
  for (const shape of shapes) {
    expect(redactor.value(shape("pl4nt3d"))).toBe(shape(MASK));
    expect(redactor.value(shape(MASK))).toBe(shape(MASK));
  }
  const shown = {
    '{"password": 1234, "n": 1}': '{"password": "[redacted]", "n": 1}',
    '{"secret": ["a\\"b", "cut sho': '{"secret": ["[redacted]", "[redacted]"',
    "Cookie: a=1; b=2": "Cookie: [redacted]",
    [`sent Basic ${btoa("user:pass")}.`]: "sent [redacted basic credentials].",
    ["sk_" + "live_plantedplanted"]: "[redacted stripe key]",
    "/maps?key=0123456789abcdef&z=1": "/maps?key=[redacted api key]&z=1",
  };
  for (const [text, expected] of Object.entries(shown)) expect(redactor.value(text)).toBe(expected);
  const prose = "Basic training, a secret plan, if (password == x), secrets.ts:12, email: a@b.com";
  expect(redactor.value(prose)).toBe(prose);
});

Deno.test("names and known secrets are searched for in linear time", () => {
  const known = new KnownSecrets();
  known.learn(`${"a".repeat(2000)}b`);
  // Were the search quadratic, these would take many minutes.
  const units = ['"token":', 'token:"', "token: [", '{"a":', "\\", '\\"', "a", "token=", "Basic a"];
  for (const unit of units) {
    const texts = Array(3).fill(`"secret":${unit.repeat(150_000 / unit.length)}`);
    expect(redactor.value(texts, known)[0].length).toBeLessThanOrEqual(128 * 1024);
  }
});

Deno.test("a value masked once in a run is masked in all its spans, and after a restart", async () => {
  await using lab = await createLab();
  const password = 'horse "planted" staple';
  await lab.steps.define("flow", [task("a"), task("b")]);
  const run = await lab.steps.start("flow", { input: { hint: `it is ${password}`, password } });
  const first = await lab.steps.lease();
  const ofWorker = (number, more) =>
    span(1, number, { trace_id: first.trace_id, parent_span_id: first.span_id, ...more });
  // This comes before any span that the daemon makes of the run.
  await lab.ingest(ofWorker(2, { name: "early", input: `mysql -p${password}` }));
  expect(lab.storedBytes()).not.toContain("planted");
  await first.complete({ url: `/in?p=${encodeURIComponent(password)}`, apiKey: "planted-later" });
  await lab.traceOf(run);

  await lab.restart();
  await lab.ingest(ofWorker(3, { name: "late", attributes: { json: JSON.stringify([password]) } }));
  await (await lab.steps.lease()).fail("fatal", { message: `planted-later and ${password} fail` });

  const detail = await lab.traceOf(run);
  expect(named(detail, "flow").input).toEqual({ hint: `it is ${MASK}`, password: MASK });
  expect(named(detail, "early").input).toBe(`mysql -p${MASK}`);
  expect(named(detail, "late").attributes.json).toBe(`["${MASK}"]`);
  expect(named(detail, "b").error.message).toBe(`${MASK} and ${MASK} fail`);
  expect(lab.storedBytes()).not.toContain("planted");
  await lab.ingest(span(2, 1, { input: "planted-later" }));
  expect((await lab.trace(2)).spans[0].input).toBe("planted-later");
});

Deno.test("a value that a later span shows to be secret leaves the earlier ones and the search", async () => {
  await using lab = await createLab();
  const input = { email: "ayse@example.com", user_id: "u", why: "the token: expired" };
  await lab.ingest(span(1, 1, { input, output: "made k3yk3yk3y, not yet expired" }));
  const before = (await lab.trace(1)).spans[0];
  expect(await lab.found({ q: "k3yk3yk3y" })).toEqual([1]);

  await lab.ingest(span(1, 2, { input: "Authorization: Bearer k3yk3yk3y" }));
  expect((await lab.trace(1)).spans[0])
    .toEqual({ ...before, output: `made ${MASK}, not yet expired` });
  expect(await lab.found({ q: "k3yk3yk3y" })).toEqual([]);
  const score = { trace_id: traceId(1), scorer_id: "s", value: 1, reason: "shows k3yk3yk3y" };
  expect((await lab.post("/v1/api/scores", score)).body.reason).toBe(`shows ${MASK}`);
});
