// The peers' client. Both take a run as a plain POST, and node:http sends those faster than fetch.

import { Agent, request } from "node:http";
import { argv } from "node:process";
import { text } from "node:stream/consumers";
import { measure } from "./load.mjs";

const { hostname, port, pathname: path } = new URL(argv[2]);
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
    request(options, resolve).on("error", reject).end(String(input))
  );
  return JSON.parse(await text(response));
});
