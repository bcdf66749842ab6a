// Daemons of the built executable on one database, each in a clone of its own.

import { expect } from "expect";
import { globSync } from "node:fs";
import { Rayline } from "../../sdk/mod.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startChat } from "../support/loopback.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createDatabase, dumpOf, postgresTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { httpClient } from "../support/http.ts";
import { fromGithub, SECRET } from "../support/senders.ts";
import { isAlive, until } from "../support/until.ts";

const KEY = "key-of-every-daemon";

/** `first` has the workflows in a commit. `clone` gives another checkout of it. */
function createTeam(files, more = {}) {
  const held = new AsyncDisposableStack();
  const database = held.use(createDatabase());
  const env = { RAY_DATABASE_URL: database.url, RAY_ADMIN_KEY: KEY, ...more };
  const first = held.use(createProject(files, { ...env, WHO: "a" }));
  first.commitAll();
  return {
    database,
    first,
    clone(name, own = {}) {
      const project = held.use(createProject({}, { ...env, WHO: name, ...own }));
      project.git("remote", "add", "origin", first.dir);
      project.git("pull", "origin", "HEAD");
      return project;
    },
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  };
}

/** Resolves once it leads or stands by. */
async function serve(project, args = [], port = undefined) {
  const flags = ["--root", ".", "--database-timeout-seconds", "2", ...args];
  const daemon = await project.serve(flags, { port, headers: { authorization: `Bearer ${KEY}` } });
  const isReady = async () => (await daemon.get("/readyz")).status === 200;
  return { ...daemon, ready: () => until(isReady) };
}

function askAfter({ ask_id: last }, run) {
  return until(async () => {
    const ask = await run.nextAsk();
    return ask.ask_id !== last && ask;
  });
}

postgresTest(
  "a run goes from leader to standby and back, with its worktree and its files",
  async () => {
    await using team = createTeam({
      "flow/workflow.yaml": "workspace: worktree",
      "flow/START.sh": `echo "$WHO" >> log; git add log; git commit -qm "By $WHO"
      echo "$WHO" >> "$RAYMOND_TASK_FOLDER/notes.txt"
      echo '<ask choices="again:START,stop:END" display_files="notes.txt" upload_bucket="true">Go on?</ask>'`,
      "flow/END.sh": `cd "$RAYMOND_TASK_FOLDER"; words=$(cat notes.txt asks/*/sent.txt; cd "$OLDPWD"
      cat log "$(dirname "$0")/beside.txt"; git log --format=%s -3)
      echo "<result>$(echo $words)</result>"`,
      "flow/beside.txt": "beside\n",
    });
    const clone = team.clone("b");
    team.first.git("commit", "--allow-empty", "-m", "One that the clone has yet to fetch");
    let a = await serve(team.first);
    const b = await serve(clone, ["--launch", "flow", "--read-key", "only-here"]);
    await until(() => b.process.stderr.includes("keys are not the leader's"));
    expect((await b.get("/healthz")).body.status).toBe("ok");
    for (const path of ["/readyz", "/runs", "/"]) {
      expect(await b.get(path)).toMatchObject({ status: 503, body: { reason: "not_leading" } });
    }
    const ray = new Rayline({ endpoint: [b.url, a.url], apiKey: KEY });
    const { runId } = await ray.runs.start({ definitionId: "flow", idempotencyKey: "once" });
    const result = ray.runs.wait(runId);
    const first = await a.run(runId).nextAsk();

    await a.process.kill("SIGKILL");
    expect(await ray.runs.start({ definitionId: "flow", idempotencyKey: "once" }))
      .toMatchObject({ runId, alreadyStarted: true });
    expect((await b.get(`${first.path}/files/notes.txt`)).body).toBe("a\n");
    const form = new FormData();
    form.set("response", "again");
    form.set("file", new File(["sent\n", " ".repeat(300_000)], "sent.txt"));
    expect((await b.post(first.path, form)).status).toBe(200);
    await askAfter(first, b.run(runId));

    a = await serve(team.first, [], a.port);
    expect((await b.process.kill("SIGTERM")).code).toBe(0);
    await a.ready();
    const urls = ["--url", b.url, "--url", a.url];
    const listed = await clone.spawn(["runs", "list", "--json", ...urls], {
      env: { RAY_KEY: KEY },
    }).ended;
    expect(JSON.parse(listed.stdout).runs.map((run) => run.run_id)).toEqual([runId]);
    const second = await a.run(runId).nextAsk();
    await second.answer("again");
    await (await askAfter(second, a.run(runId))).answer("stop");
    expect((await result).output).toBe("a b a sent a b a beside By a By b By a");

    // The former leader has the run's files still, and removes them once it stands by.
    const copies = ["tasks", "worktrees", "debug"].map((name) => `.raymond/${name}/${runId}`);
    expect(copies.filter(clone.has)).toEqual(copies);
    expect((await a.call("DELETE", `/runs/${runId}`)).status).toBe(204);
    clone.write({ ".raymond/tasks/of-the-command-line/note": "kept" });
    await serve(clone);
    await until(() => clone.has(".raymond/serve-state/deleted-up-to"));
    expect(copies.filter(clone.has)).toEqual([]);
    expect(clone.git("worktree", "list").split("\n")).toHaveLength(1);
    expect(clone.has(".raymond/tasks/of-the-command-line/note")).toBe(true);
  },
);

postgresTest("a leader deletes its own copy of a run that ended under another", async () => {
  await using team = createTeam({
    "flow/workflow.yaml": "workspace: worktree",
    "flow/START.sh": `git commit -q --allow-empty -m Work; echo '<ask next="END">Go on?</ask>'`,
    "flow/END.sh": "echo '<result>done</result>'",
  });
  let a = await serve(team.first);
  const { id } = await a.start("flow");
  await a.run(id).nextAsk();
  await a.process.kill("SIGTERM");
  const clone = team.clone("b");
  const b = await serve(clone);
  await (await b.run(id).nextAsk()).answer("yes");
  await b.run(id).ended();
  const worktree = `.raymond/worktrees/${id}`;
  await until(() => !clone.has(worktree));
  await b.process.kill("SIGTERM");

  a = await serve(team.first);
  expect(team.first.has(worktree)).toBe(true);
  expect((await a.call("DELETE", `/runs/${id}`)).status).toBe(204);
  expect(team.first.has(worktree)).toBe(false);
});

postgresTest("a set-aside run is erased from every daemon, whichever of them leads", async () => {
  await using team = createTeam({
    "flow/workflow.yaml": "workspace: worktree",
    "flow/START.sh": `touch "$RAYMOND_TASK_FOLDER/note"; echo '<ask next="START">Go on?</ask>'`,
  });
  let a = await serve(team.first);
  const startFor = async (user) => {
    const run = await a.start("flow", { correlation: { user_id: user } });
    await run.nextAsk();
    return run.id;
  };
  const [erased, kept] = [await startFor("user-1"), await startFor("user-2")];
  await a.process.kill("SIGTERM");
  const clone = team.clone("b");
  await (await serve(clone, ["--clean"])).process.kill("SIGTERM");
  const copies = () => globSync(".raymond/{tasks,worktrees}/workflow_*", { cwd: team.first.dir });
  const setAside = () => globSync(".raymond/serve-state/abandoned/*/*", { cwd: clone.dir });

  a = await serve(team.first);
  expect([copies().length, setAside().length]).toEqual([4, 2]);
  expect((await a.call("DELETE", "/v1/api/subjects/user-1")).body.runs_erased).toBe(1);
  expect(copies().sort()).toEqual([`.raymond/tasks/${kept}`, `.raymond/worktrees/${kept}`]);
  expect(dumpOf(team.database.url)).not.toContain("user-1");
  const b = await serve(clone);
  await until(() => !setAside().join().includes(erased));
  expect(setAside()).toEqual([expect.stringContaining(kept)]);

  for (const { process } of [b, a]) await process.kill("SIGTERM");
  const prune = (...flags) => team.first.ray("prune", "--older-than", "0", ...flags);
  expect((await prune("--dry-run")).stdout).toBe(`${kept}\n`);
  expect((await prune()).stdout).toContain("Deleted 1 of the daemon's runs");
  expect(copies()).toEqual([]);
});

postgresTest("a leader that loses its database stops its steps, and leads again", async () => {
  await using team = createTeam({
    "flow/workflow.yaml": "",
    "flow/START.sh":
      `[ -e pid ] || { echo $$ > pid; exec sleep 600; }; echo "<result>done</result>"`,
  });
  const { first: project, database } = team;
  const revoked = (await project.ray("keys", "add", "leaver", "--scopes", "read")).stdout.trim();
  project.write({ ".raymond/config.toml": "[raymond]\nsandbox = false" });
  const daemon = await serve(project);
  const statusOf = async (key) =>
    (await daemon.get("/runs", { authorization: `Bearer ${key}` })).status;
  expect((await project.ray("keys", "revoke", "leaver")).stderr).toContain(
    "Each daemon has its own keys",
  );
  expect(await statusOf(revoked)).toBe(401);
  const run = await daemon.start("flow");
  const pid = await until(() => project.read("pid"));

  database.administer(`ALTER DATABASE ${database.name} ALLOW_CONNECTIONS false`);
  database.disconnect();
  await until(() => daemon.process.stderr.includes("No longer leading"));
  expect(isAlive(pid)).toBe(false);
  expect((await daemon.get("/healthz")).status).toBe(200);
  expect((await daemon.post("/runs", { workflow_id: "flow" })).status).toBe(503);

  database.administer(`ALTER DATABASE ${database.name} ALLOW_CONNECTIONS true`);
  await daemon.ready();
  expect((await run.ended()).result).toBe("done");
  expect(await statusOf(revoked)).toBe(401);
});

postgresTest(
  "while the database is stuck, health is answered and other requests are refused",
  async () => {
    await using team = createTeam({
      "flow/START.sh": "echo '<result>done</result>'",
      "flow/workflow.yaml": "",
    }, { RAY_ADMIN_KEY: "" });
    const { database } = team;
    const { url, process } = await serve(team.first, ["--database-timeout-seconds", "60"]);
    // With no key, the guard must still learn whose connection this is.
    const daemon = httpClient(() => url);
    expect((await daemon.get("/runs")).headers.has("x-rayline-token")).toBe(true);
    expect((await daemon.get("/runs", { "x-forwarded-for": "10.0.0.1" })).status).toBe(403);

    const sessions = database.administer(
      `SELECT pid FROM pg_stat_activity WHERE datname = '${database.name}'`,
    );
    const signal = (name) => sessions.forEach(({ pid }) => Deno.kill(pid, name));
    signal("SIGSTOP");
    try {
      expect((await daemon.get("/runs")).status).toBe(503);
      expect((await daemon.post("/runs", { workflow_id: "flow" })).body.reason).toBe("not_leading");
      expect((await daemon.get("/healthz")).status).toBe(200);
    } finally {
      signal("SIGCONT");
    }
    const { body } = await until(async () => {
      const reply = await daemon.get("/runs");
      return reply.status === 200 && reply;
    });
    expect(body).toEqual([]);
    expect(process.stderr).not.toContain("No longer leading");
  },
);

if (Deno.env.get("FAULTS") === "all") {
  postgresTest("a turn whose files a takeover has lost is not in the conversation", async () => {
    let hasHung = false;
    await using model = startMockModel(({ lastUserText, followsToolCall }) => {
      if (lastUserText.includes("STEP-start")) return "<goto>EDIT</goto>";
      if (hasHung) return "<result>done</result>";
      if (!followsToolCall) return { tool: "Bash", input: { command: "touch lost" } };
      hasHung = true;
      return { hang: true };
    });
    // With one home folder, the new leader's CLI still has the interrupted turn.
    using home = createFolder();
    await using team = createTeam({
      ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false",
      "flow/workflow.yaml": "workspace: worktree",
      "flow/START.md": "STEP-start",
      "flow/EDIT.md": "STEP-edit",
    }, await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)"] }));
    const [a, b] = [await serve(team.first), await serve(team.clone("b"))];
    const { id } = await a.start("flow");
    await until(() => hasHung);
    const files = () => globSync("**/*.jsonl", { cwd: home.path(".claude/projects") });
    await until(() =>
      files().some((file) => home.read(`.claude/projects/${file}`).includes("touch lost"))
    );

    await a.process.kill("SIGKILL");
    await b.ready();
    expect((await b.run(id).ended()).result).toBe("done");
    const { userTexts, toolResults } = model.requests.at(-1);
    expect([userTexts.join().match(/STEP-\w+/g), toolResults])
      .toEqual([["STEP-start", "STEP-edit"], []]);
  });

  postgresTest(
    "a standby goes on with a conversation, an answer link, a webhook and a schedule",
    async () => {
      await using model = startMockModel(({ lastUserText }) =>
        lastUserText.includes("STEP-start")
          ? '<ask next="LAST">Go on?</ask>'
          : "<result>done</result>"
      );
      await using chat = startChat();
      using homeA = createFolder();
      using homeB = createFolder();
      await using team = createTeam({
        ".raymond/config.toml": `[raymond]\nsandbox = false\ndangerously_skip_permissions = false
        [[webhook]]\nname = "github"\nverify = "github"\nworkflow = "flow"
        [[schedule]]\nworkflow = "tick"\ncron = "* * * * * *"\noverlap = "allow"`,
        "flow/workflow.yaml": "",
        "flow/START.md": "STEP-start",
        "flow/LAST.md": "STEP-last",
        "tick/workflow.yaml": "",
        "tick/START.sh": "touch ticked; echo '<result>done</result>'",
      }, {
        ...await claudeEnv(model, homeA.dir),
        RAY_WEBHOOK_GITHUB: SECRET,
        RAY_NOTIFY_URL: chat.url,
      });
      const clone = team.clone("b", await claudeEnv(model, homeB.dir));
      const [a, b] = [await serve(team.first), await serve(clone)];
      const delivery = await fromGithub("issues", { action: "opened" });
      await a.post("/hooks/github", ...delivery);
      const { answer_url: link, data } = await until(() => chat.posts[0]);
      expect(clone.has("ticked")).toBe(false);

      await a.process.kill("SIGKILL");
      await b.ready();
      expect((await b.post("/hooks/github", ...delivery)).status).toBeLessThan(300);
      const authorization = `Bearer ${link.split("/").at(-1)}`;
      const answered = await b.post("/v1/api/linked-ask", { response: "yes" }, { authorization });
      expect(answered.status).toBe(200);
      expect((await b.run(data.run_id).ended()).result).toBe("done");
      expect(model.requests.at(-1).userTexts.join()).toMatch(/STEP-start.*STEP-last/s);
      expect((await b.get("/v1/api/runs?definition_id=flow")).body.runs).toHaveLength(1);
      await until(() => clone.has("ticked"));
    },
  );
}
