import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "../../core/clock.ts";
import { createSupervisor } from "../../core/executors/supervisor.ts";

export const PATH = Deno.env.get("PATH");

/** A folder, a clock that the test moves, and a supervisor of real processes. */
export async function openWorkshop(makeEnv = (_dir) => ({})) {
  const dir = await Deno.realPath(await Deno.makeTempDir({ prefix: "ray-executors-" }));
  const clock = manualClock();
  const supervisor = createSupervisor({ clock, env: { PATH, ...await makeEnv(dir) } });
  const stopper = new AbortController();
  const context = { cwd: dir, env: {}, idleTimeoutMs: 0, signal: stopper.signal };

  /** `output` fills as the process runs. */
  async function start(argv, overrides = {}) {
    const slot = await supervisor.reserve();
    const output = { stdout: "", stderr: "" };
    const onOutput = (stream, text) => void (output[stream] += text);
    const ended = slot.run({ ...context, argv, onOutput, ...overrides });
    const printed = (text) => until(() => output.stdout.includes(text));
    return { group: slot.group, output, ended, printed };
  }

  return {
    dir,
    clock,
    supervisor,
    context,
    start,
    stop: () => stopper.abort(),
    async run(argv, overrides = {}) {
      const { ended, output } = await start(argv, overrides);
      return { end: await ended, ...output };
    },
    path: (name) => join(dir, name),
    has: (name) => existsSync(join(dir, name)),
    async [Symbol.asyncDispose]() {
      stopper.abort();
      await supervisor.close();
      await Deno.remove(dir, { recursive: true });
    },
  };
}

export const bash = (script) => ["bash", "--norc", "-c", script];

export async function until(condition) {
  const deadlineMs = Date.now() + 60_000;
  while (!await condition()) {
    if (Date.now() > deadlineMs) throw new Error(`Never came true: ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** Every process but the zombies. */
export async function liveProcesses() {
  const args = ["-A", ...["pid", "ppid", "pgid", "state"].flatMap((name) => ["-o", `${name}=`])];
  const { stdout } = await new Deno.Command("ps", { args }).output();
  return new TextDecoder().decode(stdout).trim().split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map(([pid, parent, group, state]) => ({ pid: +pid, parent: +parent, group: +group, state }))
    .filter(({ state }) => !state.startsWith("Z"));
}

export async function membersOf(group) {
  return (await liveProcesses()).filter((process) => process.group === group);
}

export const isGone = async (group) => (await membersOf(group)).length === 0;

function manualClock() {
  let nowMs = Date.now();
  const alarms = new Set<{ atMs: number; wake: () => void }>();
  const clock: Clock = {
    nowMs: () => nowMs,
    alarm(atMs, wake) {
      const alarm = { atMs, wake };
      alarms.add(alarm);
      return () => alarms.delete(alarm);
    },
  };
  return {
    ...clock,
    hasAlarms: () => alarms.size > 0,
    advance(durationMs) {
      nowMs += durationMs;
      for (const alarm of [...alarms]) {
        if (alarm.atMs <= nowMs && alarms.delete(alarm)) alarm.wake();
      }
    },
  };
}
