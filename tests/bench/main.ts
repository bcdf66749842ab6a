// Measures the built executable. `deno task bench NAME...` runs only those.

import { heldSteps } from "./shared_limits.ts";
import { growth } from "../limits/growth.ts";
import * as checkpoints from "./checkpoints.ts";
import * as code from "./code.ts";
import * as daemon from "./daemon.ts";
import { failover } from "./failover.ts";
import { fullStore } from "./full_store.ts";
import * as peers from "./peers.ts";
import { spend } from "./spend.ts";
import { stalls } from "./stalls.ts";
import * as states from "./states.ts";
import { remoteBytes, remoteSteps } from "./workers.ts";
import { foreach, throughput, waiting } from "./steps.ts";
import { ingest, traceReads, tracingCost } from "./traces.ts";
import * as ui from "./ui.ts";
import { worktrees } from "./workspaces.ts";

const BENCHMARKS = {
  ...states,
  ...checkpoints,
  remoteSteps,
  remoteBytes,
  worktrees,
  throughput,
  waiting,
  foreach,
  ...code,
  heldSteps,
  ...daemon,
  tracingCost,
  ingest,
  traceReads,
  stalls,
  ...ui,
  fullStore,
  spend,
  growth,
  failover,
  ...peers,
};

for (const name of Deno.args.length > 0 ? Deno.args : Object.keys(BENCHMARKS)) {
  if (!BENCHMARKS[name]) {
    throw new Error(`No benchmark "${name}". Try ${Object.keys(BENCHMARKS).join(", ")}`);
  }
  console.log(await BENCHMARKS[name]());
}
