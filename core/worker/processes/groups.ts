import { MAX_START_TRIES, spawnBash } from "./bash.ts";
import groupFunctions from "./groups.sh" with { type: "text" };
import reaperLoop from "./reaper.sh" with { type: "text" };

/** Ages are whole seconds, and listing them takes a moment. */
const START_TIME_SLACK_MS = 2000;

export interface ListedProcess {
  pid: number;
  group: number;
  /** 0 where the system does not tell. */
  session: number;
  startedAtMs: number;
}

/** SIGTERM, then SIGKILL after two seconds. Resolves when the group is gone. */
export async function endGroup(
  group: number,
  searchPath: string,
  isInterruptedFirst = false,
): Promise<void> {
  await callGroupFunction(
    [isInterruptedFirst ? "interrupt_groups" : "end_groups", String(group)],
    searchPath,
  );
}

export async function listProcesses(nowMs: number, searchPath: string): Promise<ListedProcess[]> {
  const listing = await callGroupFunction(["list_processes"], searchPath);
  return listing.split("\n").filter((line) => line !== "").map((line) => {
    const [pid, group, session, _state, ageSeconds] = line.split(" ");
    const startedAtMs = nowMs - Number(ageSeconds) * 1000;
    return { pid: Number(pid), group: Number(group), session: Number(session), startedAtMs };
  });
}

/** Whether `group` is still the one reserved then, and not another that has reused its number. */
export function isReservedGroup(
  processes: ListedProcess[],
  group: number,
  reservedAtMs: number,
): boolean {
  const member = processes.find((process) => process.group === group);
  // A gate's group never has a session to itself, as a daemon's has.
  if (!member || member.session === group) return false;
  // The leader may have ended, but none of these can be younger than the reservation.
  const ancestors = [group, member.session, 1];
  return processes.every(({ pid, startedAtMs }) =>
    !ancestors.includes(pid) || startedAtMs <= reservedAtMs + START_TIME_SLACK_MS
  );
}

async function callGroupFunction(args: string[], searchPath: string): Promise<string> {
  for (let tries = 1;; tries++) {
    const { signal, stdout } = await spawnBash(`${groupFunctions}\n"$@"`, {
      args,
      env: { PATH: searchPath },
      stdin: "null",
      stdout: "piped",
      stderr: "null",
    }).output();
    if (signal === null || tries === MAX_START_TRIES) return new TextDecoder().decode(stdout);
  }
}

/** The process that ends the watched groups when ray dies, even by SIGKILL. */
export interface Reaper {
  /** The reaper is told with the next message, since each one wakes it. */
  watch(group: number): void;
  /** Resolves once no group that is watched would survive ray. */
  flush(): Promise<void>;
  forget(group: number): void;
  /** SIGKILL, by a process that is already running. */
  kill(group: number): Promise<void>;
  /** Ends every group that runs a step at that time, unless it is told another first. */
  endAllAt(atMs: number): void;
  /** The group is about to run a step. */
  noteLaunch(group: number): void;
  close(): Promise<void>;
}

interface ReaperProcess {
  commands: WritableStreamDefaultWriter<Uint8Array>;
  exited: Promise<void>;
}

const encoder = new TextEncoder();

export function createReaper(searchPath: string): Reaper {
  const watched = new Set<number>();
  /** Those that the deadline holds for. A gate that waits for its step outlives it. */
  const leased = new Set<number>();
  let current: ReaperProcess | undefined;
  let deadline = "";
  let unsent = "";
  let lastSent = Promise.resolve();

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
    unsent = "";
    const lines = (command: string, groups: Set<number>) =>
      [...groups].map((group) => `${command} ${group}\n`).join("");
    return send(deadline + lines("watch", watched) + lines("lease", leased));
  }

  function send(lines: string): Promise<void> {
    const written = current?.commands.write(encoder.encode(unsent + lines));
    unsent = "";
    // A write fails only if the reaper died, and its successor is told of every group.
    return lastSent = Promise.resolve(written).catch(() => {});
  }

  return {
    watch(group) {
      watched.add(group);
      if (current) unsent += `watch ${group}\n`;
      else void watchAll();
    },
    flush: () => unsent ? send("") : lastSent,
    forget(group) {
      leased.delete(group);
      if (watched.delete(group)) void send(`forget ${group}\n`);
    },
    kill: (group) => send(`kill ${group}\n`),
    endAllAt(atMs) {
      const line = `deadline ${Math.ceil(atMs / 1000)}\n`;
      if (line !== deadline) void send(line);
      deadline = line;
    },
    noteLaunch(group) {
      if (!deadline) return;
      leased.add(group);
      void send(`lease ${group}\n`);
    },
    async close() {
      const last = current;
      current = undefined;
      await last?.commands.close().catch(() => {});
      await last?.exited;
    },
  };
}
