import { expect } from "expect";
import { createProject, RAY } from "../support/ray.ts";
import { isAlive, until } from "../support/until.ts";

const ECHO = {
  "flow/START.sh": 'echo "<print>working</print><result>[${RAYMOND_INPUT-unset}]</result>"',
};
const BLOCKED = {
  "flow/START.sh": `echo start >> trace; echo '<goto>WAIT</goto>'`,
  "flow/WAIT.sh":
    `echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo '<result>done</result>'`,
};

Deno.test("stdout has the prints and the result, and nothing else", async () => {
  await using project = createProject(ECHO);
  const ran = await project.ray("--quiet", "flow", "--input", "--verbose");
  expect(ran).toMatchObject({ code: 0, stdout: "working\n[--verbose]\n" });
  expect(ran.stderr).toContain("START.sh");
  expect(ran.stderr).not.toContain("\x1b");
  expect((await project.ray("flow", "--input=", "--on-ask=pause")).stdout).toBe("[]\n");
  expect(project.git("status", "--short")).toBe("?? flow/");
});

Deno.test("a bad command line gives one message and starts nothing", async () => {
  await using project = createProject(ECHO);
  const mistakes = [
    [
      ["flow", "--budget", "-1"],
      '--budget must be a number of US dollars, 0 or more (0 is unlimited), not "-1"',
    ],
    [["flow", "--budget", ""], "--budget must be"],
    [["flow", "--state-dir", ""], "--state-dir must have a value"],
    [["serve", "--root", "", "--root", "flow"], '--root must have a value, not ""'],
    [["flow", "--budgit", "1"], "Did you mean --budget?"],
    [["flow", "--effort", "huge"], "low, medium, high, xhigh, max"],
    [["flow", "--quiet=perhaps"], "--quiet must be true or false"],
    [["flow", "--max-time", "5"], "a duration such as"],
    [["flow", "--workflow-id", "a/b"], "letters, digits"],
    [["flow", "--on-ask=prompt"], "needs a terminal"],
    [["flow", "--resume", "job"], "cannot be given together"],
    [["--resume", "job"], 'workflow "job" not found'],
    [["absent"], "absent"],
    [["--sandbox", "serve"], "--sandbox comes before the command"],
    [["serve", "--data", "x.db", "list"], "--data comes before the command"],
    [["diagarm", "flow"], "Did you mean diagram?"],
    [["flow", "the tide"], "--input TEXT"],
  ];
  for (const [args, cause] of mistakes) {
    const { code, stderr } = await project.ray(...args);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^Error: .*\n$/)]);
    expect(stderr).toContain(cause);
  }
  expect(project.has(".raymond")).toBe(false);
});

Deno.test("a paused ask names its files, and the command that answers it", async () => {
  await using project = createProject({
    "flow/START.sh": `echo draft > "$RAYMOND_TASK_FOLDER/notes"
      echo '<ask choices="ship it:NAME,no:START" display_files="notes">Ship?</ask>'`,
    "flow/NAME.sh": `echo '<ask next="END">As what?</ask>'`,
    "flow/END.sh": `echo "<result>$RAYMOND_INPUT</result>"`,
  });
  const answer = ({ resume }, text) => {
    const script = `ray() { "$0" "$@"; }; ${resume.replace(/\[.*\]/, text)}`;
    return project.spawn(["-c", script, RAY], { program: "bash" }).ended;
  };
  const choice = JSON.parse((await project.ray("flow", "--on-ask=pause")).stdout);
  expect(choice.asking.files.map((path) => Deno.readTextFileSync(path))).toEqual(["draft\n"]);
  expect(choice.resume).toContain("--choice");
  const name = JSON.parse((await answer(choice, "ship it")).stdout);
  expect(await answer(name, "version 2")).toMatchObject({ code: 0, stdout: "version 2\n" });
});

Deno.test("asks are answered one at a time, and nothing runs until the last", async () => {
  await using project = createProject({
    "flow/START.sh": `echo '<fork>ASK</fork><fork>STEP</fork><goto>ASK</goto>'`,
    "flow/ASK.sh": `echo '<ask next="NEXT" timeout="1ms">Which?</ask>'`,
    "flow/STEP.sh":
      `until [ "$(grep -sc ' ask ' .raymond/debug/job/transitions.log)" = 2 ]; do sleep 0.01; done
      echo '<goto input="held">NEXT</goto>'`,
    "flow/NEXT.sh": `echo "$RAYMOND_AGENT_ID [$RAYMOND_INPUT]" >> trace; echo '<result></result>'`,
  });
  const first = await project.ray("flow", "--on-ask", "pause", "--workflow-id", "job");
  const report = JSON.parse(first.stdout);
  expect([first.code, Object.keys(report)])
    .toEqual([2, ["status", "run_id", "workflow", "asking", "pending_count", "resume"]]);
  expect(report).toMatchObject({
    workflow: "flow",
    pending_count: 1,
    asking: { prompt: "Which?" },
  });
  expect((await project.ray("--resume", "job")).stdout).toBe(first.stdout);
  expect((await project.ray("--status", "job")).stdout).toContain("  main at ASK.sh [asking]\n");

  const second = JSON.parse((await project.ray("--resume", "job", "--input", "")).stdout);
  expect([second.pending_count, project.has("trace")]).toEqual([0, false]);
  expect((await project.ray("--resume", "job", "--input", "blue")).code).toBe(0);
  expect(project.lines("trace").sort()).toEqual(
    [`${report.asking.agent_id} []`, `${second.asking.agent_id} [blue]`, "main_step2 [held]"]
      .sort(),
  );
});

Deno.test("a resume picks up the fix, and repeats only the state that failed", async () => {
  await using project = createProject({
    "flow/START.sh":
      `echo start >> trace; echo '<fork next="END" crop="rye" input="row">SOW</fork>'`,
    "flow/END.sh": "echo '<result>done</result>'",
    "flow/SOW.sh": "exit 4",
  });
  expect((await project.ray("flow", "--workflow-id", "job", "--budget", "3")).stderr)
    .toContain("Error: SOW.sh: script failed with exit code 4\nContinue with: ray --resume job\n");
  expect((await project.ray("--list")).stdout).toBe("job\n");
  expect((await project.ray("flow", "--workflow-id", "job")).stderr).toContain("already exists");
  expect((await project.ray("--resume", "job", "--input", "x")).stderr).toContain("--input");

  project.write({
    "flow/SOW.sh": `echo "$crop $RAYMOND_INPUT" >> trace; echo '<result></result>'`,
  });
  const resumed = await project.ray("--resume", "job", "--budget", "5");
  expect(resumed).toMatchObject({
    code: 0,
    stdout: "done\n",
    stderr: expect.stringMatching(/Changed.*: SOW.sh\n/),
  });
  expect(project.lines("trace")).toEqual(["start", "rye row"]);
  expect((await project.ray("--status", "job")).stdout).toContain(
    "Budget:   $5.00 (used: $0.0000)",
  );
  expect((await project.ray("--recover")).stdout).toBe("No recoverable workflows found.\n");
  expect((await project.ray("--resume", "job")).stderr).toContain("already completed");
  expect((await project.ray("flow/END", "--workflow-id", "job")).code).toBe(0);
});

Deno.test("an ask that went with a failed run is put again, without running its state again", async () => {
  await using project = createProject({
    "flow/START.sh": `echo '<fork next="ASK">FAIL</fork>'`,
    "flow/ASK.sh": `echo asked >> trace; echo '<ask next="END">Well?</ask>'`,
    "flow/END.sh": "echo '<result>done</result>'",
    "flow/FAIL.sh": `until grep -sq ' ask ' .raymond/debug/job/transitions.log; do sleep 0.01; done
      [ -e mended ] && echo '<result></result>'`,
  });
  expect((await project.ray("flow", "--on-ask=pause", "--workflow-id", "job")).code).toBe(1);
  project.write({ mended: "" });
  expect((await project.ray("--resume", "job")).code).toBe(2);
  expect((await project.ray("--resume", "job", "--input", "ok")).stdout).toBe("done\n");
  expect(project.lines("trace")).toEqual(["asked"]);
});

Deno.test("one process executes a run; a signal stops it and leaves it resumable", async () => {
  await using project = createProject({
    ...BLOCKED,
    "other/START.sh": "echo '<result>free</result>'",
  });
  const running = project.spawn(["flow", "--workflow-id", "job"]);
  const pid = await until(() => project.read("pid"));
  expect((await project.ray("--resume", "job")).stderr).toContain("another ray process");
  expect((await project.ray("other")).stdout).toBe("free\n");

  expect(await running.kill("SIGINT")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("SIGINT"),
  });
  expect(isAlive(pid)).toBe(false);
  expect((await project.ray("--resume", "job", "--max-time", "200ms")).stderr).toContain(
    "stopped by --max-time",
  );
  project.write({ go: "" });
  expect((await project.ray("--resume", "job")).stdout).toBe("done\n");
  expect(project.lines("trace")).toEqual(["start"]);
});

Deno.test("processes that start together share a new pool", async () => {
  await using project = createProject(ECHO);
  const all = await Promise.all(
    ["a", "b", "c", "d"].map((input) => project.ray("flow", "--input", input)),
  );
  expect(all.map(({ stdout }) => stdout.at(-3))).toEqual(["a", "b", "c", "d"]);
});

Deno.test("a nested ray sees nothing of the outer run's input", async () => {
  await using project = createProject({
    ...ECHO,
    "outer/START.sh": `"${RAY}" flow > "$RAY_OUTPUT"; echo '<result></result>'`,
  });
  expect((await project.ray("outer", "--input", "outer's")).stdout).toBe("working\n[unset]\n");
});

Deno.test("a workflow saved with CRLF and a byte-order mark runs as a clean one", async () => {
  const windows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  await using project = createProject({
    ".raymond/config.toml": windows('[raymond]\ntask_folder_pattern = "wörk/{{agent_id}}"\n'),
    "my flöw/workflow.yaml": windows("name: Mine\n"),
    "my flöw/START.sh": windows(
      `if true; then\n  echo "<result>\${0##*/} \${RAYMOND_TASK_FOLDER#$PWD}</result>"\nfi\n`,
    ),
  });
  expect(await project.ray("my flöw")).toMatchObject({
    code: 0,
    stdout: "START.sh /.raymond/wörk/main\n",
  });
});

Deno.test("a conversation's size is read from Claude Code's log", async () => {
  const reply = (usage, more) => JSON.stringify({ type: "assistant", message: { usage }, ...more });
  await using project = createProject({
    "home/.claude/projects/p/abc.jsonl": [
      reply({ input_tokens: 9 }),
      reply({
        input_tokens: 1,
        cache_read_input_tokens: 20,
        cache_creation_input_tokens: 300,
        output_tokens: 4000,
      }),
      "{broken",
      reply({ input_tokens: 7 }, { isSidechain: true }),
    ].join("\n"),
  });
  const size = (id) =>
    project.spawn(["--claude_context_for_session", id], { env: { HOME: project.path("home") } })
      .ended;
  expect((await size("abc")).stdout).toBe("4321\n");
  expect([(await size("absent")).code, (await size("../p/abc")).code]).toEqual([1, 1]);
});

Deno.test("version, help and completion", async () => {
  await using project = createProject();
  expect((await project.ray("-v")).stdout).toMatch(/^ray version \d+\.\d+\.\d+\n$/);
  expect((await project.ray("help", "serve")).stdout).toContain("--root <DIR>");
  project.write({ "ray.bash": (await project.ray("completion", "bash")).stdout });
  const completing =
    '. ./ray.bash; COMP_WORDS=(ray serve --la); COMP_CWORD=2; _ray; echo "${COMPREPLY[@]}"';
  expect((await project.spawn(["-c", completing], { program: "bash" }).ended).stdout).toBe(
    "--launch\n",
  );
  const deeper = completing.replace("serve --la); COMP_CWORD=2", "runs start --wa); COMP_CWORD=3");
  expect((await project.spawn(["-c", deeper], { program: "bash" }).ended).stdout).toMatch(/^--wa/);
  expect((await project.ray("runs", "fork")).stderr).toContain("See ray runs fork --help");
});

Deno.test("a result reaches a slow, non-blocking pipe whole, and a full disk is an error", async () => {
  await using project = createProject({
    "flow/START.sh":
      `head -c 300000 /dev/zero | tr '\\0' x > "$RAY_OUTPUT"; echo '<result></result>'`,
    "wrap.cjs":
      `require("child_process").spawn("${RAY}", ["flow", "--workflow-id", "a"], { stdio: "inherit" }); process.stdout.write("")`,
  });
  const slowly = "until grep -sq Completed log; do sleep 0.05; done; wc -c";
  const shell = async (line) =>
    (await project.spawn(["-c", line], { program: "bash" }).ended).stdout.trim();
  expect(await shell(`node wrap.cjs 2> log | (${slowly})`)).toBe("300001");
  if (Deno.build.os === "linux") {
    expect(await shell(`"${RAY}" flow > /dev/full; echo $?`)).toBe("1");
  }
});

Deno.test("--resume takes a choice apart from its comment", async () => {
  await using project = createProject({
    "flow/START.sh": `echo '<ask choices="approve:SHIP,approve with changes:FIX">Ship?</ask>'`,
    "flow/SHIP.sh": 'echo "<result>shipped $RAYMOND_INPUT</result>"',
    "flow/FIX.sh": "exit 1",
  });
  const refused = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
  const resume = (...flags) => project.ray("--resume", "job", ...flags);
  expect(await project.ray("flow", "--choice", "approve")).toMatchObject(refused("--resume"));
  await project.ray("flow", "--workflow-id", "job", "--on-ask=pause");

  expect(await resume("--choice", "maybe")).toMatchObject(refused("one of: approve, approve with"));
  expect(await resume("--choice", "approve", "--input", "with changes to come"))
    .toMatchObject({ code: 0, stdout: "shipped with changes to come\n" });
});

Deno.test("a short id names a run of the command line, unless several have it", async () => {
  await using project = createProject({
    "flow/START.sh": `echo '<ask next="END">Well?</ask>'`,
    "flow/END.sh": `echo "<result>$RAYMOND_INPUT</result>"`,
  });
  const start = (id) => project.ray("flow", "--on-ask=pause", "--workflow-id", id);
  await start("first-abc123");
  expect((await project.ray("--resume", "abc123", "--input", "yes")).stdout).toBe("yes\n");
  await start("second-abc123");
  expect((await project.ray("--status", "abc123")).stderr).toContain("Several runs' ids end in");
});
