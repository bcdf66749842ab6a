// DBOS is a library. It is fastest when a request's handler calls the workflow, with no queue.

import { createServer } from "node:http";
import { argv } from "node:process";
import { text } from "node:stream/consumers";
import { peerPackage } from "./peer_package.mjs";

const { DBOS } = peerPackage("@dbos-inc/dbos-sdk");

const three = DBOS.registerWorkflow(async (input) => {
  const a = await DBOS.runStep(() => Promise.resolve(input + 1), { name: "a" });
  const b = await DBOS.runStep(() => Promise.resolve(a + 1), { name: "b" });
  return await DBOS.runStep(() => Promise.resolve(b + 1), { name: "c" });
}, { name: "three" });

const waiting = DBOS.registerWorkflow(() => DBOS.recv("go", 86_400), { name: "waiting" });

const ROUTES = {
  "/three": (input) => three(input),
  "/waiting": async () => (await DBOS.startWorkflow(waiting)()).workflowID,
};

DBOS.setConfig({ name: "bench", systemDatabaseUrl: argv[3], enableOTLP: false, logLevel: "warn" });
await DBOS.launch();
createServer(
  { keepAliveTimeout: 0 },
  async (request, response) =>
    response.end(JSON.stringify(await ROUTES[request.url](JSON.parse(await text(request))))),
).listen(Number(argv[2]), "127.0.0.1", () => console.log("ready"));
