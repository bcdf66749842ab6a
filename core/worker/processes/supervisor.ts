// Each step gets a gate (processes/gate.sh): a bash that makes a process group, waits for a launch
// request and execs the step. One reaper (processes/reaper.sh) ends those groups if ray dies.

import type { Clock } from "../../base/clock.ts";
import { type Followed, followProcess } from "./follow_process.ts";
import { createSpareGates, type Gate, openGate } from "./gate.ts";
import { createReaper, endGroup, isReservedGroup, listProcesses } from "./groups.ts";
import { encodeLaunchRequest, splitEnvironment, whyCannotStart } from "./launch_request.ts";
import type { ProcessEnd, ProcessSpec, Slot, Supervisor } from "./process.ts";

export interface SupervisorOptions {
  clock: Clock;
  /** The whole environment that steps start from. */
  env: Record<string, string>;
}

/** Each takes two file descriptors. */
const MAX_HELD_GATES = 64;

type InputReader = ReadableStreamDefaultReader<Uint8Array>;

const encoder = new TextEncoder();

export function createSupervisor({ clock, env }: SupervisorOptions): Supervisor {
  const base = splitEnvironment(env);
  const searchPath = env.PATH ?? "/usr/bin:/bin";
  const reaper = createReaper(searchPath);
  const spares = createSpareGates(() => openGate({ ...base.inherited, PATH: searchPath }, reaper));
  /** The gates of ended steps whose output a background child still holds, oldest first. */
  const held = new Set<Gate>();
  let deadlineMs: number | undefined;
  const isPastDeadline = () => deadlineMs !== undefined && clock.nowMs() >= deadlineMs;

  async function run(gate: Gate, spec: ProcessSpec, input?: InputReader): Promise<ProcessEnd> {
    const problem = whyCannotStart(spec);
    const isStopped = spec.signal.aborted || isPastDeadline();
    if (isStopped || problem || gate.hasExited()) {
      spares.giveBack(gate);
      if (isStopped) return { kind: "stopped" };
      return { kind: "not_started", reason: problem ?? "Its shell was killed. Try it again" };
    }
    reaper.noteLaunch(gate.group);
    void send(gate, spec, input);
    let followed: Followed | undefined;
    try {
      followed = await followProcess(gate, spec, clock, (group) => stopGroup(group, spec));
      const { end } = followed;
      // The reaper may have killed it, which is no failure of the step's.
      return end.kind === "exited" && end.code !== 0 && isPastDeadline()
        ? { kind: "stopped" }
        : end;
    } finally {
      // A spare is opened as a step ends, while its commit waits for the disk. Opened as a step
      // starts, it would compete with that step for the CPU.
      spares.replenish();
      if (followed?.outputClosed) hold(gate, followed.outputClosed);
      else await gate.close();
    }
  }

  function hold(gate: Gate, outputClosed: Promise<unknown>): void {
    gate.disown();
    held.add(gate);
    outputClosed.catch(() => {}).then(() => closeHeld(gate));
    const [oldest = gate] = held;
    if (held.size > MAX_HELD_GATES) void closeHeld(oldest);
  }

  async function closeHeld(gate: Gate): Promise<void> {
    if (held.delete(gate)) await gate.close();
  }

  function stopGroup(group: number, { isInterruptedFirst }: ProcessSpec): Promise<void> {
    // `endGroup` starts a process, which fails if a runaway step has reached the process limit.
    return endGroup(group, searchPath, isInterruptedFirst).catch(() => reaper.kill(group));
  }

  async function send({ stdin }: Gate, spec: ProcessSpec, input?: InputReader): Promise<void> {
    try {
      await stdin.write(encodeLaunchRequest(spec, base));
      if (spec.stdin && typeof spec.stdin === "string") {
        await stdin.write(encoder.encode(spec.stdin));
      }
      for (let chunk; (chunk = (await input?.read())?.value);) await stdin.write(chunk);
      await stdin.close();
    } catch (error) {
      // A step need not read its input, and its exit status tells the rest. Whichever end of the
      // input failed, the other must not wait for it.
      await Promise.allSettled([stdin.abort(), input?.cancel(error)]);
    }
  }

  return {
    async reserve(): Promise<Slot> {
      const gate = await spares.take();
      // A spare needs no reaper: it exits when ray's end of its pipe closes.
      await reaper.flush();
      let used = false;
      return {
        group: gate.group,
        run(spec) {
          if (used) throw new Error(`The slot of group ${gate.group} was already used`);
          used = true;
          const input = typeof spec.stdin === "object" ? spec.stdin.getReader() : undefined;
          return run(gate, spec, input)
            .finally(() => input?.cancel(new Error("The process has ended")).catch(() => {}));
        },
        release() {
          if (!used) spares.giveBack(gate);
          used = true;
        },
      };
    },
    async endLeftover(group, reservedAtMs) {
      // To `kill`, groups 0 and 1 mean this group and every process.
      if (group <= 1) return;
      const processes = await listProcesses(clock.nowMs(), searchPath);
      if (isReservedGroup(processes, group, reservedAtMs)) await endGroup(group, searchPath);
    },
    endAllAt: (atMs) => reaper.endAllAt(deadlineMs = atMs),

    async close() {
      await Promise.all([...held].map(closeHeld));
      await spares.close();
      await reaper.close();
    },
  };
}
