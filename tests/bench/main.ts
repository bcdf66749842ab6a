// Measures the built executable. `deno task bench NAME...` runs only those.

import { ingest, traceReads, tracingCost } from "./traces.ts";
import * as states from "./states.ts";
import { foreach, throughput, waiting } from "./steps.ts";

const BENCHMARKS = { ...states, throughput, waiting, foreach, tracingCost, ingest, traceReads };

for (const name of Deno.args.length > 0 ? Deno.args : Object.keys(BENCHMARKS)) {
  if (!BENCHMARKS[name]) {
    throw new Error(`No benchmark "${name}". Try ${Object.keys(BENCHMARKS).join(", ")}`);
  }
  console.log(await BENCHMARKS[name]());
}
