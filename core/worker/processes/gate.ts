import { RaylineError } from "../../base/errors.ts";
import { MAX_START_TRIES, spawnBash } from "./bash.ts";
import gateScript from "./gate.sh" with { type: "text" };
import { type PipeReader, readPipe } from "./pipe_reader.ts";
import type { Reaper } from "./reaper.ts";

/** A running gate.sh: a process group, known to the reaper, whose leader waits for orders. */
export interface Gate {
  readonly group: number;
  readonly stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly stdout: PipeReader;
  readonly stderr: PipeReader;
  /** The step's exit status as `code`. A `signal` means that the gate itself was killed. */
  readonly status: Promise<Deno.CommandStatus>;
  hasExited(): boolean;
  /** Lets go of the group but not of its output, so that what is left in it may outlive ray. */
  disown(): void;
  /** Lets go of the pipes and the group. A leader that got no orders then exits. */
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
    // By a second call, the number may be another step's.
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
    await reaper.watch(group);
  } catch (error) {
    await close();
    throw error;
  }
  return { group, stdin, stdout, stderr, status, hasExited: () => exited, disown, close };
}
