// deno task crash [KILLS]

import { crash } from "./crash.ts";
import { crashDocuments } from "./documents.ts";

const kills = Number(Deno.args[0] ?? 200);
if (!Number.isSafeInteger(kills)) throw new Error("Give the number of kills");
const tally = await crash(
  kills,
  ["claude", "pi"],
  (count) => console.error(`Killed ${count} of ${kills}`),
);
console.log("Nothing was lost:", tally);
const documents = await crashDocuments(
  Math.ceil(kills / 4),
  (count) => console.error(`Killed ${count} amid the documents`),
);
console.log("No step of the documents was repeated:", documents);
