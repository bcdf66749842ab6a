// Measures the built executable. `deno task bench NAME...` runs only those.

import * as states from "./states.ts";

const BENCHMARKS = { ...states };

for (const name of Deno.args.length > 0 ? Deno.args : Object.keys(BENCHMARKS)) {
  if (!BENCHMARKS[name]) {
    throw new Error(`No benchmark "${name}". Try ${Object.keys(BENCHMARKS).join(", ")}`);
  }
  console.log(await BENCHMARKS[name]());
}
