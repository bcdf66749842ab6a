import { argv } from "node:process";
import { Rayline } from "../../../dist/sdk.js";
import { measure } from "./load.mjs";

const client = new Rayline({ endpoint: argv[2] });
// A start with a signal shares its request with no other.
const own = () => argv[3] === "unshared" ? new AbortController().signal : undefined;
await measure(async (input) =>
  (await client.runs.startAndWait({ definitionId: "three", input, signal: own() })).output
);
