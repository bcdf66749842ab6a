// deno task crash [KILLS]

import { crash } from "./crash.ts";

const kills = Number(Deno.args[0] ?? 200);
if (!Number.isSafeInteger(kills)) throw new Error("Give the number of kills");
const tally = await crash(
  kills,
  ["claude", "pi"],
  (count) => console.error(`Killed ${count} of ${kills}`),
);
console.log("Nothing was lost:", tally);
