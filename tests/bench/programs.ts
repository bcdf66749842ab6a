import { equal } from "node:assert/strict";
import { inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";

/** Runs the files of programs/ in a project, each as a Node process. */
export function nodePrograms(project, { node = "node", peersDir = "" } = {}) {
  const spawn = (name, args) =>
    project.spawn([inRepository(`tests/bench/programs/${name}.mjs`), ...args.map(String)], {
      program: node,
      env: { PEERS_DIR: peersDir, NODE_ENV: "production", RESTATE_LOGGING: "WARN" },
    });
  return {
    async worker(name, ...args) {
      const worker = spawn(name, args);
      await until(() => worker.stdout.includes("ready") || worker.code !== undefined);
      equal(worker.code, undefined, worker.stderr);
      return worker;
    },
    /** The figures that load.mjs prints. */
    async client(name, ...args) {
      const { code, stdout, stderr } = await spawn(name, args).ended;
      equal(code, 0, stderr);
      return JSON.parse(stdout);
    },
  };
}
