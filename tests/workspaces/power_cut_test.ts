// What a power cut in mid-step can leave, made by hand. tests/crash cuts the power at random.

import { expect } from "expect";
import { execFileSync } from "node:child_process";
import { createRemoteWorker } from "../../core/worker/remote/remote_worker.ts";
import { RunFolders } from "../../core/worker/remote/run_folders.ts";
import { thisBoot } from "../../core/worker/syncing.ts";
import { mendAfterPowerCut } from "../../core/worker/workspace/power_cut.ts";
import { createDisk } from "../crash/disk.ts";
import { createFolder } from "../support/folder.ts";
import { BASE_ENV, inRepository } from "../support/ray.ts";
import { canConfine } from "../support/sandbox.ts";
import { createRepository, FIRST_COMMIT, sh } from "./repository.ts";

Deno.test("a worktree that was being written when the power went is set aside and built again", async () => {
  await using world = await createRepository({
    "START.sh": `echo two > a.txt; git commit -qam Work; echo new > b.txt
      echo '<ask next="LAST">Go on?</ask>'`,
    "LAST.sh": `echo "<result>$(echo $(cat a.txt b.txt ignored; git log --format=%s))</result>"`,
  }, { manifest: "workspace: { kind: worktree, setup: echo built > ignored }" });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  const marker = `.raymond/worktrees/.checkpoints/${run.id}.unsynced`;
  // So a worktree at rest, with a person's edits, is trusted after any restart.
  expect(world.folder.has(marker)).toBe(false);

  sh(
    world.folder.path(`.raymond/worktrees/${run.id}`),
    `echo half-done > c.txt; git add c.txt; git commit -qm Lost; git branch feature HEAD~; git tag v1
    for ref in heads/feature tags/v1; do : > "$(git rev-parse --git-path refs/$ref)"; done
    object=$(git rev-parse --git-path "objects/$(git rev-parse HEAD | sed 's|..|&/|')")
    chmod u+w "$object"
    for file in a.txt ignored "$object" "$(git rev-parse --git-path index)"; do : > "$file"; done`,
  );
  const marked = {
    boot: "an earlier one",
    host: (await thisBoot()).host,
    repository: world.folder.dir,
    dir: world.folder.path(`.raymond/worktrees/${run.id}`),
    branch: `ray/${run.id}`,
    base: world.sh("git rev-parse main"),
  };
  const restartWith = (changes) => {
    world.folder.write({ [marker]: JSON.stringify({ ...marked, ...changes }) });
    return world.restart();
  };
  // Another ray may be at work in it, on this machine or on one that mounts the project.
  for (const changes of [await thisBoot(), { dir: `/mounted/${run.id}` }, { host: "another" }]) {
    await restartWith(changes);
    expect(() => world.sh("git fsck")).toThrow("refs/heads/feature: invalid sha1 pointer");
  }
  // The user's git works again, while the run still waits.
  await restartWith({});
  expect(world.sh("git fsck --no-dangling; git log --all --format=%s")).toBe("First");
  await ask.answer("yes");

  expect((await run.ended()).result).toBe("two new built Work First");
  expect(world.sh(`git fsck --no-dangling; cat .raymond/worktrees/${run.id}.outdated-*/c.txt`))
    .toBe("half-done");
});

Deno.test(
  "a worker that lost power in mid-step mends its clone as it starts, with no daemon to call",
  {
    ignore: !canConfine,
  },
  async () => {
    using clone = createFolder();
    using outside = createFolder();
    const base = sh(clone.dir, `${FIRST_COMMIT}; git rev-parse HEAD`);
    const folders = { workDir: clone.dir, rootDir: clone.dir, homeDir: clone.path(".raymond") };
    const workspace = { repository: clone.dir, subfolder: "", base, branch: "ray/run" };
    const disk = createDisk(clone.dir, outside.dir);
    const beginStep = `
    import { RunFolders } from "./core/worker/remote/run_folders.ts";
    import { Worktree } from "./core/worker/workspace/worktree.ts";
    const [folders, workspace, env] = ${JSON.stringify([folders, workspace, BASE_ENV])};
    await new RunFolders(folders, env).open({ job: { runId: "run", workspace } });
    await new Worktree({ ...workspace, dir: folders.homeDir + "/worktrees/run" }, undefined, env)
      .open({ task: { folder: "/" }, joined: [], signal: new AbortController().signal }, () => {});`;
    execFileSync(Deno.execPath(), ["eval", beginStep], {
      cwd: inRepository("."),
      env: { ...Deno.env.toObject(), ...disk.env },
    });
    sh(clone.path(".raymond/worktrees/run"), "git commit -q --allow-empty -m Lost");
    disk.loseUnsynced(true);
    const marker = ".raymond/worktrees/.checkpoints/run.unsynced";
    const marked = JSON.parse(Deno.readTextFileSync(clone.path(marker)));
    clone.write({ [marker]: JSON.stringify({ ...marked, boot: "an earlier one" }) });
    expect(() => sh(clone.dir, "git fsck")).toThrow("refs/heads/ray/run: invalid sha1 pointer");

    const serving = { urls: [], queues: ["far"], concurrency: 1, backends: {}, log() {} };
    await using _worker = await createRemoteWorker({ ...folders, ...serving, env: BASE_ENV });
    expect(sh(clone.dir, "git fsck --no-dangling; git for-each-ref refs/heads/ray")).toBe("");

    // The run never comes back here.
    await new RunFolders(folders, BASE_ENV).remove("run");
    expect(Array.from(Deno.readDirSync(clone.path(".raymond/worktrees/.checkpoints")))).toEqual([]);
  },
);

/** A clone in which an earlier boot has left the marker of one worktree. */
async function createMarkedClone() {
  const clone = createFolder();
  const base = sh(clone.dir, `${FIRST_COMMIT}; git rev-parse HEAD`);
  const marker = "trees/.checkpoints/run.unsynced";
  const worktree = { repository: clone.dir, dir: clone.path("trees/run"), branch: "ray/run", base };
  clone.write({ [marker]: JSON.stringify({ ...await thisBoot(), boot: "earlier", ...worktree }) });
  const errors = [];
  const mend = () =>
    mendAfterPowerCut(clone.path("trees"), BASE_ENV, (error) => errors.push(error));
  return Object.assign(clone, { marker, errors, mend });
}

Deno.test("mending leaves alone a branch that the user has checked out, and what they do later", async () => {
  using clone = await createMarkedClone();
  sh(
    clone.dir,
    `git worktree add -q mine; git worktree add -q -b feature trees/run; git branch ray/run
    git pack-refs --all; mkdir trees/.checkpoints/run
    git -C mine commit -q --allow-empty -m Newer
    : > .git/refs/heads/mine; : > .git/refs/heads/feature`,
  );
  await clone.mend();
  // Without its empty file, the branch would be back at its packed commit, and nothing would say so.
  expect(sh(clone.dir, "find .git/refs -type f -size 0")).toBe(".git/refs/heads/mine");

  sh(
    clone.dir,
    "git switch -q ray/run; git commit -q --allow-empty -m Mine; : > .git/packed-refs.lock",
  );
  await clone.mend();
  expect(clone.errors).toEqual([]);
  expect([".git/logs/refs/heads/ray/run", ".git/packed-refs.lock"].map(clone.has)).toEqual([
    true,
    true,
  ]);
});

Deno.test("start-up does not wait for a ray that is building a worktree again", async () => {
  using clone = await createMarkedClone();
  using building = Deno.openSync(clone.path(clone.marker));
  building.lockSync(true);
  clone.write({ "trees/run/a.txt": "built" });
  await clone.mend();
  expect([clone.errors, clone.has("trees/run/a.txt")]).toEqual([[], true]);
});
