export async function timeMs(work) {
  const startedMs = performance.now();
  await work();
  return performance.now() - startedMs;
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** `VmRSS` is the memory that a process holds now, and `VmHWM` the most that it has. Linux only. */
export function memoryMb(pid, field = "VmRSS") {
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) * 1024 / 1e6;
}

/** A process and its children, with the pages that they share counted once. */
export function familyMemoryMb(pid) {
  const children = Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`).match(/\d+/g);
  return [pid, ...children].reduce((totalMb, member) => totalMb + shareMb(member), 0);
}

function shareMb(pid) {
  try {
    return /Pss:\s+(\d+)/.exec(Deno.readTextFileSync(`/proc/${pid}/smaps_rollup`))[1] * 1024 / 1e6;
  } catch (error) {
    // It has ended since it was listed.
    if (/os error [23]\b/.test(error.message)) return 0;
    throw error;
  }
}

export function cpuMs(pid) {
  const fields = Deno.readTextFileSync(`/proc/${pid}/stat`).split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

export const pause = (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs));

/** Lets a server finish what it does in the background, and give back the memory that it took. */
export const settle = () => pause(15_000);

/** Memory and CPU time over ten idle seconds, after the process has had some to settle. */
export async function idleFigures(pid) {
  await pause(10_000);
  const beforeMs = cpuMs(pid);
  await pause(10_000);
  return `${memoryMb(pid).toFixed(0)} MB, ${cpuMs(pid) - beforeMs} ms of CPU in 10 s`;
}

/** Calls `work(n)` for each n below `count`, with `width` calls at a time. */
export async function inParallel(count, width, work) {
  let next = 0;
  await Promise.all(Array.from({ length: width }, async () => {
    while (next < count) await work(next++);
  }));
}

/** The jobs whose names hold one of the words of `JOBS=items,forks`, or else all of them. */
export function chosen(jobs) {
  const words = Deno.env.get("JOBS")?.split(",") ?? [""];
  return Object.entries(jobs).filter(([name]) => words.some((word) => name.includes(word)));
}
