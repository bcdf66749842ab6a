// deno task crash [KILLS] [--seed SEED] [--store sqlite|postgres] [--only kills|power|documents|agents]
//
// The kills are made in rounds, each in a project of its own, whose seeds count up from SEED.

import { parseArgs } from "node:util";
import { crash, missingFrom } from "./crash.ts";
import { crashDocuments } from "./documents.ts";
import { STORES } from "./stores.ts";

const KILLS_IN_A_ROUND = 40;
const KILLS_AMID_DOCUMENTS = 8;
const AGENTS = [
  { backend: "claude", isRemote: false },
  { backend: "claude", isRemote: true },
  { backend: "pi", isRemote: false },
  undefined,
  { backend: "claude", isRemote: false },
];

const text = { type: "string" };
const { values, positionals } = parseArgs({
  options: { seed: text, store: text, only: text },
  allowPositionals: true,
});
const kills = Number(positionals[0] ?? 200);
const first = Number(values.seed ?? Math.floor(Math.random() * 1e9));
if (![kills, first].every(Number.isSafeInteger)) throw new Error("Give whole numbers");
const stores = values.store ? [values.store] : Object.keys(STORES);
if (!STORES[stores[0]]) throw new Error(`The stores are ${Object.keys(STORES).join(" and ")}`);
if (![undefined, "kills", "power", "documents", "agents"].includes(values.only)) {
  throw new Error("--only takes kills, power, documents or agents");
}

/** The periods share no factor, so every choice meets every other. */
function roundOf(seed) {
  const losesPower = values.only === "power" || (values.only !== "kills" && seed % 3 === 0);
  const round = { seed, losesPower, store: stores[seed % stores.length], agent: AGENTS[seed % 5] };
  // Only a round's last kill is amid an agent's turn, so these rounds have no other.
  const ofAgent = { agent: round.agent ?? AGENTS[1], kinds: [], kills: 1 };
  return values.only === "agents" ? { ...round, ...ofAgent } : round;
}

const totals = {};
const missing = new Set();
let failures = 0;
for (let [seed, done] = [first, 0]; done < kills; seed++) {
  const isDocuments = values.only ? values.only === "documents" : seed % 7 === 0;
  const round = roundOf(seed);
  round.kills ??= Math.min(kills - done, isDocuments ? KILLS_AMID_DOCUMENTS : KILLS_IN_A_ROUND);
  done += round.kills;
  try {
    const counts = isDocuments
      ? { "kills amid the documents": (await crashDocuments(round.kills)).kills }
      : { ...await crash(round), [`rounds on ${round.store}`]: 1 };
    for (const [what, count] of Object.entries(counts)) totals[what] = (totals[what] ?? 0) + count;
    const hasAllKinds = !isDocuments && !round.kinds;
    for (const what of hasAllKinds ? missingFrom({}, round) : []) missing.add(what);
    console.error(`Seed ${seed} passed: ${done} of ${kills} kills`);
  } catch (error) {
    failures++;
    const only = values.only ?? (isDocuments ? "documents" : round.losesPower ? "power" : "kills");
    const flags = `--seed ${seed} --store ${round.store} --only ${only}`;
    console.error(`Seed ${seed} failed: ${error.stack}`);
    console.error(`Make the same choices with: deno task crash ${round.kills} ${flags}`);
  }
}

for (const what of Object.keys(totals).sort()) {
  console.log(`${String(totals[what]).padStart(8)}  ${what}`);
  if (totals[what] > 0) missing.delete(what);
}
if (missing.size > 0) console.log(`These never happened: ${[...missing].join(", ")}`);
console.log(`${kills} kills from seed ${first}: ${failures} rounds failed`);
// The tests' own connection to PostgreSQL would keep this process alive.
Deno.exit(failures === 0 && missing.size === 0 ? 0 : 1);
