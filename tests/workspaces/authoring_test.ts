// What `ray test` and lint make of a workflow with a workspace.

import { expect } from "expect";
import { lint } from "../../core/authoring/lint/lint.ts";
import { loadWholeScope } from "../../core/forms/state/analysis/whole_scope.ts";
import { verdict } from "../states/testing/trial.ts";
import { createFolder } from "../support/folder.ts";
import { FIRST_COMMIT, sh } from "./repository.ts";

const FLOW = {
  "flow/workflow.yaml": "workspace: { kind: worktree, base: origin/main }",
  "flow/START.sh": `echo new >> note; echo '<ask next="LAST" diff="true">Good?</ask>'`,
  "flow/LAST.sh":
    `[ -z "$RAY_BRANCH" ] || git commit -qam Work; echo "<result>on $RAY_BRANCH.</result>"`,
};

Deno.test("a test's worktree is of a repository of its own, and its diffs can be checked", async () => {
  using folder = createFolder(FLOW);
  sh(folder.dir, FIRST_COMMIT);
  const test = (asked, atEnd) =>
    verdict(
      folder,
      `setup: echo old > note
asks: { START: { answer: yes, diff_contains: "${asked}" } }
expect:
  result: on ray/test.
  diff_contains: "${atEnd}"
  check: test "$(git diff --name-only "$RAY_BASE" "$RAY_BRANCH") $(cat note)" = "note old"`,
    );

  expect(await test("+new", "+new")).toBe("passed");
  expect(await test("+other", "+new")).toMatch(/it.yaml:2.*expected the diff to contain "\+other"/);
  expect(await test("+new", "+other")).toMatch(/it.yaml:5.*expected the diff to contain "\+other"/);
  expect(await verdict(folder, "worktree: false\nasks: { START: yes }\nexpect: { result: on . }"))
    .toBe("passed");
  expect(await verdict(folder, "working_directory: ..\nexpect: { result: any }"))
    .toContain("would be made in a real repository");
  expect(sh(folder.dir, "git branch --format='%(refname:short)'; git worktree list | wc -l")).toBe(
    "main\n1",
  );
});

Deno.test("lint names each use of a workspace that the manifest lacks", async () => {
  using folder = createFolder({
    "flow/START.md": '{{base}}\n<fork workspace="own" next="ASK">ASK</fork>',
    "flow/ASK.sh":
      `echo "$RAY_BRANCH \${RAY_BASE:-HEAD}"\necho '<ask next="START" diff="true">?</ask>'`,
  });
  const problems = async () =>
    lint(
      await loadWholeScope(folder.path("flow"), { registryDir: folder.path("registry") }),
      "unix",
    )
      .filter(({ severity }) => severity !== "info")
      .map(({ check, file, line }) => `${check} ${file}:${line}`);

  expect(await problems()).toEqual(
    ["ASK.sh:1", "ASK.sh:2", "START.md:1", "START.md:2"].map((at) => `missing-workspace ${at}`),
  );
  folder.write({ "flow/workflow.yaml": "workspace: worktree" });
  expect(await problems()).toEqual([]);
  folder.write({ "flow/ASK.sh": `echo '<ask next="START" diff="yes">?</ask>'` });
  expect(await problems()).toEqual(["invalid-attribute ASK.sh:1"]);
});

Deno.test("a test runs a queue's states itself, and lint says which files they would not share", async () => {
  using folder = createFolder({
    "flow/START.sh": "echo '<goto>FAR</goto>'",
    "flow/FAR.md": "---\nqueue: gpu\n---\nWork",
    "flow/workflow.yaml": "queue: build",
  });
  const checks = async () =>
    lint(await loadWholeScope(folder.path("flow"), { registryDir: "" }), "unix")
      .filter(({ file }) => file === "FAR.md").map(({ check, line }) => `${check}:${line}`);

  expect(await verdict(folder, "replies: { FAR: <result>done</result> }\nexpect: { result: done }"))
    .toBe("passed");
  expect(await checks()).toContain("queue-without-workspace:2");
  folder.write({ "flow/FAR.md": "---\nqueue: two words\n---\nWork" });
  expect(await checks()).toContain("frontmatter-parse-error:2");
});
