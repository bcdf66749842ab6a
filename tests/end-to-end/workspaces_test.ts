// Workspaces, with the built executable: on the command line, confined, moved, restored and killed.

import { expect } from "expect";
import { claudeEnv, KEEP_PERMISSIONS } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";
import { DESCRIBE, expectNoWorktree, FIRST_COMMIT, sh } from "../workspaces/repository.ts";
import { canConfine } from "../support/sandbox.ts";

const JOB = ["flow", "--worktree", "--workflow-id", "job"];
const ASK = `echo '<ask next="LAST">Go on?</ask>'`;
const WORK =
  "echo two > a.txt; git commit -qam Two; echo three > a.txt; git add a.txt; echo x > new";

function committed(files, env) {
  const project = createProject(files, env);
  sh(project.dir, FIRST_COMMIT);
  return project;
}

const branchesOf = (project) => project.git("branch", "--format=%(refname:short)").split("\n");

Deno.test("the command line names the branch, or the worktree that it keeps, and reuses neither", async () => {
  await using project = committed({
    "flow/START.sh": `echo two > a.txt; $RAYMOND_INPUT; echo '<result>done</result>'`,
  });
  // As in a git hook.
  const env = { GIT_DIR: project.path(".git"), GIT_INDEX_FILE: project.path(".git/index") };
  const clean = await project.spawn([...JOB, "--input", "git commit -qam Two"], { env }).ended;
  expect(clean.stderr).toContain("Its commits are on the branch ray/job\n");
  expect(project.git("log", "--format=%s") + project.git("status", "--porcelain")).toBe("First");
  expectNoWorktree(project.dir);
  expect((await project.ray(...JOB)).stderr).toContain('has a branch "ray/job". Rename it');

  const dirty = await project.ray("flow", "--worktree", "--workflow-id", "other");
  expect(dirty.stderr).toContain(`Its worktree is ${project.path(".raymond/worktrees/other")},`);
  expect(dirty.stderr).toContain("since it has uncommitted changes");
});

Deno.test("a moved project keeps its worktree, with the files that git ignores", async () => {
  using outside = createFolder();
  await using project = committed({
    "flow/START.sh": `${WORK}; echo deps > ignored; ${ASK}`,
    "flow/LAST.sh": 'git commit -qm Three; echo "<result>$(cat ignored)</result>"',
  });
  await project.ray(...JOB, "--on-ask=pause");
  const moved = outside.path("moved");
  Deno.renameSync(project.dir, moved);
  Deno.mkdirSync(project.dir);
  const resumed = await project.spawn(["--resume", "job", "--input", "yes"], {
    cwd: `../${outside.dir.split("/").at(-1)}/moved`,
  }).ended;
  expect(resumed.stdout).toBe("deps\n");
  expect(sh(moved, "git log --format=%s ray/job")).toBe("Three\nTwo\nFirst");
});

Deno.test({
  name:
    "a confined step commits to its branch, and can change neither the checkout nor another branch",
  ignore: !canConfine,
}, async () => {
  await using project = committed({
    "flow/workflow.yaml": "workspace: {kind: worktree, setup: 'echo deps > ignored'}",
    "flow/START.sh": `{
        git commit -q --allow-empty -m Own; git branch -f main; git branch side; git reset -q HEAD~
        git -C "$RAY_REPOSITORY" branch planted; echo x > "$RAY_REPOSITORY/a.txt"
        echo x > .git/hooks/post-commit; git config core.fsmonitor x; git stash list
      } >&2; echo '<fork workspace="own">CHILD</fork><join>MERGE</join>'`,
    "flow/CHILD.sh": "git commit -q --allow-empty -m Child; echo '<result>done</result>'",
    "flow/MERGE.sh": `git merge -q $RAY_BRANCH.main_child1 && ${WORK}; ${ASK}`,
    "flow/LAST.sh": `found="$(${DESCRIBE}) $(cat ignored)"; git add -A; git commit -qm Last
      echo "<result>$found</result>"`,
  });
  const asked = await project.ray(...JOB, "--sandbox", "--on-ask=pause");
  expect(asked.stdout).toContain("Go on?");
  const worktree = project.path(".raymond/worktrees/job");
  expect(sh(worktree, "ls .git/hooks 2>/dev/null; git config core.fsmonitor || true")).toBe("");
  expect(project.git("log", "--format=%s", "ray/job")).toBe("Two\nChild\nFirst");
  const files = sh(worktree, DESCRIBE);
  const fork = await project.ray("--fork", "job", "--at", "MERGE", "--workflow-id", "copy");
  expect(fork.stdout).toContain("Go on?");
  expect((await project.ray("--resume", "copy", "--input", "yes")).stdout).toContain(" deps\n");

  expect((await project.ray("--resume", "job", "--input", "yes")).stdout).toBe(`${files} deps\n`);
  expect(project.git("log", "--format=%s", "main") + project.git("status", "--porcelain"))
    .toBe("First");
  const own = branchesOf(project).filter((name) => !name.startsWith("ray/copy"));
  expect(own).toEqual([
    "main",
    "ray/job",
    expect.stringMatching(/^ray\/job\.main-\w{7}$/),
    "ray/job.main_child1",
  ]);
  expect(project.git("show", "-s", "--format=%s", own[2])).toBe("Own");
  expectNoWorktree(project.dir);
});

Deno.test(
  { name: "a run that began in the open can go on confined", ignore: !canConfine },
  async () => {
    await using project = committed({
      "flow/START.sh": `${WORK}; ${ASK}`,
      "flow/LAST.sh": `git add new; git commit -qm Three && echo '<result>done</result>'`,
    });
    await project.ray(...JOB, "--on-ask=pause");
    expect((await project.ray("--resume", "job", "--sandbox", "--input", "yes")).stdout).toBe(
      "done\n",
    );
    expect(project.git("show", "ray/job:a.txt", "ray/job:new")).toBe("three\nx");
    expectNoWorktree(project.dir);
  },
);

Deno.test(
  { name: "a confined Claude Code commits in its worktree", ignore: !canConfine },
  async () => {
    await using model = startMockModel(({ followsToolCall }) =>
      followsToolCall
        ? "<result>done</result>"
        : { tool: "Bash", input: { command: "git commit --allow-empty -m Agent" } }
    );
    using home = createFolder();
    const env = await claudeEnv(model, home.dir, { allow: ["Bash(git:*)"] });
    await using project = committed({ "flow/START.md": "Commit." }, env);
    expect((await project.ray(...JOB, "--sandbox", KEEP_PERMISSIONS)).stdout).toBe("done\n");
    expect(project.git("log", "--format=%s", "ray/job")).toBe("Agent\nFirst");
    expectNoWorktree(project.dir);
  },
);

Deno.test("a waiting run's backup goes on in a fresh clone, with its conversation and its uncommitted files", async () => {
  await using model = startMockModel(({ lastUserText, followsToolCall }) => {
    const isFirst = lastUserText.includes("STEP-start");
    if (followsToolCall) return isFirst ? '<ask next="LAST">Go on?</ask>' : "<result>done</result>";
    return { tool: "Bash", input: { command: isFirst ? "bash work.sh" : "bash look.sh" } };
  });
  using outside = createFolder();
  const envOf = (home) => claudeEnv(model, outside.path(home), { allow: ["Bash(bash:*)"] });
  await using first = committed({
    "flow/workflow.yaml": "workspace: worktree",
    "flow/START.md": "STEP-start",
    "flow/LAST.md": "STEP-last",
    "work.sh": `${WORK}; echo noted > "$RAYMOND_TASK_FOLDER/note"; ${DESCRIBE}`,
    "look.sh": `${DESCRIBE}; cat "$RAYMOND_TASK_FOLDER/note"`,
  }, await envOf("old"));
  const started = await (await first.serve(["--root", ".", KEEP_PERMISSIONS])).start("flow");
  await started.nextAsk();
  expect((await first.ray("backup", outside.path("backup"))).code).toBe(0);

  await using second = createProject({}, await envOf("new"));
  second.remove(".git");
  second.git("clone", "--quiet", "--no-local", "--single-branch", first.dir, ".");
  expect((await second.ray("restore", outside.path("backup"))).code).toBe(0);
  const run = (await second.serve(["--root", ".", KEEP_PERMISSIONS])).run(started.id);
  await (await run.nextAsk()).answer("yes");

  expect((await run.ended()).result).toBe("done");
  const { userTexts, toolResults: [before, after] } = model.requests.at(-1);
  expect(userTexts.join()).toMatch(/STEP-start.*STEP-last/s);
  expect(before).toMatch(/^\d+ \d+$/);
  expect(after).toBe(`${before}\nnoted`);
  expect(second.git("log", "--format=%s", `ray/${run.id}`)).toBe("Two\nFirst");
  expect(second.read(`.raymond/worktrees/${run.id}/new`)).toBe("x\n");
});

// It stands in for git, and at the chosen call of ray's own kills ray and the script that made it.
// At every other point that git has been started, and dies half-way.
const KILLING_GIT = `#!/bin/bash
real=$(PATH=\${PATH#*:} type -P git) here=\${0%/*}
if [[ $GIT_ALLOW_PROTOCOL && -e $here/point ]]; then
  echo >> "$here/calls"
  if (($(wc -l < "$here/calls") == $(<"$here/point"))); then
    (($(<"$here/point") % 2)) || { "$real" "$@" <&0 & sleep 0.002; }
    kill -9 $(<"$here/pid") 0
  fi
fi
exec "$real" "$@"`;

/** Gives how many calls of git there were. */
async function killAt(point) {
  using tools = createFolder({ git: KILLING_GIT, point: String(point) });
  await using project = committed({
    "flow/START.sh": `echo draft > draft; echo note > "$RAYMOND_TASK_FOLDER/note"
      echo '<goto>LAST</goto>'`,
    "flow/LAST.sh": `cp "$RAYMOND_TASK_FOLDER/note" .; git add -A; git commit -qm Work
      echo '<result>done</result>'`,
    "next/START.sh": "echo '<result>done</result>'",
  }, { PATH: `${tools.dir}:${Deno.env.get("PATH")}` });
  const killed = project.spawn(JOB);
  tools.write({ pid: String(killed.pid) });
  const { code, stderr } = await killed.ended;
  tools.remove("point");
  const calls = tools.read("calls").length;
  if (code !== 0) {
    const again = await project.ray(...stderr.includes("Run job") ? ["--resume", "job"] : JOB);
    // It had ended, and the next run sees to its worktree.
    if (again.stderr.includes("already completed")) await project.ray("next");
    else expect(again).toMatchObject({ code: 0, stdout: "done\n" });
  }
  expect(project.git("log", "--format=%s", "ray/job")).toBe("Work\nFirst");
  expect(project.git("show", "ray/job:draft", "ray/job:note")).toBe("draft\nnote");
  expect(sh(project.dir, "git status --porcelain; find .git -name '*.lock'; git fsck")).toBe("");
  expectNoWorktree(project.dir);
  return calls;
}

Deno.test("kill -9 while a worktree is made, checkpointed or removed loses nothing and leaves nothing", async (test) => {
  const calls = await killAt(0);
  expect(calls).toBeGreaterThan(40);
  const stride = Number(Deno.env.get("KILL_STRIDE") ?? 13);
  for (let point = calls; point > 0; point -= stride) {
    await test.step(`at call ${point} of git`, async () => void await killAt(point));
  }
});
