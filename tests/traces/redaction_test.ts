import { expect } from "expect";
import { sha256 } from "../../core/base/ids.ts";
import { createRedactor } from "../../core/traces/redaction/redactor.ts";
import { task } from "../support/steps.ts";
import { createLab, span } from "./lab.ts";

const redactor = createRedactor("pepper", ["PIN"]);
const hashOf = (value) => `sha256:${sha256(`pepper${value}`).slice(0, 24)}`;
const MASK = "[redacted]";

// In two parts, so that no scanner takes this file for a leak.
const SECRETS = {
  "private key": "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIBplanted\n-----END RSA PRIVATE KEY-----",
  "jwt": "eyJ" + "hbGciOi.eyJwbGFudGVk.planted",
  "bearer token": "Bearer " + "planted123",
  "api key": "sk-" + "planted".repeat(3),
  "aws key": "AKIA" + "PLANTEDPLANTED00",
  "github token": "ghp_" + "planted".repeat(5),
  "slack token": "xoxb-" + "123-planted",
  "google key": "AIza" + "planted".repeat(5),
};

Deno.test("a key's rule covers all beneath it, and two rules mask", () => {
  expect(redactor.value({
    list: [{ "X-Api-Key": "k", Secrets: { deep: [1, true, null] } }],
    email: ["ayse@example.com", "a@b.co", "😀😀😀😀😀😀😀"],
    Phone: 5551234567,
    userId: 42,
    emails: { user_id: "u" },
    card_pin: 1234,
    input_tokens: 7,
    text: '{"name":"a","password": "b\\"c","email":"ayse@example.com","cut',
  })).toEqual({
    list: [{ "X-Api-Key": MASK, Secrets: { deep: [MASK, MASK, null] } }],
    email: ["ay…om", MASK, "😀😀…😀😀"],
    Phone: "55…67",
    userId: hashOf(42),
    emails: { user_id: MASK },
    card_pin: MASK,
    input_tokens: 7,
    text: '{"name":"a","password": "[redacted]","email":"ay…om","cut',
  });
  expect(JSON.stringify(redactor.value(JSON.parse('{"__proto__":{"passwd":1}}'))))
    .toBe('{"__proto__":{"passwd":"[redacted]"}}');
});

Deno.test("secrets are found by their look, and prose stays", () => {
  for (const [what, secret] of Object.entries(SECRETS)) {
    expect(redactor.value(`use ${secret} now`)).toBe(`use [redacted ${what}] now`);
    expect(redactor.value(String.raw`a\n${secret}`)).toBe(String.raw`a\n[redacted ${what}]`);
  }
  expect(redactor.value("postgres://app:p@ss@db/x")).toBe(
    "postgres://app:[redacted password]@db/x",
  );
  const prose = "Mail a@b.com the bearer instruments of task-force-number-twenty-one, " +
    "at http://host:8080/a@b";
  expect(redactor.value(prose)).toBe(prose);
});

Deno.test("a string is cut at 128 KiB, never through a secret or a character", () => {
  const shown = redactor.value("é".repeat(100_000));
  expect(new TextEncoder().encode(shown).length).toBe(128 * 1024);
  expect(redactor.value(`${" ".repeat(128 * 1024 - 30)}${SECRETS["google key"]}`.padEnd(1e6)))
    .not.toContain("planted");
  // Were any pattern quadratic, these would take many minutes.
  for (const unit of ["eyJ-", "eyJaaaa.", "://a:", "a", "Bearer ", "sk-", "-----BEGIN ", "xox"]) {
    const texts = Array(20).fill(`://x:${unit.repeat(150_000 / unit.length)}`);
    expect(redactor.value(texts)[0].length).toBeLessThanOrEqual(128 * 1024);
  }
});

Deno.test("no secret that a run handled is in the trace store's bytes", async () => {
  await using lab = await createLab();
  const text = `${Object.values(SECRETS).join(" ")} https://u:planted@host/`;
  const data = { text, password: "planted", user_id: "planted", [SECRETS["api key"]]: "visible" };
  await lab.steps.define("flow", [task("a"), task("b")]);
  const run = await lab.steps.start("flow", { input: data, correlation: { user_id: "planted" } });
  await (await lab.steps.lease()).complete(data);
  await (await lab.steps.lease()).fail("fatal", { message: text, details: data });
  await lab.ingest(
    span(1, 1, { name: text, tags: [SECRETS.jwt], attributes: data, metadata: data }),
    span(1, 2, { model: "https://u:planted@host/m", provider: SECRETS["api key"] }),
    span(1, 3, {
      kind: SECRETS["api key"],
      usage: { input_tokens: 1, model: "https://u:planted@host/m", provider: SECRETS["api key"] },
      cost: { currency: "USD", total_cost: 1, price_book: "https://u:planted@host/book" },
    }),
  );

  expect((await lab.traceOf(run)).trace.span_count).toBe(3);
  expect(lab.storedBytes()).toContain("visible");
  expect(lab.storedBytes().match(/.{0,30}planted/i)).toBeNull();
  expect((await run.read()).input).toEqual(data);
});

Deno.test("the hash key is the operator's or the store's, and redaction can be off", async () => {
  await using lab = await createLab();
  const stored = async (number) => {
    await lab.ingest(span(number, 1, { correlation: { user_id: "u" }, input: { secret: 1 } }));
    return (await lab.trace(number)).spans[0];
  };
  const { correlation } = await stored(1);
  expect(correlation.user_id).toMatch(/^sha256:[0-9a-f]{24}$/);
  await lab.restart();
  expect((await stored(2)).correlation).toEqual(correlation);
  await lab.restart({ tracing: { redactKey: "pepper" } });
  expect((await stored(3)).correlation.user_id).toBe(hashOf("u"));
  await lab.restart({ tracing: { noRedact: true } });
  expect(await stored(4)).toMatchObject({ correlation: { user_id: "u" }, input: { secret: 1 } });
});
