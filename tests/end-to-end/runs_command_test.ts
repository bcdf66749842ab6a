import { expect } from "expect";
import { JSON_FLAG } from "../../cli/command.ts";
import { RAY as COMMANDS } from "../../cli/main.ts";
import { Rayline } from "../../sdk/mod.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";

Deno.test("ray runs takes a run from its start to its end, with the project's own key", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": `echo '<ask choices="go:WAIT,stop:START">Go on?</ask>'`,
    "flow/WAIT.sh": `echo '<wait event="ready" key="k1">LAST</wait>'`,
    "flow/LAST.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  });
  const runs = (...args) => project.ray("runs", ...args);
  expect((await runs("list")).stderr).toContain("No daemon is running");
  const daemon = await project.serve(["--root", ".", "--auth"]);
  const client = new Rayline({
    endpoint: daemon.url,
    apiKey: /key = "(.*)"/.exec(project.read(".raymond/keys.toml"))[1],
  });
  expect((await runs("list", "--url", daemon.url)).stderr).toContain("RAY_KEY");

  const first = project.spawn(["runs", "start", "flow", "--wait", "--on-ask=wait"]);
  const [, id] = await until(() => /Run (\S+)/.exec(first.stderr));
  const waitsFor = (count) =>
    until(async () =>
      (await client.runs.events(id)).events.filter(({ kind }) => kind === "run_waiting").length ===
        count
    );
  await waitsFor(1);
  expect((await runs("list", "--search", "nothing")).stdout).toBe("No runs found.\n");
  expect((await runs("show", id.slice(-6))).stdout).toMatch(
    /^Waiting for an answer \(go, stop\): Go on\?\nTo move it on: ray runs answer /,
  );
  expect(await runs("answer", id, "no")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("one of: go, stop"),
  });
  expect((await runs("cancel", id)).stdout).toBe("Cancelled\n");
  expect(await first.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("run cancelled"),
  });

  expect(JSON.parse((await runs("retry", id, "--json")).stdout).status).toBe("running");
  await runs("answer", id, "--choice", "go", "stop would be wrong");
  await waitsFor(3);
  await client.runs.cancel(id);
  expect((await client.runs.retry(id)).changedStates).toEqual([]);
  expect((await runs("list", "--status", "running")).stdout).toMatch(
    /flow +running .*Waiting for the event "ready"/,
  );
  expect((await runs("signal", id, "ready", "--key", "k2")).code).toBe(1);
  await runs("signal", id, "ready", "--key", "k1", "--payload-json", '{"n": 1}');
  const watched = await runs("watch", id, "--json");
  expect([watched.code, JSON.parse(watched.stdout.trim().split("\n").at(-1)).payload]).toEqual([0, {
    status: "succeeded",
  }]);
  expect((await client.runs.get(id)).run.output).toBe('{"n":1}');
});

Deno.test("ray runs prints integers past 2^53 exactly", async () => {
  await using project = createProject();
  const daemon = await project.serve();
  await stepsClient(daemon).define("echo", { steps: [], output: "${input}" });
  const input = '{"id":7000000000000000123}';

  const started = await project.ray("runs", "start", "echo", "--input-json", input, "--wait");
  expect(started.stdout).toContain(input);
  const [, id] = /Run (\S+)/.exec(started.stderr);
  expect((await project.ray("runs", "show", id, "--json")).stdout).toContain(`"output":${input}`);
});

Deno.test("on the command line a wait pauses, and a killed at_most_once state needs --force", async () => {
  await using project = createProject({
    "waits/START.sh": `echo '<wait event="go">START</wait>'`,
    "once/workflow.yaml": "state_options: { START: { effect: at_most_once } }",
    "once/START.sh":
      `echo sent >> trace; [ -e go ] || sleep 600; echo '<sleep for="1ms">LAST</sleep>'`,
    "once/LAST.sh": "echo '<result>done</result>'",
  });
  expect(await project.ray("waits")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("ray serve"),
  });
  const first = project.spawn(["once", "--workflow-id", "job"]);
  await until(() => project.read("trace"));
  await first.kill("SIGKILL");
  project.write({ go: "" });
  expect(await project.ray("--resume", "job")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/outcome is unknown.*--force/),
  });
  expect([(await project.ray("--resume", "job", "--force")).stdout, project.lines("trace").length])
    .toEqual(["done\n", 2]);
});

Deno.test("a bad schedule stops start-up with its line and the fix", async () => {
  await using project = createProject();
  const good = '[[schedule]]\nworkflow = "a"\ncron = "0 9 * * *"\n';
  const mistakes = [
    ['cron = "daily"', "6: cron must be"],
    [
      'cron = "* * * * *"\ntimezone = "Paris"',
      '7: timezone must be a time zone, such as "Europe/Paris"',
    ],
    ['cron = "* * * * *"\ntime_zone = "UTC"', '7: unknown key "time_zone". Use one of'],
  ];
  for (const [rest, cause] of mistakes) {
    project.write({ ".raymond/config.toml": `${good}[[schedule]]\nworkflow = "b"\n${rest}` });
    expect((await project.ray("serve")).stderr).toContain(`config.toml:${cause}`);
  }
});

Deno.test("nightly-review: a schedule, a reviewer a file, a choice, CI's event and one release, over a crash", async () => {
  await using model = startMockModel(({ lastUserText }) =>
    `<result>${/\d\.diff/.exec(lastUserText)} is fine</result>`
  );
  using home = createFolder();
  const config = Deno.readTextFileSync(inRepository("examples/nightly-review/config.toml"));
  await using project = createProject(
    { "a.txt": "a", '"><b>.txt': "b" },
    await claudeEnv(model, home.dir),
  );
  project.commitAll();
  project.write({ ".raymond/config.toml": config.replace("0 2 * * *", "* * * * * *") });
  const flags = ["--root", inRepository("examples"), "--dangerously-skip-permissions=false"];
  let daemon = await project.serve(flags);
  const client = new Rayline({ endpoint: daemon.url });
  const lastRunId = await until(async () => (await client.schedules.list())[0].lastRunId);
  const ask = await daemon.run(lastRunId).nextAsk();
  expect(ask.prompt).toMatch(/"1.diff is fine".*"2.diff is fine"/);
  await ask.answer("approve");
  await daemon.run(lastRunId).event("agent_resting", 2);

  await daemon.process.kill("SIGKILL");
  project.write({ ".raymond/config.toml": "" });
  daemon = await project.serve(flags);
  await daemon.post("/v1/api/events", {
    event: "ci_done",
    key: project.git("rev-parse", "HEAD"),
    payload: "passed",
  });
  expect((await daemon.run(lastRunId).ended()).result).toBe(`Published ${project.git("tag")}\n`);
  expect([(await daemon.get("/runs")).body.length, model.requests.length]).toEqual([1, 2]);
});

Deno.test("runs start says when its key started nothing", async () => {
  await using project = createProject();
  await stepsClient(await project.serve()).define("echo", []);
  const start = () => project.ray("runs", "start", "echo", "--idempotency-key", "once");

  const first = await start();
  expect(first).toMatchObject({ code: 0, stderr: "" });
  expect(await start()).toMatchObject({
    code: 0,
    stdout: first.stdout,
    stderr: expect.stringContaining("Nothing new was started"),
  });
});

Deno.test("a program drives a run through a child's ask, and reads only JSON", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "description: Asks once",
    "flow/START.sh": `echo '<ask choices="go:LAST,stop:LAST">Go on?</ask>'`,
    "flow/LAST.sh": 'echo "<print>nearly</print><result>$RAYMOND_INPUT</result>"',
    "bad/workflow.yaml": "name: [",
  });
  const json = async (...args) => {
    const { code, stdout } = await project.ray(...args, "--json");
    return [code, JSON.parse(stdout)];
  };
  expect(await json("inbox")).toMatchObject([1, { error: "unavailable" }]);
  await stepsClient(await project.serve(["--root", "."]))
    .define("outer", [{ id: "inner", kind: "subworkflow", definition: "flow" }]);
  expect((await project.ray("workflows")).stdout)
    .toMatch(/flow +state +Asks once\nouter +step v1\nbad is broken: /);

  const [code, { run_id: id, asks: [ask] }] = await json("runs", "start", "outer", "--wait");
  expect([code, ask.workflow_id, ask.choices]).toEqual([2, "flow", ["go", "stop"]]);
  expect((await project.ray("inbox")).stdout).toContain(`To answer: ${ask.command}`);
  const watch = project.spawn(["runs", "watch", id.slice(-6)]);
  await until(() => watch.stdout.includes(ask.command));
  expect(await json("runs", "answer", ask.run_id.slice(-6), "no"))
    .toMatchObject([1, { error: "bad_request", choices: ["go", "stop"] }]);
  await project.ray(...ask.command.replace("CHOICE", "go").split(" ").slice(1));
  expect(await json("runs", "wait", id)).toMatchObject([0, { status: "succeeded" }]);
  expect((await watch.ended).stdout).toMatch(/^\d\d:\d\d:\d\d {2}Started[^]*Succeeded\n/);

  expect(await json("runs", "list", "--nope")).toMatchObject([1, { error: "bad_request" }]);
  expect(await json("diagram", "flow")).toEqual([0, { text: expect.stringContaining("START") }]);
  expect(await json("flow", "--workflow-id", "here")).toMatchObject([2, { status: "asking" }]);
  expect(await json("--resume", "here", "--input", "go: ok")).toMatchObject([0, { result: "ok" }]);
});

Deno.test("every command has the one --json", () => {
  const all = (command) => [command, ...(command.subcommands ?? []).flatMap(all)];
  const lacking = all(COMMANDS).filter(({ flags }) => flags.json !== JSON_FLAG);
  expect([all(COMMANDS).length > 40, lacking.map(({ usage }) => usage)]).toEqual([true, []]);
});
