import { createSupervisor } from "../../core/worker/processes/supervisor.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createFolder } from "../support/folder.ts";
import { until } from "../support/until.ts";

export const PATH = Deno.env.get("PATH");

/** A folder, a clock that the test moves, and a supervisor of real processes. */
export async function openWorkshop(makeEnv = (_dir) => ({})) {
  const folder = createFolder();
  const { dir, path, has } = folder;
  // Recovery compares it with the ages of real processes.
  const clock = fakeClock(Date.now());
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
    path,
    has,
    async [Symbol.asyncDispose]() {
      stopper.abort();
      await supervisor.close();
      folder[Symbol.dispose]();
    },
  };
}

export const bash = (script) => ["bash", "--norc", "-c", script];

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
