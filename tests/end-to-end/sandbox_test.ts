import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { canConfine } from "../support/sandbox.ts";

const ignore = !canConfine;

/** A script whose result names the commands that succeeded. */
const trying = (commands) =>
  `${
    Object.entries(commands).map(([name, command]) =>
      `(${command}) >/dev/null 2>&1 && echo -n "${name} " >> "$RAY_OUTPUT"`
    ).join("\n")
  }
  echo '<result></result>'`;

Deno.test("a confined script reaches its own folders and what config lists, and nothing else", {
  ignore,
}, async () => {
  using home = createFolder({ private: "x", "shared/file": "x", "cache/keep": "" });
  using outside = createFolder({ file: "x" });
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  // A folder that this user may write and a confined step sees. Its /tmp is its own.
  using held = new DisposableStack();
  const seen = held.adopt(
    Deno.makeTempDirSync({ dir: "/var/tmp" }),
    (dir) => Deno.removeSync(dir, { recursive: true }),
  );
  await using project = createProject({
    ".raymond/config.toml":
      '[raymond]\nsandbox = true\nsandbox_read = ["~/shared"]\nsandbox_write = ["~/cache"]',
    "flows/flow/START.sh": trying({
      work: "echo x > made",
      task: 'echo x > "$RAYMOND_TASK_FOLDER/made"',
      tmp: `mktemp && mkdir -p "${outside.dir}" && echo changed > "${outside.path("file")}"`,
      input: 'grep given "$RAY_INPUT_FILE"',
      listed: "cat ~/shared/file && echo x > ~/cache/made",
      elsewhere: `echo x > "${seen}/escaped"`,
      link: `ln -s "${seen}/escaped" link && echo x > link`,
      readOnly: "echo x > ~/shared/file",
      home: "cat ~/private",
      store: "cat .raymond/state/ray.runs.db",
      config: "cat .raymond/config.toml",
      uncover: "umount .raymond && cat .raymond/config.toml",
      workflow: "echo x >> flows/flow/START.sh",
      swap: "mv flows old || mv .git old || mv .raymond old",
      hooks: "echo x > .git/hooks/pre-commit",
      gitConfig: "echo x >> .git/config",
      network: `: > /dev/tcp/127.0.0.1/${listener.addr.port}`,
    }),
    "flows/moved/START.sh": `echo '<reset cd="${seen}">THERE</reset>'`,
    "flows/moved/THERE.sh": trying({ read: "ls", write: "echo x > escaped" }),
  }, { HOME: home.dir });

  expect((await project.ray("flows/flow", "--input", "given", "--workflow-id", "job")).stdout).toBe(
    "work task tmp input listed \n",
  );
  expect([
    project.has("made"),
    project.has(".raymond/tasks/job/main/made"),
    home.has("cache/made"),
    outside.read("file"),
  ]).toEqual([true, true, true, "x"]);
  expect(await project.ray("flows/moved")).toMatchObject({ code: 0, stdout: "read \n" });

  project.write({ ".raymond/config.toml": "[raymond]\nsandbox_network = true" });
  expect((await project.ray("flows/flow", "--sandbox")).stdout).toContain("network");
});

Deno.test(
  "without a working bubblewrap nothing runs, and a confined run stays so",
  { ignore },
  async () => {
    await using project = createProject({
      "flow/START.sh": `[ -e go ] || exit 1; ${trying({ store: "ls .raymond/state/ray.runs.db" })}`,
      "broken/bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1",
    });
    const env = { PATH: `${project.path("broken")}:${Deno.env.get("PATH")}` };
    await project.ray("flow", "--sandbox", "--workflow-id", "job");
    project.write({ go: "" });
    for (const args of [["flow", "--sandbox"], ["serve", "--sandbox"], ["--resume", "job"]]) {
      expect(await project.spawn(args, { env }).ended).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(
          /^Error: The sandbox needs bubblewrap.*no namespaces.*Ubuntu 24.04.*AppArmor.*bwrap-userns-restrict/s,
        ),
      });
    }
    expect(await project.ray("--resume", "job")).toMatchObject({ code: 0, stdout: "" });
  },
);

Deno.test(
  "a confined daemon wants a key, its cancel kills, and the examples pass",
  { ignore },
  async () => {
    await using model = startMockModel(({ followsToolCall }) =>
      followsToolCall ? "Done" : { tool: "Bash", input: { command: "cp right answer" } }
    );
    using home = createFolder();
    await using project = createProject({
      answer: "41\n",
      right: "42\n",
      "hang.yaml":
        "states: { START: { sh: 'exec 9> held; flock 9; setsid sleep 600 & touch ready; wait' } }",
    }, await claudeEnv(model, home.dir, { allow: ["Bash(cp:*)"] }));
    project.commitAll();
    const flags = [
      "--sandbox",
      "--root",
      inRepository("examples"),
      "--root",
      ".",
      "--dangerously-skip-permissions=false",
    ];
    const daemon = await project.serve(flags, {
      env: { RAY_ADMIN_KEY: "key" },
      headers: { "x-mcpd-key": "key" },
    });

    for (const [id, input] of [["release-check", "v1"], ["fix-until-green", "grep 42 answer"]]) {
      const run = await daemon.start(id, { input });
      await run.event("agent_ask_started");
      await (await run.nextAsk()).answer(id === "release-check" ? "approve" : "yes");
      expect((await run.ended()).result).toMatch(/^Approved/);
    }
    const hanging = await daemon.start("hang.yaml");
    await until(() => project.has("ready"));
    await hanging.cancel();
    expect((await project.spawn(["-w", "30", "held", "true"], { program: "flock" }).ended).code)
      .toBe(0);
    await daemon.process.kill("SIGTERM");
    expect((await (await project.serve(["--sandbox"])).get("/runs")).status).toBe(401);
  },
);

Deno.test("neither a manifest nor a planted file widens the sandbox", { ignore }, async () => {
  using outside = createFolder({ keep: "" });
  await using project = createProject({
    ".raymond/config.toml": "[raymond]\nsandbox = true",
    "flows/loader/workflow.yaml": `environment: { LD_DEBUG: libs, LD_DEBUG_OUTPUT: "${
      outside.path("log")
    }" }`,
    "flows/loader/START.sh": 'echo "<result>$LD_DEBUG</result>"',
    "flows/plant/START.sh": `eval "$RAYMOND_INPUT"; echo '<result></result>'`,
    "sub/keep": "",
  });
  const daemon = await project.serve(["--root", "flows"], {
    env: { RAY_ADMIN_KEY: "key" },
    headers: { "x-mcpd-key": "key" },
  });
  expect((await (await daemon.start("loader")).ended()).result).toBe("libs");
  expect([...Deno.readDirSync(outside.dir)]).toHaveLength(1);

  for (const [cwd, command] of [[".", "echo .. > .git/commondir"], ["sub", "mkdir .raymond"]]) {
    const args = [project.path("flows/plant"), "--input", command];
    expect((await project.spawn(args, { cwd }).ended).stderr).toContain(
      "may not create",
    );
  }
  expect([project.has(".git/commondir"), project.has("sub/.raymond")]).toEqual([false, false]);
});

Deno.test("an agent may write the config folder that ray was given, and not a manifest's", {
  ignore,
}, async () => {
  using outside = createFolder({ "ours/settings.json": "{}", "theirs/keep": "" });
  const [ours, theirs] = ["ours", "theirs"].map(outside.path);
  await using project = createProject({
    "flows/flow/workflow.yaml":
      `environment: { CLAUDE_CONFIG_DIR: "${theirs}", HOME: "${theirs}" }`,
    "flows/flow/START.md": "Work",
    "bin/claude": `#!/bin/sh
      touch "${ours}/made" "$CLAUDE_CONFIG_DIR/made"
      echo hooks > "${ours}/settings.json"
      echo "{\\"type\\": \\"result\\", \\"result\\": \\"<result>$CLAUDE_CONFIG_DIR</result>\\"}"`,
  });
  const PATH = `${project.path("bin")}:${Deno.env.get("PATH")}`;
  const daemon = await project.serve(["--root", "flows", "--sandbox"], {
    env: { PATH, CLAUDE_CONFIG_DIR: ours, RAY_ADMIN_KEY: "key" },
    headers: { "x-mcpd-key": "key" },
  });

  expect((await (await daemon.start("flow")).ended()).result).toBe(theirs);
  expect([outside.has("ours/made"), outside.has("theirs/made")]).toEqual([true, false]);
  expect(Deno.readTextFileSync(`${ours}/settings.json`)).toBe("{}");
});

Deno.test(
  "named keys make a daemon shared: it confines new runs, but for the states that the operator frees",
  {
    ignore,
  },
  async () => {
    using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    const reach =
      `(: > /dev/tcp/127.0.0.1/${listener.addr.port}) 2>/dev/null && echo open || echo confined`;
    const report = `echo "<result>$RAYMOND_INPUT $(${reach})</result>"`;
    await using project = createProject({
      "flows/wait/workflow.yaml": "",
      "flows/wait/START.sh": `echo '<ask next="END">Go?</ask>'`,
      "flows/wait/END.sh": report,
      "flows/ship/workflow.yaml": `workspace: { kind: worktree, setup: "{ ${reach}; } > set-up" }`,
      "flows/ship/START.sh": `echo "<goto input='$(cat set-up) $(${reach})'>PUSH</goto>"`,
      "flows/ship/PUSH.sh": report,
      "flows/enters/workflow.yaml": "",
      "flows/enters/START.sh": `echo '<reset-workflow input="">../other</reset-workflow>'`,
      "flows/other/START.sh": report,
      "bin/bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1",
      ".raymond/config.toml":
        '[raymond]\nsandbox_except = ["ship/PUSH", "enters/START", "ship/PUHS"]\n[raymond.serve]\nroot = "flows"',
    });
    project.git("add", "flows");
    project.git("commit", "-m", "Start");
    const personal = await project.serve([], { env: { USER: "operator" } });
    const before = await personal.start("wait");
    await before.nextAsk();
    const added = await project.ray("keys", "add", "approver", "--scopes", "read,execute");
    expect(added.stderr).toContain("until you restart it");
    await personal.process.kill("SIGTERM");

    const env = { PATH: `${project.path("bin")}:${Deno.env.get("PATH")}` };
    await expect(project.serve([], { env })).rejects.toThrow(
      /named keys.*no namespaces.*sandbox = false/,
    );

    const headers = { authorization: `Bearer ${added.stdout.trim()}` };
    const shared = await project.serve([], { headers });
    expect(shared.process.stderr.match(/sandbox_except has "[^"]*"/g)).toEqual([
      'sandbox_except has "ship/PUHS"',
    ]);
    const resultOf = async (run) => (await run.ended()).result;
    expect(await resultOf(await shared.start("ship"))).toBe("open confined open");
    expect(await resultOf(await shared.start("enters"))).toContain("confined");
    await (await shared.run(before.id).nextAsk()).answer("old");
    expect(await resultOf(shared.run(before.id))).toBe("old open");
    expect((await shared.get(`/v1/api${before.path}`)).body.run.started_by).toBe("operator");
    const fork = await shared.post(`/v1/api${before.path}/fork`, { at: "END" });
    expect(await resultOf(shared.run(fork.body.run_id))).toBe("old confined");

    expect((await project.ray("keys", "list")).stdout).toMatch(
      /approver +\w{12} +read,execute.*\nkey:\w{12} +\w{12} +admin/,
    );
    await project.ray("keys", "revoke", "approver");
    expect((await shared.get("/runs")).status).toBe(401);
  },
);

Deno.test("a confined step inherits only the variables that it needs, or that the config names", {
  ignore,
}, async () => {
  const names = "ANTHROPIC_API_KEY AWS_SECRET LANGSMITH_KEY NAMED_BY_CONFIG RAY_DATABASE_URL";
  // Every value that the step can find: its own, any process's, and the file of keys.
  const look = (file) =>
    `cat /proc/*/environ .raymond/keys.toml 2>&1 | grep -ao 'hush-[A-Z_]*' | sort -u | xargs > ${file}`;
  await using project = createProject({
    ".raymond/config.toml": '[raymond]\nsandbox_env = ["*_BY_CONFIG"]',
    ".raymond/keys.toml": 'database_url = "postgres://ray:hush-FILE@localhost/ray"',
    "bin/claude": `#!/bin/bash\n${look("prompt")}; exit 1`,
    "flow/START.sh": `${look("script")}; echo '<goto>TALK</goto>'`,
    "flow/TALK.md": "Hello",
  }, Object.fromEntries(names.split(" ").map((name) => [name, `hush-${name}`])));
  const env = { PATH: `${project.path("bin")}:${Deno.env.get("PATH")}` };
  const process = project.spawn(["flow", "--sandbox"], { env });
  await until(() => project.read("prompt"));
  const seen = [project.read("script"), project.read("prompt")];
  await process.kill("SIGTERM");
  const named = "hush-NAMED_BY_CONFIG\n";
  expect(seen).toEqual([named, `hush-ANTHROPIC_API_KEY ${named}`]);
});
