import { spawnBash } from "./bash.ts";
import groupFunctions from "./groups.sh" with { type: "text" };
import reaperLoop from "./reaper.sh" with { type: "text" };

/** The process that ends the watched groups when ray dies, even by SIGKILL. */
export interface Reaper {
  /** Resolves once the group would not survive ray. */
  watch(group: number): Promise<void>;
  forget(group: number): void;
  /** SIGKILL, by a process that is already running. */
  kill(group: number): Promise<void>;
  close(): Promise<void>;
}

interface ReaperProcess {
  commands: WritableStreamDefaultWriter<Uint8Array>;
  exited: Promise<void>;
}

const encoder = new TextEncoder();

export function createReaper(searchPath: string): Reaper {
  const watched = new Set<number>();
  let current: ReaperProcess | undefined;

  function start(): ReaperProcess {
    const child = spawnBash(`${groupFunctions}\n${reaperLoop}`, {
      env: { PATH: searchPath },
      // In a session of its own, it outlives a SIGKILL to ray's whole group.
      detached: true,
      stdin: "piped",
      stdout: "null",
      stderr: "null",
    });
    const commands = child.stdin.getWriter();
    const exited = child.status.then(async ({ signal }) => {
      if (current?.commands !== commands) return;
      current = undefined;
      await commands.abort();
      if (signal !== null && watched.size > 0) await watchAll();
    }).catch(() => {/* The next `watch` tries again, and has someone to tell. */});
    return { commands, exited };
  }

  function watchAll(): Promise<void> {
    current ??= start();
    return send([...watched].map((group) => `watch ${group}\n`).join(""));
  }

  async function send(lines: string): Promise<void> {
    // A write fails only if the reaper died, and its successor is told of every group.
    await current?.commands.write(encoder.encode(lines)).catch(() => {});
  }

  return {
    watch(group) {
      watched.add(group);
      return current ? send(`watch ${group}\n`) : watchAll();
    },
    forget(group) {
      if (watched.delete(group)) void send(`forget ${group}\n`);
    },
    kill: (group) => send(`kill ${group}\n`),
    async close() {
      const last = current;
      current = undefined;
      await last?.commands.close().catch(() => {});
      await last?.exited;
    },
  };
}
