// A run's changes, as an exact patch and as a bounded preview.

import { expect } from "expect";
import { readdirSync } from "node:fs";
import { Rayline } from "../../sdk/mod.ts";
import { createProject } from "../support/ray.ts";
import { createRepository, FIRST_COMMIT, sh } from "./repository.ts";

const DONE = "echo '<result>done</result>'";
const TREE = "git add -A; git write-tree";
const runsOf = (world) => new Rayline({ endpoint: world.url }).runs;
const pathsOf = (diff) => diff.files.map(({ path }) => path);

Deno.test("the patch gives a run's files exactly, after its worktree and its branch are gone", async () => {
  await using world = await createRepository({
    "START.sh": `git mv a.txt moved.txt; git commit -qm Move
      printf 'caf\\351\\r\\nno newline' > latin1; printf '\\0\\1\\2' > binary; : > empty
      echo x > $'odd \\n"name\\t'; echo x > run; chmod +x run; ln -s /nowhere link
      echo '* -diff' > .gitattributes; echo secret > ignored; seq 300000 > large
      rm flow/workflow.yaml; ln -s run flow/workflow.yaml; echo last > zebra
      echo "<ask next='LAST'>$(${TREE})</ask>"`,
    "LAST.sh": DONE,
  });
  const run = await world.start("flow");
  const { prompt: tree } = await run.nextAsk();
  await run.cancel();
  await world.closed(run);
  world.sh(
    `git branch -D ray/${run.id}; git reflog expire --expire=now --all; git gc -q --prune=now`,
  );

  const patch = await runsOf(world).patch(run.id);
  await Deno.writeFile(world.folder.path("ignored.patch"), patch.body);
  expect(world.sh(`git apply ignored.patch; ${TREE}`)).toBe(tree);

  const { files } = await runsOf(world).diff(run.id);
  expect(Object.fromEntries(files.map((file) => [file.path, file]))).toMatchObject({
    "moved.txt": { status: "renamed", oldPath: "a.txt", hunks: "" },
    "binary": { status: "added", isBinary: true, hunks: "" },
    "large": { isBinary: true, hunks: "" },
    '"odd \\n\\"name\\t"': { added: 1 },
    "flow/workflow.yaml": { mode: "120000", hunks: expect.stringContaining("+run") },
    "run": { mode: "100755" },
    "zebra": { hunks: "@@ -0,0 +1 @@\n+last\n" },
  });
  expect(readdirSync(`${world.pool.poolDir}/scratch`).join()).not.toContain("diff-");
});

Deno.test("a diff is of the whole run, of what came before a step, or of one step in any agent", async () => {
  await using world = await createRepository({
    "START.sh": `touch first; echo '<fork workspace="own">CHILD</fork><join>SECOND</join>'`,
    "CHILD.sh": `touch childs; ${DONE}`,
    "SECOND.sh": `touch second; echo '<ask next="LAST" diff="true">Good?</ask>'`,
    "LAST.sh": `touch last; ${DONE}`,
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  await ask.answer("yes");
  await world.closed(run);
  const changed = async (query) => pathsOf(await runsOf(world).diff(run.id, query));

  expect(await changed()).toEqual(["first", "last", "second"]);
  expect(await changed({ at: "START" })).toEqual([]);
  expect(await changed({ at: "SECOND" })).toEqual(["first"]);
  expect(await changed({ at: ask.diff_at })).toEqual(["first", "second"]);
  for (
    const [step, file] of Object.entries({
      START: "first",
      CHILD: "childs",
      SECOND: "second",
      LAST: "last",
    })
  ) {
    expect(await changed({ step })).toEqual([file]);
  }
  await expect(changed({ at: "NOWHERE" })).rejects.toThrow("has not been at a step");
  await expect(changed({ at: "START", step: "LAST" })).rejects.toThrow("cannot be given with at");
});

Deno.test("the preview is bounded, counts all, and a long file does not push out the next", async () => {
  await using world = await createRepository({
    "START.sh": `seq 100000 > b-long; for n in $(seq 400); do echo $n > c-$n; done; ${DONE}`,
  });
  const run = await world.start("flow");
  await world.closed(run);
  const diff = await runsOf(world).diff(run.id);

  expect(diff).toMatchObject({ fileCount: 401, added: 100_400, files: { length: 300 } });
  expect(diff.files[0]).toMatchObject({ added: 100_000, isCut: true });
  expect(diff.files[1]).toMatchObject({ hunks: "@@ -0,0 +1 @@\n+1\n", isCut: false });
  expect(JSON.stringify(diff).length).toBeLessThan(100_000);
});

Deno.test("a run with no workspace still asks, and says why it has no diff", async () => {
  await using world = await createRepository(
    { "START.sh": `echo '<ask next="START" diff="true">Good?</ask>'` },
    { manifest: "" },
  );
  const run = await world.start("flow");
  const { diff_at: at } = await run.nextAsk();
  await expect(runsOf(world).patch(run.id, { at })).rejects.toThrow("has no workspace");
});

Deno.test("a model cannot leave out the diff that its policy lists", async () => {
  const answers = ['<ask next="START">Good?</ask>', '<ask next="START" diff="true">Good?</ask>'];
  await using world = await createRepository(
    { "START.md": "---\nallowed_transitions: [{ tag: ask, next: START, diff: true }]\n---\nWork" },
    { model: () => answers.shift() },
  );
  expect((await (await world.start("flow")).nextAsk()).diff_at).toBe("main/START.md[0]/ask");
});

Deno.test("the command line pipes the exact patch, and writes control characters out for a person", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "name: Flow",
    "flow/START.sh": `printf '\\33[2Jgone\\n' >> a.txt; printf '\\0' > binary
      echo '<ask next="LAST" diff="true">Good?</ask>'`,
    "flow/LAST.sh": DONE,
  });
  sh(project.dir, FIRST_COMMIT);
  const [exact, shown] = ["+\x1b[2Jgone", "+\\u{1b}[2Jgone"];

  const asked = await project.ray("flow", "--worktree", "--on-ask=pause", "--workflow-id", "job");
  const { diff } = JSON.parse(asked.stdout).asking;
  expect(diff).toContain(shown);
  expect(diff).toContain("See all with: ray --diff job --at 'main/START.sh[0]/ask'");
  const local = (await project.ray("--diff", "job")).stdout;
  expect(local).toContain(exact);

  const daemon = await project.serve(["--root", "."]);
  const run = daemon.run((await project.ray("runs", "start", "flow", "--worktree")).stdout.trim());
  await run.nextAsk();
  expect((await project.ray("runs", "diff", run.id)).stdout).toBe(local);
  expect((await project.ray("runs", "show", run.id)).stdout).toContain(
    `ray runs diff ${run.id} --at`,
  );
  expect(await project.ray("runs", "diff", run.id, "--at", "START"))
    .toMatchObject({ code: 0, stdout: "", stderr: "No changes\n" });
});

for (const format of ["sha1", "sha256"]) {
  Deno.test(`a ${format} run's patch is whole across large checkpoints, and a file that changes back`, async () => {
    await using world = await createRepository({
      "START.sh": "seq 5000 > list; head -c 600000 /dev/urandom > noise; echo '<goto>EDIT</goto>'",
      "EDIT.sh": "echo more >> list; echo '<goto>UNDO</goto>'",
      "UNDO.sh": `seq 5000 > list; echo "<result>$(${TREE})</result>"`,
    });
    world.sh(`rm -rf .git; export GIT_DEFAULT_HASH=${format}; ${FIRST_COMMIT}`);
    const run = await world.start("flow");
    const { result: tree } = await run.ended();
    await world.closed(run);
    await Deno.writeFile(
      world.folder.path("ignored.patch"),
      (await runsOf(world).patch(run.id)).body,
    );
    expect(world.sh(`git apply ignored.patch; ${TREE}`)).toBe(tree);
  });
}
