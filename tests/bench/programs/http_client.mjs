// Every system's client: one plain POST for each run, which node:http sends faster than fetch.
// Rayline takes the workflow's id in the body, and the peers in the path.

import { Agent, request } from "node:http";
import { argv } from "node:process";
import { text } from "node:stream/consumers";
import { measure } from "./load.mjs";

const { hostname, port, pathname: path } = new URL(argv[2]);
const workflow = argv[3];
const bodyOf = (input) => workflow ? { definition_id: workflow, input, wait_ms: 20_000 } : input;
const options = {
  hostname,
  port,
  path,
  method: "POST",
  headers: { "content-type": "application/json" },
  agent: new Agent({ keepAlive: true }),
};

await measure(async (input) => {
  const response = await new Promise((resolve, reject) =>
    request(options, resolve).on("error", reject).end(JSON.stringify(bodyOf(input)))
  );
  const reply = JSON.parse(await text(response));
  return workflow ? reply.output : reply;
});
