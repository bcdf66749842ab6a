// A reader's terminal: a git repository, a shell that keeps its variables, and a daemon.

import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadConfig } from "../../cli/project/config.ts";
import { daemonPool } from "../../cli/project/daemon_pool.ts";
import { loadSecrets } from "../../cli/project/keys_file.ts";
import { findProject } from "../../cli/project/project.ts";
import { runDefaults } from "../../cli/project/run_defaults.ts";
import { serve } from "../../server/serve.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { httpClient } from "../support/http.ts";
import { startMockModel } from "../support/mock_model.ts";
import { BASE_ENV, createProject, inRepository, RAY } from "../support/ray.ts";
import { freePort } from "../support/free_port.ts";
import { scriptedBackend } from "../support/scripted_backend.ts";
import { until } from "../support/until.ts";
import { commandsOf, expectOutput } from "./commands.ts";

/** The launcher starts Deno twice to find its grants, which only the tutorial pays for. */
const QUICK_RAY = `#!/bin/sh
. "${inRepository("cli/launcher/flags.sh")}"
exec "${Deno.execPath()}" run $run_flags -A "${inRepository("dist/ray.js")}" "$@"`;

const DAEMON_ADDRESS = /(?:http:\/\/)?localhost:8080|https:\/\/ray\.example\.com/g;
const CLIENT_COMMAND = /\bray (runs|inbox|limits|webhooks|workers|workflows)(?![\w/])(?!.*--help)/;
const BACKGROUND_COMMAND = /\bray (serve(?! list)|worker)\b/;
const LEAVES_THE_TEST =
  /(?<![\w./-])(sudo|apt|apt-get|npm|npx|deno|ssh|scp|docker|systemctl|psql|claude)\s|--host\b|:\/\//;
const GIVE_UP_MS = 60_000;

export async function openSession({ files = {}, model, claude }) {
  await using stack = new AsyncDisposableStack();
  const mock = claude && stack.use(startMockModel(claude));
  const outer = stack.use(createProject({ "bin/ray": QUICK_RAY, "variables": "" }));
  outer.remove(".git");
  const env = mock ? await claudeEnv(mock, outer.path("home")) : { ...BASE_ENV };
  env.PATH = `${mock ? dirname(RAY) : outer.path("bin")}:${env.PATH}`;
  let daemon;
  const stopDaemon = () => daemon?.stop().finally(() => daemon = undefined);
  stack.defer(stopDaemon);

  /** The folder that the shell is in, under the session's own. */
  const cwd = () => outer.read("cwd").trim().slice(outer.dir.length + 1) || "project";
  const project = () => findProject(outer.path(cwd()));

  function bash(script) {
    const opening = `exec 2>&1; set -aeo pipefail; . "$SESSION/variables"
      curl() { command curl --silent --fail-with-body "$@"; }`;
    return outer.spawn(["-c", `${opening}\n${script}`], {
      program: "bash",
      cwd: cwd(),
      env: { ...env, HOME: outer.path("home"), SESSION: outer.dir },
    });
  }

  async function startInBackground(command, readiness) {
    const process = bash(`exec env ${command.replace(/ &$/, "")}`);
    await until(() => readiness.test(process.stdout) || process.code !== undefined);
    return process;
  }

  async function startRealDaemon(command) {
    const { notify_url, database_url } = loadSecrets(project());
    if (notify_url || database_url) throw new Error("This daemon would call another host");
    await stopDaemon();
    const port = freePort();
    const onPort = command.replace(/ --port \d+/, "").replace("serve", `serve --port ${port}`);
    const process = await startInBackground(onPort, /Serving/);
    // Another test may have taken the port since we found it free.
    if (process.stdout.includes("Cannot listen")) return startRealDaemon(command);
    if (process.code !== undefined) throw new Error(process.stdout);
    // The pages promise that runs outlast even this.
    const stop = () => process.kill("SIGKILL");
    daemon = { url: `http://127.0.0.1:${port}`, project: project(), stop };
  }

  async function needDaemon() {
    if (daemon) return;
    const config = loadConfig(project(), () => {});
    const pool = daemonPool(project());
    const serving = await serve({
      pool,
      port: 0,
      roots: [join(project().rootDir, "workflows")],
      launchIds: [],
      launchDefaults: {
        workDir: project().rootDir,
        settingsFor: (runId) => runDefaults(config, pool, runId),
      },
      engineConfig: { limits: config.limit },
      backends: { claude: scriptedBackend(model) },
      env: BASE_ENV,
      log() {},
    });
    daemon = { url: serving.url, project: project(), stop: () => serving[Symbol.asyncDispose]() };
  }

  /** A person types the next command only once the scripts and agents have come to rest. */
  async function waitForRuns() {
    const admin = loadSecrets(daemon.project).key?.find(({ scopes }) => scopes.includes("admin"));
    const api = httpClient(() => daemon.url, admin && { authorization: `Bearer ${admin.key}` });
    const isBusy = ({ run_id: id, present: { activity, sentence } }) =>
      id.startsWith("workflow_") && /running|queued|cleaning_up/.test(activity) &&
      !sentence.startsWith("Queued for ");
    await until(async () => !(await api.get("/v1/api/run-summaries")).body.runs.some(isBusy));
  }

  /** Gives the text with the address of this session's daemon, which it starts if need be. */
  async function addressed(text) {
    if (text.search(DAEMON_ADDRESS) >= 0 || CLIENT_COMMAND.test(text)) await needDaemon();
    return text.replace(DAEMON_ADDRESS, () => daemon.url);
  }

  async function runCommand({ command: written, output }) {
    if (LEAVES_THE_TEST.test(written.replace(DAEMON_ADDRESS, "")) || isStrayCurl(written)) {
      throw new Error("It may install something, or call another host. List it as notRun");
    }
    const background = BACKGROUND_COMMAND.exec(written)?.[1];
    if (background === "serve") return await startRealDaemon(written);
    const command = await addressed(written);
    if (background) {
      const worker = await startInBackground(command, /serves/);
      if (worker.code !== undefined) throw new Error(worker.stdout);
      return;
    }
    if (daemon) await waitForRuns();
    const saving = 'export -p >"$SESSION/variables"; pwd >"$SESSION/cwd"';
    const process = bash(`{ ${command}\n} && { ${saving}; }`);
    const alarm = setTimeout(() => process.kill("SIGKILL"), GIVE_UP_MS);
    const { code, stdout } = await process.ended.finally(() => clearTimeout(alarm));
    // A command may fail where the page shows what it then prints.
    if (code !== 0 && output.every((line) => line === "…")) {
      throw new Error(`It exited with ${code}:\n${stdout}`);
    }
    if (output.length > 0) expectOutput(stdout, output);
  }

  const session = {
    project,
    addressed,
    stopDaemon,
    path: (name) => outer.path(join(cwd(), name)),
    read: (name) => outer.read(join(cwd(), name)),
    write: (name, text) => outer.write({ [join(cwd(), name)]: text }),
    async run(block) {
      for (const command of commandsOf(block)) {
        await runCommand(command).catch((error) => {
          throw new Error(`$ ${command.command}\n${error.message}`);
        });
      }
    },
  };
  for (const folder of ["home", "project/workflows"]) {
    mkdirSync(outer.path(folder), { recursive: true });
  }
  for (const [name, text] of Object.entries(files)) session.write(name, text);
  const text = "git init -qb main && git add -A && git commit -q --allow-empty -m 'Fix the login'";
  await session.run({ language: "sh", text });
  const moved = stack.move();
  return { ...session, [Symbol.asyncDispose]: () => moved.disposeAsync() };
}

function isStrayCurl(command) {
  return /\bcurl /.test(command) && command.search(DAEMON_ADDRESS) < 0;
}
