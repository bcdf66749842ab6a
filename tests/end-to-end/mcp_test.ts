import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { BASE_ENV, createProject, RAY } from "../support/ray.ts";

const FLOWS = {
  "flows/ship.yaml": `
description: Ships after a yes
states:
  START:
    sh: sleep 0.1; echo '<ask choices="yes:SHIP,no:STOP">Ship it?</ask>'
  SHIP:
    sh: echo "<result>shipped $RAYMOND_INPUT</result>"
  STOP:
    sh: exit 3
`,
  "flows/ship.test.yaml": "asks: { START: 'yes' }\nexpect: { result_contains: shipped }",
  "flows/ship.wrong.test.yaml": "asks: { START: 'yes' }\nexpect: { result: sunk }",
  "flows/nap.yaml": `states: { START: { sh: 'echo "<sleep for=\\"1d\\">START</sleep>"' } }`,
  "flows/flaky.yaml":
    `states: { START: { sh: 'test -e mended && echo "<result>$(seq 5000)</result>"' } }`,
  "typo.yaml": "states: { START: { sh: echo '<goto>NOWHERE</goto>' } }",
};

/** The official client. With `replies`, it shows forms, and the user gives those replies in turn. */
async function connect(project, { args = [], replies = undefined, options = {} } = {}) {
  const capabilities = replies ? { elicitation: { form: {} } } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, ...options });
  const [forms, errors] = [[], []];
  if (replies) {
    client.setRequestHandler("elicitation/create", ({ params }) => {
      forms.push(params);
      return replies.shift();
    });
  }
  // A line of stdout that is not the protocol's would come here.
  client.onerror = (error) => errors.push(error);
  const env = { ...BASE_ENV, HOME: project.dir };
  await client.connect(
    new StdioClientTransport({ command: RAY, args: ["mcp", ...args], cwd: project.dir, env }),
  );
  return {
    client,
    forms,
    /** Gives the answer, or the text of an error. */
    async call(name, input = {}, callOptions = {}) {
      const result = await client.callTool({ name, arguments: input }, callOptions);
      return result.isError ? result.content[0].text : result.structuredContent;
    },
    async [Symbol.asyncDispose]() {
      await client.close();
      expect(errors).toEqual([]);
    },
  };
}

const accept = (content) => ({ action: "accept", content });

Deno.test("the official client checks, runs and follows workflows through ray mcp", async (t) => {
  await using project = createProject(FLOWS);
  await using mcp = await connect(project);
  const { client, call } = mcp;
  const runUntilStopped = async (workflow) =>
    await call("wait_for_run", { run_id: (await call("start_run", { workflow })).run_id });

  await t.step("the manual, lint and tests need no daemon", async () => {
    const { tools } = await client.listTools();
    expect(tools.filter((tool) => tool.annotations.readOnlyHint).map(({ name }) => name).sort())
      .toEqual("get_run lint_workflow list_asks list_runs list_workflows wait_for_run".split(" "));
    expect(tools.filter(({ outputSchema }) => outputSchema)).toHaveLength(13);
    const { resources } = await client.listResources();
    const { uri } = resources.find(({ name }) => name === "state-workflows");
    expect((await client.readResource({ uri })).contents[0].text).toMatch(/^# State workflows/);
    expect(await call("lint_workflow", { path: "typo.yaml" })).toMatchObject({
      ok: false,
      findings: expect.arrayContaining([
        { severity: "error", message: expect.stringContaining("NOWHERE") },
      ]),
    });
    expect(await call("test_workflow", { path: "flows/ship.yaml" })).toMatchObject({
      passed: 1,
      failures: [{ file: "flows/ship.wrong.test.yaml", failure: expect.stringContaining("sunk") }],
      warnings: ["No test of flows/ship.yaml reached STOP"],
    });
    expect(await call("list_runs")).toMatch(/No daemon is running.*ray serve/);
  });

  const daemon = await project.serve(["--root", "flows"]);
  const asking = await runUntilStopped("ship.yaml");
  const { run_id } = asking;
  const { ask_id } = asking.asks[0];

  await t.step("a wait ends at an ask, and no tool goes round the person", async () => {
    expect(asking).toMatchObject({ activity: "asking", asks: [{ question: "Ship it?" }] });
    expect((await call("list_asks")).asks).toMatchObject([{ ask_id, choices: ["yes", "no"] }]);
    expect(await call("answer_ask", { run_id, ask_id })).toContain(`ray runs answer ${run_id}`);
    expect(await call("answer_ask", { run_id, ask_id, choice: "yes" })).toContain("Unrecognized");
    expect(await call("retry_run", { run_id, goto: "SHIP" })).toContain("Unrecognized");
    expect(await call("start_run", { workflow: "ship.yaml/SHIP" })).toContain("ship.yaml/SHIP");
    expect(await call("fork_run", { run_id, at: "START", input: "x" })).toContain("a person's");
    expect(await call("get_run", { run_id: run_id.slice(-6) })).toEqual(asking);
  });

  await t.step("a wait is bounded and can be cancelled, and a cancelled run stays so", async () => {
    const { run_id } = await call("start_run", { workflow: "nap.yaml" });
    expect(await call("wait_for_run", { run_id, timeout_seconds: 0.05 }))
      .toMatchObject({ status: "running", next: expect.stringContaining("wait_for_run") });
    const stop = new AbortController();
    const options = { signal: stop.signal, onprogress: () => stop.abort("enough") };
    await expect(call("wait_for_run", { run_id }, options)).rejects.toThrow("enough");
    expect(await call("tell_agent", { run_id, text: "Hurry" })).toEqual({ stored_for: "main" });
    expect(await call("cancel_run", { run_id })).toMatchObject({ status: "cancelled" });
    expect(await call("retry_run", { run_id })).toContain("a person's");
  });

  await t.step("a failed run is retried and forked, and a long result is cut", async () => {
    const { run_id, next } = await runUntilStopped("flaky.yaml");
    expect(next).toContain("retry_run");
    Deno.writeTextFileSync(project.path("mended"), "");
    await call("retry_run", { run_id });
    expect((await call("wait_for_run", { run_id })).output).toMatch(/^1\n2\n[^]{3996}… \[\d+ more/);
    const fork = await call("fork_run", { run_id, at: "START" });
    const { runs } = await call("list_runs", { workflow: "flaky.yaml" });
    expect(runs.map((run) => run.run_id)).toEqual([fork.run_id, run_id]);
  });

  await t.step("the user answers in a form, under the protocol of 2026", async () => {
    const replies = [{ action: "decline" }, accept({ choice: "yes", response: "v2" })];
    const options = { versionNegotiation: { mode: { pin: "2026-07-28" } } };
    await using user = await connect(project, { replies, options });
    expect(await user.call("answer_ask", { run_id, ask_id })).toContain("nothing changed");
    await user.call("answer_ask", { run_id, ask_id });
    expect(user.forms[1].message).toContain("Ship it?");
    expect(await call("wait_for_run", { run_id })).toMatchObject({ output: "shipped v2" });

    replies.push(accept({ confirm: false }), accept({ confirm: true }));
    expect(await user.call("fork_run", { run_id, at: "SHIP" })).toContain("said no");
    expect(await user.call("fork_run", { run_id, at: "SHIP" })).toMatchObject({
      workflow: "ship.yaml",
    });
  });

  await t.step("under --allow-answer the assistant answers; a schema becomes fields", async () => {
    const replies = [accept({ "value.reason": "late" })];
    await using trusted = await connect(project, { args: ["--allow-answer"], replies });
    const { run_id, asks: [{ ask_id }] } = await runUntilStopped("ship.yaml");
    await trusted.call("answer_ask", { run_id, ask_id, choice: "no" });
    expect(await call("wait_for_run", { run_id })).toMatchObject({
      failed_step: "main/STOP.sh[0]",
    });

    const schema = { type: "object", properties: { reason: { enum: ["late"] } } };
    const steps = [{ id: "why", kind: "ask", question: "Why?", schema }];
    await daemon.post("/v1/api/definitions", { id: "refund", body: { steps } });
    const refund = { run_id: (await runUntilStopped("refund")).run_id, ask_id: "why" };
    expect(await trusted.call("answer_ask", refund)).toMatchObject({ status: "succeeded" });
    expect((await daemon.get(`/v1/api/runs/${refund.run_id}/asks/why/outcome`)).body.value)
      .toEqual({ reason: "late" });
    expect((await call("list_workflows")).workflows.map(({ id }) => id))
      .toEqual(["flaky.yaml", "nap.yaml", "ship.yaml", "refund"]);
  });
});

Deno.test("the real Claude Code starts a run and reads its result through ray mcp", async () => {
  await using model = startMockModel(({ toolResults: [started, ended] }) => {
    if (ended) return `The run said: ${JSON.parse(ended).output}`;
    return started
      ? { tool: "mcp__rayline__wait_for_run", input: { run_id: JSON.parse(started).run_id } }
      : { tool: "mcp__rayline__start_run", input: { workflow: "hello" } };
  });
  using home = createFolder();
  const env = await claudeEnv(model, home.dir, { allow: ["mcp__rayline"] });
  await using project = createProject({}, env);
  const claude = (...args) => project.spawn(args, { program: "claude" }).ended;
  await project.ray("init");
  await project.serve(["--root", "workflows"]);
  await claude("mcp", "add", "rayline", "--", RAY, "mcp");

  expect((await claude("-p", "Run hello")).stdout).toContain("The run said: Hello from Rayline");
  // It has found the skill that ray init wrote.
  expect(JSON.stringify(model.requests[0].body)).toContain("rayline: Write, lint, test and run");
});
