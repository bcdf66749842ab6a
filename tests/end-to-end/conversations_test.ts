// Conversations that the real agent CLIs have lost, and that the run store still has.

import { expect } from "expect";
import { claudeEnv, KEEP_PERMISSIONS } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { costOf, startMockModel, stepsIn } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { execute } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { canConfine } from "../support/sandbox.ts";
import { runSql } from "../support/sqlite.ts";

const ASKING = { "flow/START.md": "STEP-start", "flow/LAST.md": "STEP-last" };
const ASKING_REPLIES = {
  "STEP-start": '<ask next="LAST">Go on?</ask>',
  "STEP-last": "<result>done</result>",
};

const modelOf = (replies) => startMockModel(({ lastUserText }) => replies[stepsIn([lastUserText])]);
const historiesOf = (model) => model.requests.map(({ userTexts }) => stepsIn(userTexts));
const remove = (path) => Deno.removeSync(path, { recursive: true });

const pauseAtAsk = (project, id, ...flags) =>
  project.ray("flow", "--workflow-id", id, "--on-ask=pause", KEEP_PERMISSIONS, ...flags);
const answer = (project, id) => project.ray("--resume", id, "--input", "yes");

Deno.test("a backup takes a branch and its caller's conversation to an empty home, and deletion takes both away", async () => {
  await using model = modelOf({
    "STEP-start": '<call return="BACK">CALLEE</call>',
    "STEP-callee": '<ask next="LAST">Go on?</ask>',
    "STEP-last": "<result>up</result>",
    "STEP-back": "<result>done</result>",
  });
  const files = {
    ...ASKING,
    "flow/workflow.yaml": "",
    "flow/CALLEE.md": "STEP-callee",
    "flow/BACK.md": "STEP-back",
  };
  using outside = createFolder();
  await using first = createProject(files, await claudeEnv(model, outside.path("old")));
  const started = await (await first.serve(["--root", ".", KEEP_PERMISSIONS])).start("flow");
  await started.nextAsk();
  expect((await first.ray("backup", outside.path("backup"))).code).toBe(0);

  await using second = createProject(files, await claudeEnv(model, outside.path("new")));
  expect((await second.ray("restore", outside.path("backup"))).code).toBe(0);
  const daemon = await second.serve(["--root", ".", KEEP_PERMISSIONS]);
  const run = daemon.run(started.id);
  await (await run.nextAsk()).answer("yes");

  expect(await run.ended())
    .toMatchObject({ result: "done", cost_usd: costOf(4) });
  expect(historiesOf(model).slice(2))
    .toEqual(["STEP-start STEP-callee STEP-last", "STEP-start STEP-back"]);
  const stored = (sql) =>
    second.database
      ? execute(second.database.url, sql)
      : runSql(second.path(".raymond/serve-state/ray.runs.db"), sql);
  expect(stored("SELECT 1 FROM saved_conversations")).toHaveLength(4);
  await daemon.call("DELETE", run.path);
  expect(stored("SELECT 1 FROM blobs UNION SELECT 1 FROM saved_conversations"))
    .toEqual([]);
});

Deno.test("pi is given back a conversation that it has lost", async () => {
  await using model = modelOf(ASKING_REPLIES);
  using home = createFolder();
  const files = { ...ASKING, "flow/workflow.yaml": "backend: pi" };
  await using project = createProject(files, await piEnv(model, home.dir));
  await pauseAtAsk(project, "job");
  remove(home.path(".pi/agent/sessions"));

  expect(await answer(project, "job")).toMatchObject({ code: 0, stdout: "done\n" });
  expect(historiesOf(model).at(-1)).toBe("STEP-start STEP-last");
});

Deno.test("a confined conversation goes on in a home where the CLI has no folder", {
  ignore: !canConfine,
}, async () => {
  await using model = modelOf(ASKING_REPLIES);
  using home = createFolder();
  const { CLAUDE_CONFIG_DIR, ...env } = await claudeEnv(model, home.dir);
  remove(CLAUDE_CONFIG_DIR);
  await using project = createProject(ASKING, env);
  await pauseAtAsk(project, "job", "--sandbox");

  expect(await answer(project, "job")).toMatchObject({ code: 0, stdout: "done\n" });
  expect(historiesOf(model).at(-1)).toBe("STEP-start STEP-last");
  expect(home.has(".claude")).toBe(false);
});

Deno.test("an upgrade takes in a waiting run's conversation, and --fresh goes on without one that is gone", async () => {
  await using model = modelOf(ASKING_REPLIES);
  using home = createFolder();
  await using project = createProject(ASKING, await claudeEnv(model, home.dir));
  await Promise.all(["kept", "lost", "anew"].map((id) => pauseAtAsk(project, id)));
  // As the migration leaves a run that began before conversations were saved.
  const stored = (sql) => runSql(project.path(".raymond/state/ray.runs.db"), sql);
  stored("DELETE FROM saved_conversations");
  stored("DELETE FROM blob_refs");
  stored("INSERT INTO conversation_imports VALUES ('kept')");
  await project.ray("--list");
  remove(home.path(".claude/projects"));

  expect(await answer(project, "kept")).toMatchObject({ code: 0, stdout: "done\n" });
  expect(await answer(project, "lost"))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("--fresh") });
  expect(await project.ray("--resume", "lost", "--fresh"))
    .toMatchObject({ code: 0, stdout: "done\n" });
  expect(await project.ray("--resume", "anew", "--input", "yes", "--fresh"))
    .toMatchObject({ code: 0, stdout: "done\n" });
  expect(historiesOf(model).slice(3)).toEqual(["STEP-start STEP-last", "STEP-last", "STEP-last"]);
});

Deno.test("--continue-session takes the conversation that was the latest at launch", async () => {
  await using model = startMockModel(() => "<result>done</result>");
  using home = createFolder();
  await using project = createProject({
    "mine/START.md": "STEP-mine",
    "flow/START.sh": `echo '<function return="LAST">ASIDE</function>'`,
    "flow/ASIDE.md": "STEP-aside",
    "flow/LAST.md": "STEP-last",
  }, await claudeEnv(model, home.dir));
  await project.ray("mine", KEEP_PERMISSIONS);

  expect((await project.ray("flow", "--continue-session", KEEP_PERMISSIONS)).code).toBe(0);
  expect(historiesOf(model)).toEqual(["STEP-mine", "STEP-aside", "STEP-mine STEP-last"]);
});
