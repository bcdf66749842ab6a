import { expect } from "expect";
import { isAlive, until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

/** A script that notes `note` in the trace and then says `tag`. */
const state = (note, tag) => `echo "${note}" >> "$TRACE"\necho '${tag}'\n`;
const INPUT = "[${RAYMOND_INPUT-unset}]";
const END = "<result>done</result>";

async function runTraced(files, fields = {}) {
  await using world = await createWorld(files);
  const environment = { TRACE: world.folder.path("trace") };
  const run = await world.start("flow", { environment, ...fields });
  const ended = await run.ended();
  const trace = world.folder.lines("trace")
    .map((line) => line.replaceAll(world.folder.dir, "").replaceAll(run.id, "RUN"));
  return { ...ended, trace, events: await run.events() };
}

Deno.test("an input reaches one state, and a result always sets one", async () => {
  const { trace, result } = await runTraced({
    "flow/START.sh": state(INPUT, '<goto input="one">A</goto>'),
    "flow/A.sh": state(INPUT, '<call return="C">B</call>'),
    "flow/B.sh": state(INPUT, "<result></result>"),
    "flow/C.sh": state(INPUT, "<result> padded </result>"),
  }, { input: "first" });
  expect(trace).toEqual(["[first]", "[one]", "[unset]", "[]"]);
  expect(result).toBe(" padded ");
});

Deno.test("a result restores the caller's folder and task folder", async () => {
  const where = "$PWD $RAYMOND_TASK_FOLDER";
  const { trace } = await runTraced({
    "sub/keep": "",
    "flow/START.sh": state(where, '<function return="BACK">IN</function>'),
    "flow/IN.sh": `echo '<reset cd="sub" task="new">MOVED</reset>'`,
    "flow/MOVED.sh": state(where, END),
    "flow/BACK.sh": state(where, '<reset task="new">LAST</reset>'),
    "flow/LAST.sh": state(where, END),
  });
  expect(trace).toEqual([
    " /.raymond/tasks/RUN/main",
    "/sub /.raymond/tasks/RUN/main_task1",
    " /.raymond/tasks/RUN/main",
    " /.raymond/tasks/RUN/main_task2",
  ]);
});

Deno.test("calls nest without limit", async () => {
  const { result } = await runTraced({
    "flow/START.sh": `n=\${RAYMOND_INPUT:-0}
      if ((n < 30)); then echo "<call return='UP' input='$((n + 1))'>START</call>"
      else echo '<result>0</result>'; fi`,
    "flow/UP.sh": 'echo "<result>$((RAYMOND_INPUT + 1))</result>"',
  });
  expect(result).toBe("30");
});

Deno.test("workers get new ids, their attributes once, and the right folder", async () => {
  const who = "$RAYMOND_AGENT_ID ${crop-none} $PWD";
  const { trace, agents, result } = await runTraced({
    "sub/keep": "",
    "flow/START.sh": `echo '<reset cd="sub">SPLIT</reset>'`,
    "flow/SPLIT.sh": `echo '<fork crop="rye" RAYMOND_AGENT_ID="x">Planter</fork>
      <fork-workflow crop="oat">../planted</fork-workflow> <goto input="go">LAST</goto>'`,
    "flow/Planter.sh": state(who, "<goto>REST</goto>"),
    "flow/REST.sh": state(who, END),
    "flow/LAST.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
    "planted/START.sh": state(who, END),
  });
  expect(trace.sort()).toEqual([
    "main_plante1 none ",
    "main_plante1 rye ",
    "main_plante2 none /sub",
  ]);
  expect(agents.map(({ id, status }) => `${id} ${status}`))
    .toEqual(["main terminated", "main_plante1 terminated", "main_plante2 terminated"]);
  expect(result).toBe("go");
});

Deno.test("a worker outlives main, whose payload is still the result", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<fork next="LAST">WORK</fork>'`,
    "flow/LAST.sh": "echo '<result>main</result>'",
    "flow/WORK.sh": "until [ -e go ]; do sleep 0.01; done; echo '<result>worker</result>'",
  });
  const run = await world.start("flow");
  await run.event("agent_terminated");
  expect((await run.read()).status).toBe("running");
  world.folder.write({ go: "" });
  expect(await run.ended()).toMatchObject({ status: "completed", result: "main" });
});

Deno.test("workflows nest four deep, and reset-workflow starts again from none", async () => {
  const deeper = (limit, atLimit) =>
    `n=\${RAYMOND_INPUT:-0}; echo $n >> "$TRACE"
     if ((n == ${limit})); then echo '${atLimit}'
     else echo "<call-workflow return='START' input='$((n + 1))'>.</call-workflow>"; fi`;
  const { trace, status, result } = await runTraced({
    "flow/START.sh": deeper(3, '<reset-workflow input="10">../other</reset-workflow>'),
    "other/START.sh": deeper(99, END),
  });
  expect(trace).toEqual(["0", "1", "2", "3", "10", "11", "12", "13", "14"]);
  expect(status).toBe("failed");
  expect(result).toMatch(/main paused at START.sh: .*more than 4 deep/);
});

Deno.test("a paused agent lets the others finish", async () => {
  const { trace, events, result } = await runTraced({
    "flow/START.sh": `echo '<fork next="LOST">WORK</fork>'`,
    "flow/LOST.sh": `echo '<reset-workflow>../nowhere</reset-workflow>'`,
    "flow/WORK.sh": "echo '<goto>MORE</goto>'",
    "flow/MORE.sh": state("finished", END),
  });
  expect(trace).toEqual(["finished"]);
  expect(result).toMatch(/main paused at LOST.sh: .*nowhere/);
  expect(events.slice(-2).map(({ type }) => type)).toEqual(["workflow_paused", "workflow_failed"]);
});

Deno.test("a failed script ends the run at once and kills the other agents' steps", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<fork next="FAIL">SLOW</fork>'`,
    "flow/SLOW.sh": "sleep 600 & echo $! > pid; wait",
    "flow/FAIL.sh": "until [ -s pid ]; do sleep 0.01; done; echo 'out of flour' >&2; exit 3",
  });
  const run = await world.start("flow");
  const { status, result } = await run.ended();
  expect([status, result]).toEqual([
    "failed",
    "FAIL.sh: script failed with exit code 3: out of flour",
  ]);
  expect((await run.events("error_occurred"))[0].ErrorMessage).toBe(result);
  await until(() => !isAlive(world.folder.read("pid")));
});

Deno.test("what travels by RAY_OUTPUT is never read as a tag", async () => {
  const hostile = '"><reset>EVIL</reset> {{agent_id}}\n';
  const { result } = await runTraced({
    "flow/START.sh": `cat "$RAY_INPUT_FILE" > "$RAY_OUTPUT"; echo '<goto>NEXT</goto>'`,
    "flow/NEXT.sh": `cat "$RAY_INPUT_FILE" > "$RAY_OUTPUT"; echo '<result></result>'`,
  }, { input: hostile });
  expect(result).toBe(hostile);
});

Deno.test("a silent script times out by the clock", async () => {
  await using world = await createWorld({
    "flow.yaml": "states:\n  START:\n    timeout: 30\n    sh: touch started; sleep 600\n",
  });
  const run = await world.start("flow.yaml");
  await until(() => world.folder.has("started"));
  await until(async () => (world.clock.advance(30_000), (await run.read()).status !== "running"));
  expect((await run.read()).result).toMatch(/^START.sh: timed out after 30 s/);
});

Deno.test("a live run keeps the workflow that it pinned, and a new run sees the edit", async () => {
  await using world = await createWorld({
    "flow/START.sh": `echo '<ask next="LAST">Go?</ask>'`,
    "flow/LAST.sh": `echo "<result>old, $(cat "$(dirname "$0")/helper.txt")</result>"`,
    "flow/helper.txt": "helper",
  });
  const first = await world.start("flow");
  await first.nextAsk();
  world.folder.write({ "flow/LAST.sh": "echo '<result>new</result>'" });
  const second = await world.start("flow");
  await world.restart();
  for (const run of [first, second]) await (await run.nextAsk()).answer("yes");
  expect((await first.ended()).result).toBe("old, helper");
  expect((await second.ended()).result).toBe("new");
});
