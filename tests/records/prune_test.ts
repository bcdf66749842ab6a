import { expect } from "expect";
import { dumpOf } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { runSql } from "../support/sqlite.ts";
import { ASK, DAY, endedStateRun, filesHolding, NOTE } from "./support.ts";

const STORE = ".raymond/state/ray.runs.db";

/** Moves a command-line run in time, since the executable's clock is the real one. */
function shift(project, id, byMs) {
  const moves = ["created_ms", "updated_ms", "ended_ms"].map((time) =>
    `${time} = ${time} + ${byMs}`
  );
  runSql(project.path(STORE), `UPDATE runs SET ${moves} WHERE id = '${id}'`);
}

Deno.test("prune takes old runs and their traces from both pools, once no daemon runs", async () => {
  await using project = createProject({ ...NOTE, ...ASK });
  await project.ray("note", "--workflow-id", "old", "--input", "zebrafinch");
  await project.ray("note", "--workflow-id", "recent");
  await project.ray("ask", "--workflow-id", "asking", "--on-ask", "pause");
  shift(project, "old", -40 * DAY);
  shift(project, "recent", -15 * DAY);
  const daemon = await project.serve(["--root", "."]);
  await endedStateRun(daemon, "note", { input: "zebrafinch" });

  expect((await project.ray("prune", "--older-than", "30d", "--dry-run")).stdout).toBe("old\n");
  expect(await project.ray("prune", "--older-than", "30d")).toMatchObject({
    code: 1,
    stdout: "Deleted 1 of the command line's runs\n",
    stderr: expect.stringContaining("ray serve is running, so its runs were not pruned"),
  });
  const folders = ["tasks/old", "tasks/recent", "debug/recent", "debug/asking"];
  expect(folders.filter((name) => project.has(`.raymond/${name}`)))
    .toEqual(["tasks/recent", "debug/asking"]);

  const setAside = await daemon.start("ask", { input: "zebrafinch" });
  await setAside.nextAsk();
  await daemon.process.kill("SIGTERM");
  const cleaned = await project.serve(["--root", ".", "--clean"]);
  await (await cleaned.start("ask", { input: "nightjar" })).nextAsk();
  await cleaned.process.kill("SIGTERM");
  expect((await project.ray("prune", "--older-than", "0", "--dry-run")).stdout)
    .toContain(setAside.id);
  expect((await project.ray("prune", "--older-than", "0")).stdout)
    .toMatch(
      /^Deleted 1 of the command line's runs\nDeleted 2 of the daemon's runs and 2 of its traces/,
    );
  expect(filesHolding(project.path(".raymond"), "zebrafinch")).toEqual([]);
  if (project.database) {
    const words = new Set(dumpOf(project.database.url).match(/zebrafinch|nightjar/g));
    expect([...words]).toEqual(["nightjar"]);
  } else expect(filesHolding(project.path(".raymond"), "nightjar")).toContain("serve-state/ray.db");
  expect((await project.ray("--list")).stdout).toBe("asking\n");
});

Deno.test("prune needs an age, and spares a folder that was there before its run", async () => {
  await using project = createProject({
    ...NOTE,
    "src/main.c": "mine",
    ".raymond/config.toml": '[raymond]\ntask_folder_pattern = "../{{workflow_id}}"',
  });
  expect((await project.ray("prune")).stderr).toContain("--older-than is required");
  expect((await project.ray("prune", "--older-than", "30")).stderr).toContain("such as 30d");

  await project.ray("note", "--workflow-id", "src");
  runSql(project.path(STORE), "UPDATE runs SET created_ms = created_ms + 60000");
  expect((await project.ray("prune", "--older-than", "0")).stderr).toContain("before the run");
  expect(project.read("src/main.c")).toBe("mine");
});
