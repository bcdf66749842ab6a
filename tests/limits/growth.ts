// Fails if ten times the job takes over twelve times the processor time, the bytes written to disk
// or the bytes sent. Each size gets a daemon of its own, whose start is not counted. Linux only.

import { equal } from "node:assert/strict";
import { chosen, cpuMs, memoryMb } from "../bench/measure.ts";
import { httpClient } from "../support/http.ts";
import { createProject } from "../support/ray.ts";
import { JOBS } from "./growth_jobs.ts";

const MOST_TIMES = 12;
/** A heap grows in jumps, so memory is only shown. */
const UNCHECKED = "MB of memory";

/** With those of the processes that it has waited for. On a tmpfs it stays 0. */
const writtenBytes = (pid) =>
  Number(/^write_bytes: (\d+)/m.exec(Deno.readTextFileSync(`/proc/${pid}/io`))[1]);

/** A way to the daemon that counts the bytes in both directions, headers included. */
function meter(port) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const link = {
    url: `http://127.0.0.1:${listener.addr.port}`,
    bytes: 0,
    [Symbol.dispose]: () => listener.close(),
  };
  function pipe(from, to) {
    to.setNoDelay();
    const transform = (chunk, out) => (link.bytes += chunk.length, out.enqueue(chunk));
    return from.readable.pipeThrough(new TransformStream({ transform })).pipeTo(to.writable);
  }
  (async () => {
    for await (const client of listener) {
      Deno.connect({ hostname: "127.0.0.1", port })
        .then((server) => Promise.allSettled([pipe(client, server), pipe(server, client)]))
        .catch(() => client.close());
    }
  })();
  return link;
}

async function measure({ files, serve, work }, size) {
  await using held = new AsyncDisposableStack();
  const project = held.use(createProject(files?.(size)));
  const served = await (serve?.(project, held, size) ?? project.serve(["--root", "."]));
  const link = held.use(meter(served.port));
  const daemon = { ...httpClient(() => link.url, served.headers), url: link.url };
  const { pid } = served.process;
  const [idleMs, idleBytes, idleMb] = [cpuMs(pid), writtenBytes(pid), memoryMb(pid)];
  const workerMs = await work(daemon, size, held);
  // A read of traces waits for the spans that are still to be written.
  equal((await served.get("/v1/api/traces?limit=1")).status, 200);
  const [busyMs, peakMb, ownBytes] = [cpuMs(pid), memoryMb(pid, "VmHWM"), writtenBytes("self")];
  // SQLite writes a page to its log now and to the store later, so a small job pays when it closes.
  await served.process.kill("SIGTERM");
  return {
    "ms of CPU": busyMs - idleMs,
    ...workerMs && { "ms of the worker's CPU": workerMs },
    "KB written": (writtenBytes("self") - ownBytes - idleBytes) / 1000,
    "KB sent": link.bytes / 1000,
    [UNCHECKED]: peakMb - idleMb,
  };
}

export async function growth() {
  const tooFast = [];
  for (const [name, [size, job]] of chosen(JOBS)) {
    const [usual, large] = [await measure(job, size), await measure(job, 10 * size)];
    const figures = Object.keys(usual).map((unit) => {
      const times = large[unit] / usual[unit];
      // So a figure that could not be measured fails too.
      if (!(times <= MOST_TIMES) && unit !== UNCHECKED) tooFast.push(`${name} (${unit})`);
      return `${usual[unit].toFixed(0)} to ${large[unit].toFixed(0)} ${unit} (${
        times.toFixed(1)
      }x)`;
    });
    console.log(`${size} ${name}, then ten times that: ${figures.join(", ")}`);
  }
  if (tooFast.length > 0) throw new Error(`Over ${MOST_TIMES}x: ${tooFast.join(", ")}`);
  return `No job grows over ${MOST_TIMES}x`;
}
