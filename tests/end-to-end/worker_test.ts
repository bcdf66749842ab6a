// The built `ray worker`, with the real Claude Code.

import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { REQUEST_COST_USD, startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";
import { canConfine } from "../support/sandbox.ts";
import { isAlive, until } from "../support/until.ts";

Deno.test("a frozen worker's step is killed before another worker goes on with its files and conversation", async () => {
  await using model = startMockModel(({ lastUserText }) =>
    lastUserText.includes("STEP-start") ? "<goto>WORK</goto>" : "<result>done</result>"
  );
  await using project = createProject({
    ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false",
    "flow/workflow.yaml": "queue: far\nworkspace: worktree",
    "flow/START.md": "STEP-start in {{task_folder}}",
    "flow/WORK.sh": `echo "$WHO" >> log; ln -s log "$RAYMOND_TASK_FOLDER/link"
      [ "$WHO" = two ] || { echo $$ > "$RAY_REPOSITORY/pid"; exec sleep 600; }
      echo "<goto>LAST</goto>"`,
    "flow/LAST.md": "STEP-last",
  });
  project.git("commit", "--allow-empty", "-m", "First");
  const daemon = await project.serve(["--root", ".", "--lease-ttl-ms", "1000"]);
  await using held = new AsyncDisposableStack();
  async function startWorker(name) {
    const home = held.use(createFolder());
    const clone = held.use(createProject({}, { ...await claudeEnv(model, home.dir), WHO: name }));
    // It has yet to fetch the run's base.
    clone.git("remote", "add", "origin", project.dir);
    return { ...clone, process: clone.spawn(["worker", "--url", daemon.url, "--queue", "far"]) };
  }
  const one = await startWorker("one");
  const run = await daemon.start("flow");
  const pid = await until(() => one.has("pid") && one.read("pid"));
  one.process.kill("SIGSTOP");
  held.defer(() => void one.process.kill("SIGCONT"));
  const two = await startWorker("two");

  await until(() => !isAlive(pid));
  expect(two.has(".raymond/worktrees")).toBe(false);
  expect(await run.ended()).toMatchObject({ result: "done", cost_usd: 2 * REQUEST_COST_USD });
  expect(model.requests.at(-1).userTexts.join()).toMatch(`STEP-start in ${two.dir}`);
  expect((await daemon.get(`/v1/api/runs/${run.id}/patch`)).body).toMatch(/\+1 @@\n\+two\n$/);
  expect(Deno.readLinkSync(project.path(`.raymond/tasks/${run.id}/main/link`))).toBe("log");
  expect((await two.process.kill("SIGINT")).code).toBe(0);
});

Deno.test("a turn whose files were lost is not left in the conversation, as if it had been done", async () => {
  await using model = startMockModel(({ toolResults }) =>
    toolResults.length > 0
      ? "<goto>LIST</goto>"
      : { tool: "Bash", input: { command: "touch made" } }
  );
  await using project = createProject({
    ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false",
    "flow/workflow.yaml": "queue: far\nworkspace: worktree",
    "flow/START.md": "Make it",
    "flow/LIST.sh": 'echo "<result>$(ls)</result>"',
  });
  project.git("commit", "--allow-empty", "-m", "First");
  const daemon = await project.serve(["--root", "."]);
  const reported = Promise.withResolvers();
  // It passes on all but the turn's result.
  await using relay = serveOnLoopback(async (request) => {
    const { headers, signal } = request;
    const body = await request.text();
    const refusal = new Response(null, { status: 502 });
    if (body.includes('"answered"')) return reported.resolve(), refusal;
    return fetch(daemon.url + new URL(request.url).pathname, {
      method: "POST",
      headers,
      body,
      signal,
    })
      .catch(() => refusal);
  });
  using home = createFolder();
  await using clone = createProject(
    {},
    await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)"] }),
  );
  clone.git("remote", "add", "origin", project.dir);
  const startWorker = (url) => clone.spawn(["worker", "--url", url, "--queue", "far"]);
  const first = startWorker(relay.url);
  const run = await daemon.start("flow");
  await reported.promise;
  await first.kill("SIGKILL");
  clone.remove(".raymond/worktrees");
  startWorker(daemon.url);

  expect((await run.ended()).result).toBe("made");
});

Deno.test({
  name: "a worker confines the steps of a confined run",
  ignore: !canConfine,
}, async () => {
  await using project = createProject({
    "flow/workflow.yaml":
      "queue: far\nworkspace: worktree\nstate_options: { HOME: { queue: local } }",
    "flow/START.sh":
      `git commit -q --allow-empty -m far; cp "$(dirname "$0")/data" .; echo "<goto>HOME</goto>"`,
    "flow/HOME.sh": 'git add -A; git commit -qm home; echo "<goto>LAST</goto>"',
    "flow/LAST.sh":
      `touch "$RAY_REPOSITORY/out"; echo "<result>$(git log --format=%s | xargs) $(cat data)</result>"`,
    "flow/data": "beside",
  });
  project.git("commit", "--allow-empty", "-m", "First");
  const headers = { authorization: "Bearer admin" };
  const keys = ["--admin-key", "admin", "--worker-key", "worker"];
  const daemon = await project.serve(["--root", ".", "--sandbox", ...keys], { headers });
  await using clone = createProject({}, { RAY_KEY: "worker" });
  clone.git("remote", "add", "origin", project.dir);
  clone.spawn(["worker", "--url", daemon.url, "--queue", "far"]);

  expect((await (await daemon.start("flow")).ended()).result).toBe("home far First beside");
  expect(clone.has("out")).toBe(false);
});
