// Forks of runs whose agents are the real CLIs. The mock's requests show what each fork knows.

import { expect } from "expect";
import { claudeEnv, KEEP_PERMISSIONS } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { costOf, startMockModel, stepsIn } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";

const FLOW = {
  "flow/START.md": "STEP-start in {{task_folder}}",
  "flow/MIDDLE.md": "STEP-middle STEP-{{input}}",
  "flow/LAST.md": "STEP-last",
};
const REPLIES = {
  "STEP-start": '<goto input="old">MIDDLE</goto>',
  "STEP-middle": "<goto>LAST</goto>",
  "STEP-last": "<result>done</result>",
};

const historyOf = ({ userTexts }) => stepsIn(userTexts);

for (const [backend, envOf] of Object.entries({ claude: claudeEnv, pi: piEnv })) {
  Deno.test(`ray --fork gives ${backend} the conversation of that moment, with the fork's own paths`, async () => {
    await using model = startMockModel(({ lastUserText }) =>
      REPLIES[stepsIn([lastUserText]).split(" ")[0]]
    );
    using home = createFolder();
    const files = { ...FLOW, "flow/workflow.yaml": `backend: ${backend}` };
    await using project = createProject(files, await envOf(model, home.dir));
    const ray = (...args) => project.ray(...args, KEEP_PERMISSIONS);
    await ray("flow", "--workflow-id", "first");

    const forked = await ray(
      ...["--fork", "first", "--at", "MIDDLE", "--input", "new", "--workflow-id", "second"],
    );

    expect(forked).toMatchObject({ code: 0, stdout: "done\n" });
    expect(forked.stderr).toContain("had no workspace");
    expect(model.requests.slice(3).map(historyOf)).toEqual([
      "STEP-start STEP-middle STEP-new",
      "STEP-start STEP-middle STEP-new STEP-last",
    ]);
    expect(JSON.stringify(model.requests[3].body).match(/tasks\/\w+/g)).toEqual(["tasks/second"]);

    await ray("--fork", "first", "--at", "LAST");
    await ray("--fork", "second", "--at", "LAST", "--fresh");
    expect(model.requests.slice(5).map(historyOf))
      .toEqual(["STEP-start STEP-middle STEP-old STEP-last", "STEP-last"]);
  });
}

Deno.test("a fork at a middle step has the conversation and the files of that moment, and nothing later", async () => {
  const NEXT = { start: "<goto>MIDDLE</goto>", middle: "<goto>LAST</goto>" };
  // Each state writes a file that is named for it, and then answers.
  await using model = startMockModel(({ userTexts, followsToolCall }) => {
    const [, step, mark] = [...userTexts.join().matchAll(/STEP-(\w+) MARK-(\w+)/g)].at(-1);
    return followsToolCall
      ? NEXT[step] ?? "<goto>LIST</goto>"
      : { tool: "Write", input: { file_path: `${step}-${mark}.txt`, content: `WROTE-${mark}` } };
  });
  using home = createFolder();
  const flowOf = (mark) => ({
    "flow/MIDDLE.md": `STEP-middle MARK-${mark}`,
    "flow/LAST.md": `STEP-last MARK-${mark}`,
  });
  await using project = createProject({
    ".gitignore": ".raymond\n",
    "flow/workflow.yaml": "workspace: worktree",
    "flow/START.sh": `touch "$RAYMOND_TASK_FOLDER/early"; git commit -q --allow-empty -m early
      echo '<goto>FIRST</goto>'`,
    "flow/FIRST.md": "STEP-start MARK-early",
    ...flowOf("later"),
    "flow/LIST.sh": `seen=$(echo *.txt / $(ls "$RAYMOND_TASK_FOLDER") / $(git log --format=%s))
      touch "$RAYMOND_TASK_FOLDER/later"; git add .; git commit -q -m later
      echo "<result>$seen</result>"`,
  }, await claudeEnv(model, home.dir));
  project.commitAll("Begin");
  const daemon = await project.serve(["--root", ".", KEEP_PERMISSIONS]);
  const original = await daemon.start("flow");
  expect((await original.ended()).result).toBe(
    "last-later.txt middle-later.txt start-early.txt / early / early Begin",
  );
  const before = model.requests.length;
  project.write(flowOf("fork"));

  const forked = await project.ray("runs", "fork", original.id, "--at", "MIDDLE");
  await daemon.call("DELETE", original.path);

  expect(forked).toMatchObject({ code: 0, stderr: "" });
  expect(await daemon.run(forked.stdout.trim()).ended()).toMatchObject({
    result: "last-fork.txt middle-fork.txt start-early.txt / early / early Begin",
    cost_usd: costOf(4),
  });
  expect(project.git("ls-tree", "--name-only", `ray/${original.id}`).match(/\S+\.txt/g))
    .toEqual(["last-later.txt", "middle-later.txt", "start-early.txt"]);
  const sent = model.requests.slice(before).map(({ body }) => JSON.stringify(body.messages));
  expect(sent).toHaveLength(4);
  for (const text of sent) {
    expect(text).toMatch(/MARK-early.*WROTE-early.*MARK-fork/);
    expect(text).not.toMatch(/-later/);
    expect(text).not.toContain(original.id);
  }
});

Deno.test("erasure finds the task folder that was copied for a fork which a crash cut short", async () => {
  await using project = createProject({
    "flow/START.sh": `echo private > "$RAYMOND_TASK_FOLDER/note"; echo '<result>ok</result>'`,
    "flow/workflow.yaml": "name: flow",
    // Once the real tar has unpacked the copy, this one kills the daemon.
    "bin/tar": `#!/bin/bash
      PATH=\${PATH#*:} tar "$@"
      root=$(dirname "$0")/..
      notes=("$root"/.raymond/tasks/*/main/note)
      if ((\${#notes[@]} == 2)); then kill -9 "$(cat "$root/pid")"; fi`,
  });
  const env = { PATH: `${project.path("bin")}:${Deno.env.get("PATH")}` };
  const first = await project.serve(["--root", "."], { env });
  project.write({ pid: String(first.process.pid) });
  const original = await first.start("flow", { correlation: { user_id: "u1" } });
  await original.ended();
  const taskFolders = () => [...Deno.readDirSync(project.path(".raymond/tasks"))];

  await project.ray("runs", "fork", original.id, "--at", "START");
  await until(() => first.process.code !== undefined);
  expect(taskFolders()).toHaveLength(2);

  const second = await project.serve(["--root", "."]);
  expect((await second.call("DELETE", "/v1/api/subjects/u1")).body.runs_erased).toBe(1);
  expect(taskFolders()).toEqual([]);
});

Deno.test("ray --fork does not take over a branch that exists", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "workspace: worktree",
    "flow/START.sh": "echo '<result>ok</result>'",
  });
  project.commitAll("Begin");
  project.git("branch", "ray/mine");
  await project.ray("flow", "--workflow-id", "first");

  const forked = await project.ray("--fork", "first", "--at", "START", "--workflow-id", "mine");

  expect(forked.stderr).toContain('has a branch "ray/mine"');
  expect(project.git("branch", "--list", "ray/*")).toBe("ray/mine");
});
