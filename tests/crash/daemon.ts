import { expect } from "expect";
import { setTimeout as pause } from "node:timers/promises";
import { freePort } from "../support/free_port.ts";
import { until } from "../support/until.ts";
import { watchProcesses } from "./processes.ts";

const FLAGS = [
  "--root=.",
  "--lease-ttl-ms=700",
  "--max-step-repeats=0",
  "--dangerously-skip-permissions=false",
];

/** A daemon that is killed and started again, as its clients see it. */
export async function mortalDaemon(project, env) {
  let life = await project.serve(FLAGS, { env });
  let isOver = false;
  let startMs = 500;
  const dying = [];
  const stepProcesses = watchProcesses(project);

  /** Unset if the daemon died before its whole reply had come. */
  async function once(request) {
    const asked = await until(() => isOver || life);
    if (isOver) throw new Error("The test is over");
    const reply = await request(asked).catch((error) => {
      if (life === asked) throw error;
    });
    if (reply?.status >= 500) throw new Error(`${reply.status}: ${JSON.stringify(reply.body)}`);
    return reply;
  }

  return {
    once,
    stepProcesses,
    async commandWithRetry(request) {
      while (true) {
        const reply = await once(request);
        if (reply) return reply;
      }
    },

    /** Gives the step processes that the kill found at work. */
    async kill() {
      const { process } = life;
      const orphans = await stepProcesses();
      life = undefined;
      expect(await process.kill("SIGKILL")).toMatchObject({ code: 137 });
      expect(process.stderr).not.toMatch(/error/i);
      dying.push(...orphans.map(({ pid }) => pid));
      return orphans;
    },

    /** While it opens its stores and recovers. */
    async killWhileStarting() {
      const process = project.spawn(["serve", "--port", String(freePort()), ...FLAGS], { env });
      await pause(startMs * (0.5 + Math.random() / 2));
      await process.kill("SIGKILL");
    },

    async start() {
      const beganMs = performance.now();
      life = await project.serve(FLAGS, { env });
      startMs = performance.now() - beganMs;
    },

    /** Resolves when the steps of every earlier life are dead. */
    async outliveOrphans() {
      const orphans = dying.splice(0);
      await until(async () => !(await stepProcesses()).some(({ pid }) => orphans.includes(pid)));
    },

    [Symbol.dispose]: () => void (isOver = true),
  };
}
