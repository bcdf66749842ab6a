// deno task simulate [--seeds COUNT] [--from SEED], or --seed SEED to replay one and see its story.
//
// The digest is of the stories. Over the same seeds, a change that is only for speed must keep it.

import { createHash } from "node:crypto";
import { parseArgs } from "node:util";
import { simulate } from "./simulate.ts";

const text = { type: "string" };
const { values } = parseArgs({ options: { seed: text, seeds: text, from: text } });
const isReplay = values.seed !== undefined;
const first = Number(values.seed ?? values.from ?? Math.floor(Math.random() * 1e9));
const count = isReplay ? 1 : Number(values.seeds ?? 500);
if (![first, count].every(Number.isSafeInteger)) throw new Error("Give whole numbers");

const digest = createHash("sha256");
let commands = 0;
let failures = 0;
for (let seed = first; seed < first + count; seed++) {
  try {
    const story = await simulate(seed, isReplay ? { log: console.log } : {});
    commands += story.filter((line) => !line.startsWith(" ")).length;
    digest.update(story.join("\n"));
  } catch (error) {
    failures++;
    console.error(isReplay ? error : error.message);
  }
}
console.log(
  `${count} seeds from ${first}: ${commands} commands, ${failures} failed, ` +
    `digest ${digest.digest("hex").slice(0, 16)}`,
);
Deno.exitCode = failures === 0 ? 0 : 1;
