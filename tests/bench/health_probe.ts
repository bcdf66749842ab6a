// A thread that asks for /healthz again and again, so that the benchmark's own work delays nothing.

import { pause } from "./measure.ts";

/** The time that the daemon's main thread has spent on a processor. Linux only. */
const busyMs = (pid) => parseInt(Deno.readTextFileSync(`/proc/${pid}/task/${pid}/schedstat`)) / 1e6;

self.onmessage = async ({ data: { url, pid } }) => {
  let isStopped = false;
  self.onmessage = () => isStopped = true;
  const longest = { waitMs: 0, cpuMs: 0 };
  self.postMessage("started");
  while (!isStopped) {
    const [startedMs, busyBeforeMs] = [performance.now(), busyMs(pid)];
    const response = await fetch(`${url}/healthz`);
    if (!response.ok) throw new Error(`/healthz gave ${response.status}`);
    await response.text();
    longest.waitMs = Math.max(longest.waitMs, performance.now() - startedMs);
    longest.cpuMs = Math.max(longest.cpuMs, busyMs(pid) - busyBeforeMs);
    await pause(1);
  }
  self.postMessage(longest);
};
