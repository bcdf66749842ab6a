// What a checkpoint holds, shown by deleting the worktree and having it built again.

import { expect } from "expect";
import { rowsOfRunStore } from "../records/support.ts";
import { createRepository, DESCRIBE, sh } from "./repository.ts";

const ASK = `echo '<ask next="LAST">Go on?</ask>'`;
const ASKING = (script) => ({
  "START.sh": `set -e\n{\n${script}\n} >&2\n${ASK}`,
  "LAST.sh": `echo "<result>$(${DESCRIBE})</result>"`,
});

const WORK = {
  "commits, the index and odd names": `
    echo two > a.txt; git commit -qam Two; echo three > a.txt; git add a.txt; echo four > a.txt
    mkdir -p 'a b/ü'; for name in 'a b/ü/"q"' $'new\\nline' $'\\xff' -rf '*' ':(top)x' git~1; do
      echo "$name" > "./$name"; done
    printf '\\0\\1' > binary; chmod +x binary; ln -s /nowhere link; git rm -q --cached .gitignore
    echo forced > ignored-forced; git add -f ignored-forced`,
  "a folder that became a link, and a file that became a folder": `
    rm -r flow a.txt; ln -s a.txt flow; mkdir a.txt; echo x > a.txt/x`,
  "another branch": "git switch -qc feature; git commit -q --allow-empty -m Feature",
  "a detached HEAD": "git switch -q --detach; git commit -q --allow-empty -m Detached",
  "a split index": "git update-index --split-index; echo x > x; git add x",
};

/** Leaves only the base and the store, as a fresh clone has. */
function forgetAll(world) {
  world.sh(
    `rm -rf .raymond/{worktrees,tasks}; git clone -q --no-local --single-branch . ignored-clone
    rm -rf .git; mv ignored-clone/.git .; rm -rf ignored-clone`,
  );
}

for (const [name, script] of Object.entries(WORK)) {
  Deno.test(`a worktree is built again in a fresh clone, with ${name}`, async () => {
    await using world = await createRepository(ASKING(script));
    const run = await world.start("flow");
    const ask = await run.nextAsk();
    const [{ path }] = await world.workspacesOf(run);
    const [files, head] = [sh(path, DESCRIBE), sh(path, "git branch --show-current")];
    forgetAll(world);
    await ask.answer("yes");
    expect((await run.ended()).result).toBe(files);
    const [left] = await world.closed(run);
    if (left?.path) expect(sh(path, "git branch --show-current")).toBe(head);
    world.sh("git fsck --no-dangling");
  });
}

for (
  const [operation, finish] of [["merge", "commit --no-edit"], ["rebase", "rebase --continue"]]
) {
  Deno.test(`a ${operation} that stopped at a conflict goes on in the rebuilt worktree`, async () => {
    await using world = await createRepository({
      ...ASKING(`git switch -qc other; echo theirs > a.txt; git commit -qam Theirs
        git switch -q -; echo ours > a.txt; git commit -qam Ours; git ${operation} other || true`),
      "LAST.sh": `set -e; conflict=$(git status --porcelain); echo both > a.txt; git add a.txt
        GIT_EDITOR=true git ${finish} >&2; echo "<result>$conflict</result>"`,
    });
    const run = await world.start("flow");
    const ask = await run.nextAsk();
    forgetAll(world);
    await ask.answer("yes");
    expect((await run.ended()).result).toBe("UU a.txt");
    expect(world.sh(`git log --format=%s ray/${run.id}`).split("\n"))
      .toEqual(expect.arrayContaining(["Ours", "Theirs"]));
  });
}

Deno.test("a fork has the files and the task folder of its step, on a branch of its own", async () => {
  await using world = await createRepository({
    "START.sh": `n=$((RAYMOND_INPUT + 1)); echo $n >> a.txt; git commit -qam $n; echo $n >> draft
      touch "$RAYMOND_TASK_FOLDER/note$n"
      if ((n < 3)); then echo "<goto input='$n'>START</goto>"; else echo '<goto>LAST</goto>'; fi`,
    "LAST.sh": `echo "<result>$(git branch --show-current)" $(git log --format=%s; cat draft
      ls "$RAYMOND_TASK_FOLDER") "</result>"`,
  });
  const original = await world.start("flow");
  await world.closed(original);
  const tip = world.sh(`git rev-parse ray/${original.id}`);
  const { body } = await world.post(`/v1/api/runs/${original.id}/fork`, {
    at: "main/START.sh[1]",
    input: "7",
  });
  await world.call("DELETE", original.path);
  const fork = world.run(body.run_id);
  expect((await fork.ended()).result.trim()).toBe(`ray/${fork.id} 8 1 First 1 8 note1 note8`);
  expect(world.sh(`git rev-parse ray/${original.id}`)).toBe(tip);
});

Deno.test("agents that share a worktree lose none of each other's files", async () => {
  await using world = await createRepository({
    "START.sh":
      `for n in 1 2 3 4; do echo "<fork input='$n'>WORK</fork>"; done; echo '<join>ASK</join>'`,
    "WORK.sh": "echo x > made$RAYMOND_INPUT; echo '<result>x</result>'",
    "ASK.sh": `[ -e made1 ] && rm -rf "$PWD"; ${ASK}`,
    "LAST.sh": 'echo "<result>$(echo made*)</result>"',
  });
  const run = await world.start("flow");
  await (await run.nextAsk()).answer("yes");
  expect((await run.ended()).result).toBe("made1 made2 made3 made4");
});

Deno.test("a step that changes nothing stores nothing, and a small edit of a large file little", async () => {
  await using world = await createRepository({
    "START.sh": `case $RAYMOND_INPUT in
        "") head -c 600000 /dev/urandom | od -x > large ;;
        edit) echo more >> large ;;
        ignore) echo large >> .gitignore; echo more >> large ;;
        *) touch large; echo more >> ignored ;;
      esac; echo '<ask next="START">What now?</ask>'`,
  });
  const run = await world.start("flow");
  const bytes = () =>
    rowsOfRunStore(world, "SELECT sum(length(body)) AS bytes FROM blobs")[0].bytes;
  async function growthBy(answer) {
    const ask = await run.nextAsk();
    const before = bytes();
    await ask.answer(answer);
    await run.nextAsk();
    return bytes() - before;
  }
  expect(await growthBy("nothing")).toBe(0);
  expect(bytes()).toBeGreaterThan(600_000);
  const edited = await growthBy("edit");
  expect(edited).toBeGreaterThan(0);
  expect(edited).toBeLessThan(2000);
  await growthBy("ignore");
  expect(await growthBy("edit")).toBe(0);
});

Deno.test("past the size limit the agent pauses and names the largest files, which stay", async () => {
  await using world = await createRepository({
    "START.sh": `for size in 70 40; do dd of="big $size" bs=1048576 seek=$size count=0 2>&1; done
      echo '<result>done</result>'`,
  });
  const run = await world.start("flow");
  expect((await run.ended()).result).toContain(
    "pass the 100 MiB that one checkpoint takes. " +
      "The largest files are big 70 (70.0 MiB), big 40 (40.0 MiB)",
  );
  const [{ path, kept_because }] = await world.closed(run);
  expect(kept_because).toContain("100 MiB");
  sh(path, "echo 'big*' >> .gitignore");
  await world.post(`${run.path}/retry`);
  expect((await run.ended()).result).toBe("done");
});

Deno.test("a task folder is not restored through a link", async () => {
  await using world = await createRepository(
    ASKING('cd "$RAYMOND_TASK_FOLDER"; mkdir a b; touch a/note b/note'),
  );
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  const folder = `.raymond/tasks/${run.id}/main`;
  world.sh(`rm -r .raymond/worktrees ${folder}/?; mkdir outside; ln -s "$PWD/outside" ${folder}/a`);
  await ask.answer("yes");
  await run.ended();
  expect(["outside/note", `${folder}/b/note`].map(world.folder.has)).toEqual([false, true]);
});

const REPOSITORIES = {
  "a shallow clone":
    `git commit -q --allow-empty -m Two; git clone -q --depth 1 "file://$PWD" ignored
    rm -rf .git; mv ignored/.git .`,
  "a linked worktree": `git clone -q --bare . ignored.git; rm -rf .git
    git -C ignored.git worktree add -q ../ignored; mv ignored/.git .; git worktree repair`,
  "a repository with SHA-256 names": `rm -rf .git; git init -q --object-format=sha256
    git add -A; git commit -qm First`,
  "a repository that converts line ends": "git config core.autocrlf true",
};

for (const [name, script] of Object.entries(REPOSITORIES)) {
  Deno.test(`a worktree of ${name} is built again`, async () => {
    await using world = await createRepository(
      ASKING("git mv a.txt b.txt; git commit -qm Moved; cp b.txt c.txt"),
    );
    world.sh(script);
    const run = await world.start("flow");
    const ask = await run.nextAsk();
    const files = sh((await world.workspacesOf(run))[0].path, DESCRIBE);
    world.folder.remove(".raymond/worktrees");
    await ask.answer("yes");
    expect((await run.ended()).result).toBe(files);
  });
}

Deno.test("a branch that has moved on without its worktree is left alone", async () => {
  await using world = await createRepository(ASKING("git commit -q --allow-empty -m Agent"));
  const run = await world.start("flow");
  await run.nextAsk();
  await run.cancel();
  const [{ branch }] = await world.closed(run);
  world.sh(`git branch -f ${branch} $(git commit-tree -p ${branch} -m Mine HEAD^{tree})`);
  await world.post(`${run.path}/retry`);
  await (await run.nextAsk()).answer("yes");
  expect((await run.ended()).result).toContain(`Keep them with git branch -m ${branch} NEW`);
  await world.closed(run);
  world.sh(`git branch -m ${branch} mine`);
  await world.post(`${run.path}/retry`);
  expect((await run.ended()).status).toBe("completed");
  expect(world.sh(`git show -s --format=%s mine ${branch}`)).toBe("Mine\nAgent");
});

Deno.test("the branches that a join named are there in a fresh clone, and a fork has copies", async () => {
  await using world = await createRepository({
    "START.sh": `for name in x ""; do echo "<fork workspace='own' input='$name'>WORK</fork>"; done
      echo '<join>ASK</join>'`,
    "WORK.sh": `[ -z "$RAYMOND_INPUT" ] || git commit -q --allow-empty -m Child
      echo '<result>done</result>'`,
    "ASK.sh": ASK,
    "LAST.sh": 'echo "<result>$(git show -s --format=%s $RAY_BRANCH.main_work{1,2})</result>"',
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  forgetAll(world);
  await ask.answer("yes");
  expect((await run.ended()).result).toBe("Child\nFirst");
  await world.closed(run);

  const fork = world.run(
    (await world.post(`/v1/api/runs/${run.id}/fork`, { at: "LAST" })).body.run_id,
  );
  expect((await fork.ended()).result).toBe("Child\nFirst");
  await world.closed(fork);
  expect(world.sh("git branch --format='%(refname:short)'").split("\n").sort())
    .toEqual(["main", `ray/${run.id}.main_work1`, `ray/${fork.id}.main_work1`].sort());
});
