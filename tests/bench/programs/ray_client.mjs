import { argv } from "node:process";
import { Rayline } from "../../../dist/sdk.js";
import { measure } from "./load.mjs";

const client = new Rayline({ endpoint: argv[2] });
await measure(async (input) =>
  (await client.runs.startAndWait({ definitionId: "three", input })).output
);
