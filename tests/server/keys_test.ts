import { gzipSync } from "node:zlib";
import { expect } from "expect";
import { loadSecrets } from "../../cli/project/keys_file.ts";
import { createFolder } from "../support/folder.ts";
import { ROUTES } from "../../server/api/all.ts";
import { createProject } from "../support/ray.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";

const as = (key) => ({ authorization: `Bearer ${key}` });
const FLOW = {
  "flow/workflow.yaml": "environment: { SEEN: '${RAY_ADMIN_KEY}' }",
  "flow/START.sh": 'echo "<result>[$SEEN$RAY_ADMIN_KEY]</result>"',
};

Deno.test("every route of both APIs wants a key, with its own scope or admin", async () => {
  const scopes = ["ingest", "read", "write", "start", "answer", "execute", "worker"];
  await using world = await createStepsWorld({
    keys: scopes.map((scope) => ({ key: scope, scopes: [scope] })),
  });
  for (const { method, path, scope } of ROUTES.filter(({ scope }) => scope !== "public")) {
    const statusWith = async (headers) =>
      (await world.call(method, path.replace(/:\w+(\{.*\})?/g, "x"), undefined, headers)).status;
    const refusals = [
      {},
      as("unknown"),
      { "x-mcpd-key": " " },
      ...scopes.filter((other) =>
        other !== scope && !(other === "execute" && ["start", "answer"].includes(scope))
      ).map(as),
    ];
    expect([path, await Promise.all(refusals.map(statusWith))]).toEqual([
      path,
      refusals.map((_, index) => index < 3 ? 401 : 403),
    ]);
  }
  expect((await world.get("/v1/api/runs", { "x-mcpd-key": "read" })).status).toBe(200);
  expect((await world.get("/runs")).body).toEqual({
    error: expect.stringContaining("needs a key"),
  });
  expect((await world.get("/v1/api/runs")).body.error).toBe("unauthorized");
});

Deno.test("a key reaches its projects, and projects share nothing", async () => {
  const all = ["read", "write", "execute", "worker"];
  await using world = await createStepsWorld({
    keys: [
      { key: "root", scopes: ["admin"] },
      { key: "one", scopes: all, projects: ["a"] },
      { key: "two", scopes: all, projects: ["b", "c"] },
      { key: "runner", scopes: ["execute"] },
    ],
  }, FLOW);
  const post = (key, path, body) => world.post(`/v1/api${path}`, body, as(key));
  await post("one", "/definitions", { id: "flow", body: { steps: [task("a")] } });
  const { body: run } = await post("one", "/runs", { definition_id: "flow" });
  const claim = { worker_id: "w", max: 1, wait_ms: 0 };
  expect(run.project).toBe("a");
  expect((await post("two", "/steps/claim", claim)).body.field).toBe("project");
  expect(
    (await post("two", "/steps/claim", { ...claim, project: "b", run_id: run.run_id })).body.leases,
  ).toEqual([]);
  expect((await post("two", "/runs", { definition_id: "flow", project: "b" })).status).toBe(404);
  const [lease] = (await post("root", "/steps/claim", { ...claim, project: "a" })).body.leases;
  const foreign = [
    post("two", "/runs", { definition_id: "flow", project: "a" }),
    post("two", `/runs/${run.run_id}/cancel`),
    post("two", `/steps/${lease.lease_id}/complete`),
    world.get(`/v1/api/runs/${run.run_id}/events`, as("two")),
    world.get("/runs", as("two")),
    world.post("/runs", { workflow_id: "flow", environment: { A: "1" } }, as("runner")),
    world.post("/runs", { workflow_id: "flow", working_directory: "/" }, as("runner")),
  ];
  expect((await Promise.all(foreign)).map(({ status }) => status)).toEqual(foreign.map(() => 403));
  expect((await world.post("/runs", { workflow_id: "flow" }, as("runner"))).status).toBe(201);
});

Deno.test("a body that is broken, too large or too deep is refused, also once unzipped", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("flow", []);
  const start = (input) => `{"definition_id":"flow","input":${input}}`;
  const zipped = (text) =>
    world.post("/v1/api/runs", gzipSync(text), { "content-encoding": "gzip" });
  const refusals = [
    [world.steps.post("/runs", "{"), 400, "bad_request"],
    [world.steps.post("/runs", { definition_id: 7 }), 400, "bad_request"],
    [world.steps.post("/runs", start("[".repeat(200) + "]".repeat(200))), 400, "bad_request"],
    [world.post("/v1/api/runs", "{}", { "content-encoding": "gzip" }), 400, "bad_request"],
    [zipped(start(`"${"x".repeat(33 << 20)}"`)), 413, "payload_too_large"],
    [world.steps.get("/runs/absent"), 404, "not_found"],
    [world.steps.get("/absent"), 404, "not_found"],
  ];
  for (const [call, status, error] of refusals) {
    expect(await call).toMatchObject({ status, body: { error, message: expect.any(String) } });
  }
  expect((await world.steps.get("/runs")).body.runs).toEqual([]);
  expect((await zipped(start(`"${"[".repeat(200)}"`))).status).toBe(200);
});

Deno.test("only an allowed origin gets CORS headers", async () => {
  await using world = await createStepsWorld({ allowOrigins: ["https://app.example"] });
  const from = (origin, method) => world.call(method, "/v1/api/runs", undefined, { origin });
  const [preflight, read, foreign] = [
    await from("https://app.example", "OPTIONS"),
    await from("https://app.example", "GET"),
    await from("https://x.example", "OPTIONS"),
  ];
  expect(
    [preflight, read, foreign].map((
      { status, headers },
    ) => [status, headers.get("access-control-allow-origin")]),
  )
    .toEqual([[204, "https://app.example"], [200, "https://app.example"], [403, null]]);
});

Deno.test("--allow-host makes a private admin key, which no log or step shows", async () => {
  await using project = createProject(FLOW);
  const first = await project.serve([
    "--allow-host",
    "ray.example",
    "--sandbox=false",
    "--lease-ttl-ms",
    "900",
  ]);
  const [, key] = /key = "(.*)"/.exec(project.read(".raymond/keys.toml"));
  expect(Deno.statSync(project.path(".raymond/keys.toml")).mode & 0o777).toBe(0o600);
  expect((await first.get("/runs")).status).toBe(401);
  expect(
    (await first.post("/v1/api/workers/register", { worker_id: "w" }, as(key))).body.heartbeat_ms,
  ).toBe(300);
  for (const path of ["/healthz", "/readyz"]) {
    expect((await first.get(path)).body).toMatchObject({ status: "ok", spec_version: "1.0.0" });
  }
  expect((await first.process.kill("SIGTERM")).stderr).not.toContain(key);

  const second = await project.serve(["--root", "."], {
    env: { RAY_ADMIN_KEY: "from-env" },
    headers: as("from-env"),
  });
  expect((await second.get("/runs", as(key))).status).toBe(200);
  expect((await (await second.start("flow")).ended()).result).toBe("[]");
  await until(() => second.process.stderr.includes("succeeded"));
  expect(second.process.stderr).not.toContain("from-env");
});

Deno.test("a key that is blank, or a misspelt limit on one, stops start-up", async () => {
  await using project = createProject();
  expect((await project.ray("serve", "--read-key", "")).stderr).toContain("--read-key must be");
  const table = '[[key]]\nkey = "secret"\nscopes = ["read"]\n';
  project.write({ ".raymond/keys.toml": `${table}${table}project = ["a"]\n` });
  expect((await project.ray("serve")).stderr).toContain('keys.toml:7: unknown key "project"');
  project.write({ ".raymond/keys.toml": table + table.replace("read", "reed") });
  expect((await project.ray("serve")).stderr).toContain("keys.toml:6: scopes must be one of");
});

Deno.test("a secret that is added at the end of keys.toml is sent to its top", () => {
  for (const table of ['[[key]]\nkey = "k"\nscopes = ["read"]', "[webhook_secrets]"]) {
    using folder = createFolder({ "keys.toml": `${table}\nnotify_url = "http://localhost"` });
    expect(() => loadSecrets({ homeDir: folder.dir })).toThrow("notify_url is inside a table");
  }
});
