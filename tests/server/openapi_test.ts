import { Ajv2020 } from "ajv/dist/2020.js";
import { expect } from "expect";
import { readdirSync } from "node:fs";
import { inRepository } from "../support/ray.ts";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";

Deno.test("the OpenAPI document is whole, and real requests and replies fit it", async () => {
  await using world = await createStepsWorld({}, {
    "paint/START.sh":
      `echo x > "$RAYMOND_TASK_FOLDER/f"; echo '<ask next="START" timeout="1h" display_files="f" upload_bucket="true">?</ask>'`,
    "bad.yaml": "states: {}",
  });
  const document = (await world.get("/openapi.json")).body;
  const references = [...JSON.stringify(document).matchAll(/"\$ref":"([^"]*)"/g)].map((
    [, reference],
  ) => reference);
  expect(
    references.filter((reference) =>
      !document.components.schemas[reference.replace("#/components/schemas/", "")]
    ),
  ).toEqual([]);

  // Closed, so that a field which the document lacks fails too.
  const close = (_, value) =>
    value?.properties && !("additionalProperties" in value)
      ? { ...value, additionalProperties: false }
      : value;
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(
    JSON.parse(JSON.stringify(document), close),
    "api",
  );
  const fits = (value, ...at) => {
    const pointer = [...at, "content", "application/json", "schema"].map((part) =>
      encodeURIComponent(part.replaceAll("/", "~1"))
    );
    expect([
      at,
      ajv.validate({ $ref: `api#/paths/${pointer.join("/")}` }, value) || ajv.errorsText(),
    ]).toEqual([at, true]);
  };
  const call = async (method, path, values = [], body) => {
    const rest = [...values];
    const reply = await world.call(
      method.toUpperCase(),
      path.replace(/\{\w+\}/g, () => rest.shift()) + rest.join(""),
      body,
    );
    if (body) fits(body, path, method, "requestBody");
    fits(
      reply.body,
      path,
      method,
      "responses",
      reply.status < 300 ? String(reply.status) : "default",
    );
    return reply.body;
  };

  const { run_id: stateRun } = await call("post", "/runs", [], { workflow_id: "paint" });
  const { ask_id } = await world.run(stateRun).nextAsk();
  await call("get", "/runs/{id}/pending-asks", [stateRun]);
  await call("get", "/v1/api/asks");
  await call("post", "/runs/{id}/asks/{askId}", [stateRun, ask_id], { response: "blue" });
  await call("get", "/runs/{id}/asks/{askId}/files", [stateRun, ask_id]);
  for (const path of ["/runs/{id}", "/runs/{id}/resolved-inputs", "/v1/api/runs/{run}"]) {
    await call("get", path, [stateRun]);
  }
  for (const name of ["overview", "attempts", "journal", "graph"]) {
    await call("get", `/v1/api/runs/{run}/${name}`, [stateRun]);
  }
  for (const name of ["session", "run-summaries"]) await call("get", `/v1/api/${name}`);
  await call("post", "/runs/{id}/cancel", [stateRun]);
  await call("post", "/runs/{id}/cancel", [stateRun]);

  const definition = {
    id: "flow",
    body: {
      steps: [
        task("a", { when: { not: { path: "input", op: "exists" } } }),
        waitFor("w", { key: "${steps.a.output}" }),
      ],
    },
  };
  await call("post", "/v1/api/workers/register", [], { worker_id: "w", definitions: [definition] });
  const { run_id } = await call("post", "/v1/api/runs", [], { definition_id: "flow" });
  const { leases: [{ lease_id }] } = await call("post", "/v1/api/steps/claim", [], {
    worker_id: "w",
    max: 1,
    wait_ms: 0,
  });
  await call("post", "/v1/api/steps/{lease}/started", [lease_id]);
  for (const _ of [1, 2]) {
    await call("post", "/v1/api/steps/{lease}/complete", [lease_id], { output: "k" });
  }
  await call("get", "/v1/api/runs/{run}/cause", [run_id, "?step=w"]);
  for (const path of ["/v1/api/runs/{run}", "/v1/api/runs/{run}/events"]) {
    await call("get", path, [run_id]);
  }
  await call("post", "/v1/api/bulk/delete", [], { status: "cancelled", dry_run: true });
  await call("post", "/v1/api/events", [], { event: "go", key: "k" });
  for (
    const path of [
      "/runs",
      "/workflows",
      "/workflows/problems",
      "/v1/api/runs",
      "/v1/api/definitions",
      "/v1/api/spend",
      "/healthz",
    ]
  ) await call("get", path);
  expect(
    ajv.validate({ $ref: "api#/components/schemas/Document" }, {
      id: "flow",
      body: { steps: [{ kind: "nap" }] },
    }),
  ).toBe(false);
});

Deno.test("only OpenAPI and MCP load the schemas of replies, which start-up does not pay for", () => {
  const sources = ["cli", "core", "protocol", "sdk", "server", "ui"].flatMap((dir) =>
    readdirSync(inRepository(dir), { recursive: true }).map((name) => `${dir}/${name}`)
  ).filter((path) => /\.tsx?$/.test(path));
  const loaders = sources.filter((path) =>
    /^(import|export) (?!type )[^;]* from "[^"]*\/replies\//m
      .test(Deno.readTextFileSync(inRepository(path)))
  );
  expect(loaders).toEqual(["cli/mcp/run_tools.ts", "server/http/openapi.ts"]);
});
