// A process for tests to kill. It runs the script in its argument and prints what comes of it.

import { systemClock } from "../../core/base/clock.ts";
import { createSupervisor } from "../../core/worker/processes/supervisor.ts";

const supervisor = createSupervisor({ clock: systemClock, env: Deno.env.toObject() });
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  Deno.addSignalListener(signal, () => console.log(`got ${signal}`));
}

const slot = await supervisor.reserve();
console.log(slot.group);
const end = await slot.run({
  argv: ["bash", "-c", Deno.args[0]],
  cwd: Deno.cwd(),
  env: {},
  idleTimeoutMs: 0,
  signal: new AbortController().signal,
  onOutput: (_stream, text) => console.log(text),
});
console.log(JSON.stringify(end));
await supervisor.close();
