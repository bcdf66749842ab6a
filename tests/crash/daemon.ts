import { expect } from "expect";
import { basename } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { freePort } from "../support/ray.ts";
import { until } from "../support/until.ts";

const FLAGS = ["--root", ".", "--lease-ttl-ms", "700", "--max-step-repeats", "0"];

/** A daemon that is killed and started again, as its clients see it. */
export async function mortalDaemon(project) {
  let life = await project.serve(FLAGS);
  let isOver = false;
  let startMs = 500;
  const dying = [];

  // `ps` may mangle the rest of the folder's name.
  const mark = `${basename(project.dir).split(" ").at(-1)}/order/`;
  async function stepProcesses() {
    const { stdout } = await new Deno.Command("ps", { args: ["-Aww", "-o", "pid=,args="] })
      .output();
    return new TextDecoder().decode(stdout).split("\n").filter((line) => line.includes(mark));
  }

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
    async insist(request) {
      while (true) {
        const reply = await once(request);
        if (reply) return reply;
      }
    },

    /** Gives how many step processes the kill found at work. */
    async kill() {
      const { process } = life;
      const orphans = await stepProcesses();
      life = undefined;
      expect(await process.kill("SIGKILL")).toMatchObject({ code: 137 });
      expect(process.stderr).not.toMatch(/error/i);
      dying.push(...orphans);
      return orphans.length;
    },

    /** While it opens its stores and recovers. */
    async killWhileStarting() {
      const process = project.spawn(["serve", "--port", String(freePort()), ...FLAGS]);
      await pause(startMs * (0.5 + Math.random() / 2));
      await process.kill("SIGKILL");
    },

    async start() {
      const beganMs = performance.now();
      life = await project.serve(FLAGS);
      startMs = performance.now() - beganMs;
    },

    /** Resolves when the steps of every earlier life are dead. */
    async outliveOrphans() {
      const orphans = dying.splice(0);
      await until(async () => !(await stepProcesses()).some((line) => orphans.includes(line)));
    },

    [Symbol.dispose]: () => void (isOver = true),
  };
}
