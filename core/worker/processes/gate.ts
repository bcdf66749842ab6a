import { RaylineError } from "../../base/errors.ts";
import { MAX_START_TRIES, spawnBash } from "./bash.ts";
import gateScript from "./gate.sh" with { type: "text" };
import type { Reaper } from "./groups.ts";
import { type PipeReader, readPipe } from "./pipes.ts";

/** A running gate.sh: a process group, whose leader waits to launch. */
export interface Gate {
  readonly group: number;
  readonly stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly stdout: PipeReader;
  readonly stderr: PipeReader;
  /** The step's exit status as `code`. A `signal` means that the gate itself was killed. */
  readonly status: Promise<Deno.CommandStatus>;
  hasExited(): boolean;
  /** Lets what is left in the group outlive ray. Its output can still be read. */
  disown(): void;
  /** Disowns the group and closes the pipes. A leader that has launched nothing then exits. */
  close(): Promise<void>;
}

export async function openGate(env: Record<string, string>, reaper: Reaper): Promise<Gate> {
  for (let tries = 0; tries < MAX_START_TRIES; tries++) {
    const gate = await tryToOpen(env, reaper);
    if (gate) return gate;
  }
  throw new RaylineError({
    code: "unavailable",
    message: "Cannot start a step: bash keeps exiting as soon as it starts",
    hint: "Check that this user may start more processes (ulimit -u), and that memory is free",
  });
}

async function tryToOpen(env: Record<string, string>, reaper: Reaper): Promise<Gate | undefined> {
  const child = spawnBash(gateScript, { env, stdin: "piped", stdout: "piped", stderr: "piped" });
  const stdin = child.stdin.getWriter();
  const stdout = readPipe(child.stdout);
  const stderr = readPipe(child.stderr);
  let exited = false;
  const status = child.status.finally(() => exited = true);

  const report = await Promise.race([stdout.read(), status.then(() => undefined)]);
  const group = Number(new TextDecoder().decode(report));
  let isOwned = true;
  const disown = (): void => {
    // Only once, since the OS may have reused the number by a second call.
    if (isOwned) reaper.forget(group);
    isOwned = false;
    // Not awaited: it waits for a write in progress, which a process that escaped may never read.
    stdin.abort().catch(() => {});
  };
  const close = async (): Promise<void> => {
    disown();
    await Promise.allSettled([stdout.cancel(), stderr.cancel(), status]);
  };

  if (!(group > 1)) return void await close();
  try {
    reaper.watch(group);
  } catch (error) {
    await close();
    throw error;
  }
  return { group, stdin, stdout, stderr, status, hasExited: () => exited, disown, close };
}

/** A gate takes about as long to open as a short step to run, so one spare would often be late. */
const SPARES = 2;

/** Gates opened ahead of need, which takes one start of bash off each step's path. */
export interface SpareGates {
  take(): Promise<Gate>;
  /** Takes back a gate that has launched nothing. */
  giveBack(gate: Gate): void;
  replenish(): void;
  close(): Promise<void>;
}

export function createSpareGates(open: () => Promise<Gate>): SpareGates {
  const spares: Promise<Gate | undefined>[] = [];
  let closed = false;

  return {
    async take() {
      while (spares.length > 0) {
        const gate = await spares.shift();
        if (gate && !gate.hasExited()) return gate;
        await gate?.close();
      }
      return open();
    },
    giveBack(gate) {
      if (closed || spares.length > SPARES) void gate.close();
      else spares.unshift(Promise.resolve(gate));
    },
    replenish() {
      // If it cannot be opened, `take` tries again and reports why.
      while (!closed && spares.length < SPARES) spares.push(open().catch(() => undefined));
    },
    async close() {
      closed = true;
      await Promise.all(spares.splice(0).map(async (spare) => (await spare)?.close()));
    },
  };
}
