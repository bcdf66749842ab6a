// Permission asks and messages, with the built ray and the real agent CLIs.

import { setTimeout as pause } from "node:timers/promises";
import { expect } from "expect";
import { onTerminal } from "../shipping/standalone.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";

const ASKING = { "flow/workflow.yaml": "", "flow/START.md": "---\npermissions: ask\n---\nWork" };
/** Claude Code asks about this, as it cannot tell what it does. */
const risky = (name) => ({
  tool: "Bash",
  input: { command: `bash -c 'echo ran >> ${name}'`, description: crypto.randomUUID() },
});
const lastMessageOf = ({ body }) =>
  JSON.stringify(body.messages.findLast(({ role }) => role === "user"));

/** The model gives `replies` in turn, or what one function says. */
async function open(files, replies, envOf = claudeEnv) {
  const stack = new AsyncDisposableStack();
  const model = stack.use(startMockModel(Array.isArray(replies) ? () => replies.shift() : replies));
  const home = stack.use(createFolder());
  const project = stack.use(createProject(files, await envOf(model, home.dir)));
  return { model, home, project, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

Deno.test("Claude Code runs what is allowed and not what is denied, and hears the comment", async () => {
  using outside = createFolder();
  const write = { tool: "Write", input: { file_path: outside.path("notes"), content: "one\ntwo" } };
  const replies = [risky("yes"), risky("yes"), write, "<result>done</result>"];
  await using all = await open(ASKING, replies);
  const { model, project } = all;
  const daemon = await project.serve(["--root", "."]);
  const run = await daemon.start("flow");

  const first = await run.nextAsk();
  expect(first.prompt).toContain("```sh\nbash -c 'echo ran >> yes'\n```");
  expect(project.has("yes")).toBe(false);
  await first.answer("always");
  const second = await run.nextAsk();
  expect(second.prompt).toContain(`+++ ${outside.path("notes")} (the whole file)\n+one\n+two`);
  await second.answer("deny: keep to the project");

  expect((await run.ended()).result).toBe("done");
  expect([project.lines("yes"), outside.has("notes")]).toEqual([["ran", "ran"], false]);
  expect(lastMessageOf(model.requests[3])).toMatch(/denied this call.*keep to the project/);
});

Deno.test("an ask outlasts the silence timeout and a crash, and its answer continues the conversation", async () => {
  const isResumed = (request) => lastMessageOf(request).includes("They allowed it");
  const files = { ...ASKING, "flow/workflow.yaml": "state_options: { START: { timeout: 4 } }" };
  // In the moment before it is reaped, the orphaned CLI may tell the model that its call failed.
  await using all = await open(files, (request) => {
    if (!request.followsToolCall || isResumed(request)) return risky("yes");
    return model.requests.some(isResumed) ? "<result>done</result>" : { hang: true };
  });
  const { model, project } = all;
  const daemon = await project.serve(["--root", "."]);
  const run = await daemon.start("flow");
  const ask = await run.nextAsk();
  await pause(4500);
  expect((await run.nextAsk()).ask_id).toBe(ask.ask_id);
  await daemon.process.kill("SIGKILL");
  await project.serve(["--root", "."], { port: daemon.port });
  await ask.answer("allow");

  expect((await run.ended()).result).toBe("done");
  expect(project.lines("yes")).toEqual(["ran"]);
  expect(model.requests.find(isResumed).toolResults).toHaveLength(1);
});

Deno.test("the command line leaves a request for a resume, or denies it if nobody can answer", async () => {
  const done = "<result>done</result>";
  await using all = await open(ASKING, [risky("yes"), risky("yes"), done, risky("no"), done]);
  const { project } = all;

  const paused = await project.ray("flow", "--on-ask=pause", "--workflow-id=job");
  expect(paused.code).toBe(2);
  expect(JSON.parse(paused.stdout).asking.choices).toEqual(["allow", "always", "deny"]);
  expect(await project.ray("--resume", "job", "--choice", "allow"))
    .toMatchObject({ code: 0, stdout: "done\n" });
  expect(await project.ray("flow", "--on-ask=reject")).toMatchObject({ code: 0, stdout: "done\n" });
  expect([project.lines("yes"), project.has("no")]).toEqual([["ran"], false]);
});

Deno.test("a request is answered on the terminal, or left for later with Ctrl-D", async () => {
  await using all = await open(ASKING, [risky("yes"), risky("later")]);
  const { model, home, project } = all;
  await using terminal = onTerminal(project, ["flow"], await claudeEnv(model, home.dir));
  const asksShown = (count) =>
    until(() => terminal.screen().split(/for later\.[^>]*> /).length > count);
  await asksShown(1);
  expect(terminal.screen()).toContain("Choices: allow, always, deny");
  await terminal.type("allow\r");
  await asksShown(2);
  await terminal.type("\x04");
  await terminal.shows('"status": "asking"');
  expect([project.has("yes"), project.has("later")]).toEqual([true, false]);
});

for (const [backend, envOf, tool] of [["claude", claudeEnv, "Bash"], ["pi", piEnv, "bash"]]) {
  Deno.test(`${backend} hears a message while a tool runs, and one that comes as it answers`, async () => {
    const files = {
      "flow/workflow.yaml": backend === "pi"
        ? "backend: { name: pi, options: { tools: [bash] } }"
        : "",
      "flow/START.md": "Work",
      "work": "touch began; until [ -e go ]; do sleep 0.05; done",
      "secret": "TOP-SECRET",
    };
    const answer = Promise.withResolvers();
    const replies = [
      { tool, input: { command: "bash work" } },
      answer.promise,
      "<result>second</result>",
    ];
    const allowing = (model, home) => envOf(model, home, { allow: ["Bash(bash:*)"] });
    await using all = await open(files, replies, allowing);
    const { model, project } = all;
    const daemon = await project.serve(["--root", ".", "--dangerously-skip-permissions=false"]);
    const run = await daemon.start("flow");
    const tell = (text) => project.ray("runs", "tell", run.id, text, "--url", daemon.url);

    await until(() => project.has("began"));
    expect(await tell("/clear not @secret")).toMatchObject({
      code: 0,
      stdout: "Stored for main\n",
    });
    project.write({ go: "" });
    const heard = JSON.stringify((await model.request(1)).body);
    expect(heard).toContain("/clear not @secret");
    expect(heard).not.toContain("TOP-SECRET");
    await tell("think again");
    answer.resolve("<result>first</result>");

    expect((await run.ended()).result).toBe("second");
    expect(lastMessageOf(model.requests[2])).toContain("think again");
    const { events } = (await daemon.get(`/v1/api/runs/${run.id}/events?limit=1000`)).body;
    expect(
      events.filter(({ kind }) => kind === "message_delivered").map(({ payload }) => payload.text),
    )
      .toEqual(["/clear not @secret", "think again"]);
  });
}
