import { request } from "node:http";
import { expect } from "expect";
import { createWorld } from "../support/world.ts";

/** Unlike fetch, this can send any Host. The connection always goes to our own daemon. */
function statusOfStart({ url }, headers) {
  return new Promise((resolve, reject) => {
    const options = {
      host: "127.0.0.1",
      port: new URL(url).port,
      path: "/runs",
      method: "POST",
      agent: false,
    };
    request({ ...options, headers }, (response) => resolve(response.resume().statusCode))
      .on("error", reject).end('{"workflow_id":"flow"}');
  });
}

Deno.test("a web page, a rebound name or a proxy cannot start a run", async () => {
  await using world = await createWorld({ "flow/START.sh": "echo '<result></result>'" });
  const { host } = new URL(world.url);
  const foreign = [
    { host: "rebound.example" },
    { host: "localhost.example" },
    { host, origin: "https://site.example" },
    { host, origin: "http://localhost:1" },
    { host, origin: "null" },
    { host, "x-forwarded-for": "203.0.113.9" },
    { host, forwarded: "for=203.0.113.9" },
  ];
  for (const headers of foreign) {
    expect([headers, await statusOfStart(world, headers)]).toEqual([headers, 403]);
  }
  expect((await world.get("/runs")).body).toEqual([]);

  for (
    const headers of [{ host }, { host, origin: world.url }, { host: "[::1]:80" }, {
      host: "127.0.0.1",
    }]
  ) {
    expect([headers, await statusOfStart(world, headers)]).toEqual([headers, 201]);
  }
});
