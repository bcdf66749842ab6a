// The built executable, as users run it.

import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createFolder } from "./folder.ts";
import { freePort } from "./free_port.ts";
import { httpClient } from "./http.ts";
import { createDatabase, IS_ON_POSTGRES } from "./postgres.ts";
import { until } from "./until.ts";

export const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const RAY = inRepository("dist/ray");

export const BASE_ENV = {
  PATH: Deno.env.get("PATH"),
  LANG: "C.UTF-8",
  XDG_CACHE_HOME: inRepository("dist/cache"),
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

export function killIfRunning(child, signal) {
  try {
    child.kill(signal);
  } catch {
    // It has exited, which Deno may know a moment before `status` says so.
  }
}

/** A git repository with `files` in it. Whatever it starts is killed when it is disposed of. */
export function createProject(files = {}, projectEnv = {}) {
  const folder = createFolder(files);
  const started = [];
  const database = IS_ON_POSTGRES ? createDatabase() : undefined;
  const storeEnv = database && { RAY_DATABASE_URL: database.url };

  function spawn(args, { cwd = ".", env = {}, program = RAY } = {}) {
    const child = new Deno.Command(program, {
      args,
      cwd: folder.path(cwd),
      clearEnv: true,
      env: { ...BASE_ENV, HOME: folder.dir, ...storeEnv, ...projectEnv, ...env },
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    const process = { pid: child.pid, stdout: "", stderr: "", code: undefined };
    const collect = async (name) => {
      for await (const text of child[name].pipeThrough(new TextDecoderStream())) {
        process[name] += text;
      }
    };
    process.ended = Promise.all([child.status, collect("stdout"), collect("stderr")])
      .then(([{ code }]) => Object.assign(process, { code }));
    process.kill = (signal) => {
      killIfRunning(child, signal);
      return process.ended;
    };
    started.push(process);
    return process;
  }

  const git = (...args) =>
    new TextDecoder().decode(
      new Deno.Command("git", { args, cwd: folder.dir, env: BASE_ENV }).outputSync().stdout,
    ).trim();
  git("init", "--quiet");

  return {
    ...folder,
    database,
    spawn,
    git,
    ray: (...args) => spawn(args).ended,
    commitAll(message = "First") {
      git("add", "--all");
      git("commit", "--message", message);
    },
    copyExample: (name) =>
      cpSync(inRepository(`examples/${name}`), folder.path(name), { recursive: true }),

    async serve(args = [], options = {}) {
      const port = options.port ?? freePort();
      const process = spawn(["serve", "--port", String(port), ...args], options);
      await until(() => /Serving|Standing by/.test(process.stderr) || process.code !== undefined);
      // Another test may have taken the port since we found it free.
      if (!options.port && process.stderr.includes("Cannot listen")) {
        return this.serve(args, options);
      }
      if (process.code !== undefined) throw new Error(`ray serve exited: ${process.stderr}`);
      const url = `http://127.0.0.1:${port}`;
      return { ...httpClient(() => url, options.headers), process, port, url };
    },

    async [Symbol.asyncDispose]() {
      await Promise.all(started.map((process) => process.kill("SIGTERM")));
      database?.[Symbol.dispose]();
      folder[Symbol.dispose]();
    },
  };
}
