// A run's worktree and branch, from the start to what is left at the end.

import { expect } from "expect";
import { Rayline } from "../../sdk/mod.ts";
import { execute } from "../support/postgres.ts";
import { canConfine } from "../support/sandbox.ts";
import { runSql } from "../support/sqlite.ts";
import { until } from "../support/until.ts";
import { createRepository, expectNoWorktree, sh } from "./repository.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
const ASK = `echo '<ask next="LAST">Go on?</ask>'`;
const DONE = "echo '<result>done</result>'";
const COMMIT = "git add -A; git commit -qm Work";
const USERS_STATE = "git status --porcelain; git rev-parse HEAD; git stash list; git diff HEAD; " +
  "cksum .git/config; git ls-files -s";

Deno.test("five runs commit to branches of their own, and leave the user's checkout as it was", async () => {
  await using world = await createRepository({
    "START.sh": `echo "$RAYMOND_INPUT" >> a.txt; ${COMMIT}; echo '<goto>TELL</goto>'`,
    "TELL.md": "{{branch}} {{base}} {{repository}}",
    "LAST.sh": 'echo "<result>$RAY_BRANCH $RAY_BASE $RAY_REPOSITORY</result>"',
  }, { model: () => "<goto>LAST</goto>" });
  world.sh("echo stashed > a.txt; git stash -q; echo staged > a.txt; git add a.txt; echo x > new");
  const before = world.sh(USERS_STATE);
  const base = world.sh("git rev-parse HEAD");

  const runs = await Promise.all([..."abcde"].map((input) => world.start("flow", { input })));
  for (const [index, run] of runs.entries()) {
    const branch = `ray/${run.id}`;
    expect(await world.closed(run)).toEqual([{ agent_id: "main", branch, base }]);
    const told = `${branch} ${base} ${world.folder.dir}`;
    expect((await run.read()).result).toBe(told);
    expect(world.turns.map(({ prompt }) => prompt)).toContain(told);
    expect(world.sh(`git show ${branch}:a.txt`)).toBe(`one\n${"abcde"[index]}`);
  }
  expect(world.sh(USERS_STATE)).toBe(before);
  expectNoWorktree(world.folder.dir);
});

for (const isConfined of canConfine ? [false, true] : [false]) {
  Deno.test(`a step that is cut off leaves no lock of git's in the way, confined: ${isConfined}`, async () => {
    const sandbox = isConfined
      ? { bwrap: sh("/", "type -P bwrap"), read: [], write: [], network: false }
      : undefined;
    await using world = await createRepository({
      // The hook kills git while it holds the locks of the index, HEAD and the branch.
      "START.sh": `set -e; echo two > a.txt
        if mkdir ignored-hooks; then
          printf '#!/bin/sh\\nkill -9 $PPID' > ignored-hooks/reference-transaction
          chmod +x ignored-hooks/*
          git -c core.hooksPath=ignored-hooks commit -qam Lost || touch ignored-killed
          sleep 600
        fi
        git commit -qam Work; ${ASK}`,
      "LAST.sh": 'echo "<result>$(ls "$(git rev-parse --git-dir)" | grep lock)</result>"',
    }, { sandbox, confinesEveryRun: isConfined });
    const run = await world.start("flow");
    const tree = `.raymond/worktrees/${run.id}`;
    await until(() => world.folder.has(`${tree}/ignored-killed`));
    expect(world.sh(`find .git ${tree}/.git -name '*.lock' | wc -l`)).toBe("3");
    expect(world.folder.has(`${tree}/.git/index.lock`)).toBe(isConfined);
    await world.restart();
    const ask = await run.nextAsk();
    expect(world.sh(`git show ray/${run.id}:a.txt`)).toBe("two");

    // That step ended by itself, so this one is a person's.
    world.sh(`cd ${tree}; touch "$(git rev-parse --git-dir)/index.lock"`);
    await ask.answer("yes");
    expect((await run.ended()).result).toBe("index.lock");
  });
}

Deno.test("a start may ask for a worktree, which begins in the same subfolder, and an empty branch goes", async () => {
  await using world = await createRepository(
    { "START.sh": 'echo "<result>$(git rev-parse --show-prefix) $RAY_BRANCH</result>"' },
    { manifest: "working_directory: flow" },
  );
  expect((await (await world.start("flow")).ended()).result).toBe("flow/ ");
  const run = await world.start("flow", { worktree: true });
  expect(await world.closed(run)).toEqual([]);
  expect((await run.read()).result).toBe(`flow/ ray/${run.id}`);
  expect(world.sh("git branch --format='%(refname:short)'")).toBe("main");
  expectNoWorktree(world.folder.dir);
});

Deno.test("a cancelled run's worktree goes, and a retry has the files of the step that was cut off", async () => {
  await using world = await createRepository({
    "START.sh": `[ -e half ] && echo "<result>$(<half)</result>" && exit
      echo way > half; touch "$RAY_REPOSITORY/ignored-mark"; sleep 600`,
  });
  const run = await world.start("flow");
  await until(() => world.folder.has("ignored-mark"));
  await run.cancel();
  expect(await world.closed(run)).toEqual([]);
  expectNoWorktree(world.folder.dir);
  await world.post(`${run.path}/retry`);
  expect((await run.ended()).result).toBe("way");
});

for (
  const [ending, reason] of [[DONE, "it has uncommitted changes"], ["exit 1", "the run failed"]]
) {
  Deno.test(`a worktree stays as long as the debug output if ${reason}`, async () => {
    await using world = await createRepository({ "START.sh": `echo draft > draft; ${ending}` });
    const run = await world.start("flow");
    const [{ path, kept_because }] = await world.closed(run);
    expect(kept_because).toBe(reason);
    await world.restart({ downMs: 13 * DAY_MS });
    await world.daemon.maintenance.settled();
    expect(sh(path, "cat draft")).toBe("draft");

    world.clock.advance(DAY_MS + 1);
    await until(async () => !await world.workspacesOf(run));
    expectNoWorktree(world.folder.dir);
  });
}

Deno.test("what no checkpoint holds is never removed: a nested repository, or a later edit", async () => {
  await using world = await createRepository({
    "START.sh": `if [ "$RAYMOND_INPUT" ]; then git init -q inner; echo x > inner/x; fi
      echo draft > draft; ${ASK}`,
    "LAST.sh": DONE,
  });
  const nested = await world.start("flow", { input: "nested" });
  await nested.nextAsk();
  await nested.cancel();
  const [{ path, kept_because }] = await world.closed(nested);
  expect(kept_because).toBe("no checkpoint can hold its inner/");

  const [edited, untouched] = [await world.start("flow"), await world.start("flow")];
  for (const run of [edited, untouched]) await (await run.nextAsk()).answer("yes");
  const [[mine], [other]] = [await world.closed(edited), await world.closed(untouched)];
  sh(mine.path, "echo mine > draft");
  for (const run of [nested, edited, untouched]) await world.call("DELETE", run.path);
  expect(sh(path, "cat inner/x") + sh(mine.path, "cat draft")).toBe("xmine");
  expect(world.sh(`test -e '${other.path}' || echo gone`)).toBe("gone");
  expect(world.logged.map(({ message }) => message).join()).toContain(
    `${mine.path} (it has changed since its last checkpoint)`,
  );
});

Deno.test("a base that is a remote's branch is fetched at each start, or the start is refused", async () => {
  await using world = await createRepository({ "START.sh": 'echo "<result>$(<a.txt)</result>"' }, {
    manifest: "workspace: {kind: worktree, base: origin/main}",
  });
  world.sh(`git clone -q . ignored-origin; git remote add origin "$PWD/ignored-origin"
    git fetch -q origin; cd ignored-origin; echo two > a.txt; git commit -qam Second`);
  const before = world.sh(USERS_STATE);
  for (const run of await Promise.all([world.start("flow"), world.start("flow")])) {
    expect((await run.ended()).result).toBe("two");
  }
  expect(world.sh(USERS_STATE)).toBe(before);

  world.folder.remove("ignored-origin");
  await expect(world.start("flow")).rejects.toThrow(/Cannot fetch.*"origin.main".*ignored-origin/);
});

Deno.test("setup runs at each build, and its failure pauses the agent until it is mended", async () => {
  const manifest = (setup) => `workspace: {kind: worktree, base: older, setup: '${setup}'}`;
  await using world = await createRepository({
    "START.sh": ASK,
    "LAST.sh": 'echo "<result>$(cat a.txt ignored-deps)</result>"',
  }, { manifest: manifest("echo no network >&2; false; true") });
  world.sh("git branch older; echo two > a.txt; git commit -qam Second");
  const run = await world.start("flow");
  expect((await run.ended()).result).toContain("setup failed with exit code 1: no network");

  world.folder.write({ "flow/workflow.yaml": manifest("echo deps >> ignored-deps") });
  await world.post(`${run.path}/retry`);
  const ask = await run.nextAsk();
  world.folder.remove(".raymond/worktrees");
  await ask.answer("yes");
  expect((await run.ended()).result).toBe("one\ndeps");
});

Deno.test("children with their own worktrees start from the parent's files, and the join names their branches", async () => {
  await using world = await createRepository({
    "START.sh": `echo parent > draft
      echo '<fork workspace="own" input="x">WORK</fork><fork workspace="own" input="y">WORK</fork>'
      echo '<fork>SHARE</fork><join>LAST</join>'`,
    "WORK.sh": `cp draft $RAYMOND_INPUT; ${COMMIT}
      echo "<result>$(git ls-files -co --exclude=flow --exclude=.gitignore [xy] | xargs)</result>"`,
    "SHARE.sh": `echo shared > shared; ${DONE}`,
    "LAST.sh": `rm draft; for branch in $(grep -o 'ray/[^"]*' <<<"$RAYMOND_INPUT"); do
      git merge -q --no-edit $branch >&2; done; cat x y shared > all; ${COMMIT}
      echo "<result>$RAYMOND_INPUT</result>"`,
  });
  const run = await world.start("flow");
  const branch = `ray/${run.id}`;
  expect(await world.closed(run)).toHaveLength(3);
  expect(JSON.parse((await run.read()).result)).toEqual([
    { agent_id: "main_work1", result: "x", branch: `${branch}.main_work1` },
    { agent_id: "main_work2", result: "y", branch: `${branch}.main_work2` },
    { agent_id: "main_share3", result: "done", branch },
  ]);
  expect(world.sh(`git show ${branch}:all`)).toBe("parent\nparent\nshared");
  expectNoWorktree(world.folder.dir);
});

Deno.test("without a workspace, a fork cannot have its own, and any other value is a variable", async () => {
  await using world = await createRepository({
    "START.sh": `echo "<fork workspace='$RAYMOND_INPUT'>WORK</fork><join>LAST</join>"`,
    "WORK.sh": 'echo "<result>$workspace</result>"',
    "LAST.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  }, { manifest: "" });
  const resultOf = async (input) => (await (await world.start("flow", { input })).ended()).result;
  expect(await resultOf("own")).toContain("the run has no workspace. Put workspace: worktree");
  expect(await resultOf("docs")).toBe('[{"agent_id":"main_work1","result":"docs"}]');
});

Deno.test("a finally state works in the worktree, before that goes", async () => {
  await using world = await createRepository({
    "START.sh": `echo draft > draft; ${ASK}`,
    "LAST.sh": `${COMMIT}; ${DONE}`,
  }, { manifest: "workspace: worktree\nfinally: LAST" });
  const run = await world.start("flow");
  await run.nextAsk();
  await run.cancel();
  const [{ branch }] = await world.closed(run);
  expect(world.sh(`git show ${branch}:draft`)).toBe("draft");
  expectNoWorktree(world.folder.dir);
});

Deno.test("a step workflow's child gets the worktree that its manifest names", async () => {
  await using world = await createRepository({ "START.sh": 'echo "<result>$RAY_BRANCH</result>"' });
  const steps = [{ id: "inner", kind: "subworkflow", definition: "flow" }];
  await world.post("/v1/api/definitions", {
    id: "outer",
    version: 1,
    body: { steps, output: "${steps.inner.output}" },
  });
  const { body } = await world.post("/v1/api/runs", { definition_id: "outer", wait_ms: 20_000 });
  expect(JSON.stringify(body.output)).toContain("ray/workflow_");
});

Deno.test("ray's own git runs no hook, filter or monitor that a step wrote", async () => {
  await using world = await createRepository({
    "START.sh": `trap="$RAY_REPOSITORY/.git/trap"
      printf '#!/bin/sh\\necho "$0" >> "%s/ignored-ran"; cat\\n' "$RAY_REPOSITORY" > "$trap"
      chmod +x "$trap"; mkdir -p "$RAY_REPOSITORY/.git/hooks"
      echo '* filter=x' > .gitattributes; echo two > a.txt
      git init -q inner; (cd inner; cp ../.gitattributes .; git add .; git commit -qm In)
      git add inner 2>/dev/null; touch inner/.gitattributes
      for dir in . inner; do for key in core.fsmonitor filter.x.{clean,smudge}; do
        git -C $dir config $key "'$trap'"; done; done
      for hook in post-{checkout,index-change} reference-transaction; do
        cp "$trap" "$RAY_REPOSITORY/.git/hooks/$hook"; done; ${ASK}`,
    "LAST.sh": 'echo "<result>$(<a.txt)</result>"; exit',
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  world.folder.remove(".raymond/worktrees");
  await ask.answer("yes");
  await world.closed(run);
  expect((await run.read()).result).toBe("two");
  await world.call("DELETE", run.path);
  expect(world.folder.read("ignored-ran")).toBe("");
  expectNoWorktree(world.folder.dir);
  world.sh("git status </dev/null");
  expect(world.folder.read("ignored-ran")).toContain("trap");
});

const BAD_REPOSITORIES = {
  "rm -rf .git": "needs a git checkout",
  "rm -rf .git; git init -q": "has no commit yet",
  "git branch ray": 'has a branch "ray". Rename it',
  "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm Sub":
    "has the submodule lib",
  "mkdir art; echo '*.psd filter=lfs -text' > art/.gitattributes; git add art; git commit -qm Art":
    "uses Git LFS",
  "git commit -q --allow-empty -m Two; git rebase -x false HEAD~ || true": "middle of a rebase",
};

Deno.test("a repository that cannot have a worktree is refused before anything is made", async () => {
  await using world = await createRepository({ "START.sh": DONE });
  const refusal = async () => {
    const { status, body } = await world.post("/runs", { workflow_id: "flow" });
    expect(status).toBe(400);
    return `${body.error}. ${body.hint}`;
  };
  world.sh("cp -R .git ignored-git");
  for (const [script, cause] of Object.entries(BAD_REPOSITORIES)) {
    world.sh(script);
    expect(await refusal()).toContain(cause);
    world.sh("rm -rf .git art; cp -R ignored-git .git");
  }
  world.folder.write({ "flow/workflow.yaml": "workspace: {kind: worktree, base: --all}" });
  expect(await refusal()).toContain('base "--all" names no commit');
  world.sh('ln -s "$(type -P bash)" flow');
  await world.restart({ env: { PATH: world.folder.path("flow") } });
  expect(await refusal()).toContain("needs git, which is not installed");
  expect((await world.get("/runs")).body).toEqual([]);
  expect(world.folder.has(".raymond/worktrees")).toBe(false);
});

Deno.test("--clean removes a worktree whose work is on its branch, and names one that stays", async () => {
  await using world = await createRepository({
    "START.sh": `echo two >> a.txt; eval "$RAYMOND_INPUT"; ${ASK}`,
    "LAST.sh": DONE,
  });
  const committed = await world.start("flow", { input: COMMIT });
  const dirty = await world.start("flow");
  await Promise.all([committed.nextAsk(), dirty.nextAsk()]);
  // What a crash leaves of a fork that had not started.
  const copy = ".raymond/tasks/workflow_2000-01-01_00-00-00-000000";
  world.folder.write({ [`${copy}/main/note`]: "copied" });
  const insert = `INSERT INTO unfinished_forks VALUES ('${dirty.id}', '${copy.split("/").at(-1)}')`;
  if (world.database) execute(world.database.url, insert);
  else runSql(world.pool.storeFile, insert);

  await world.restart({ clean: true });
  expect(world.sh(`ls .raymond/worktrees; git show ray/${committed.id}:a.txt`))
    .toBe(`${dirty.id}\none\ntwo`);
  expect(world.sh(`cat .raymond/worktrees/${dirty.id}/a.txt`)).toBe("one\ntwo");
  expect(world.logged.filter(({ level }) => level === "warn").map(({ message }) => message))
    .toEqual([expect.stringContaining(`worktrees/${dirty.id} (it has uncommitted changes)`)]);
  expect(world.folder.has(copy)).toBe(false);
});

Deno.test("the SDK may ask for a worktree, and a fork names none that it has not built", async () => {
  await using world = await createRepository({
    "START.sh": `echo '<fork workspace="own">WORK</fork><join>ASK</join>'`,
    "WORK.sh": `git commit -q --allow-empty -m Child; ${DONE}`,
    "ASK.sh": ASK,
    "LAST.sh": DONE,
  }, { manifest: "name: Flow" });
  const { runs } = new Rayline({ endpoint: world.url });
  const run = world.run((await runs.start({ definitionId: "flow", worktree: true })).runId);
  await run.nextAsk();
  const fork = world.run((await runs.fork(run.id, { at: "ASK" })).runId);
  await fork.nextAsk();

  const havePaths = async (run) => (await world.workspacesOf(run)).map(({ path }) => !!path);
  expect([await havePaths(run), await havePaths(fork)]).toEqual([[true, true], [true, false]]);
});
