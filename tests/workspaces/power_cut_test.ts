// What a power cut in mid-step can leave, made by hand. tests/crash cuts the power at random.

import { expect } from "expect";
import { createRepository, sh } from "./repository.ts";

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
    `echo half-done > c.txt; git add c.txt; git commit -qm Lost
    object=$(git rev-parse --git-path "objects/$(git rev-parse HEAD | sed 's|..|&/|')")
    chmod u+w "$object"
    for file in a.txt ignored "$object" "$(git rev-parse --git-path index)"; do : > "$file"; done`,
  );
  world.folder.write({ [marker]: "an earlier boot" });
  await ask.answer("yes");

  expect((await run.ended()).result).toBe("two new built Work First");
  expect(world.sh(`git fsck --no-dangling; cat .raymond/worktrees/${run.id}.outdated-*/c.txt`))
    .toBe("half-done");
});
