import { equal } from "node:assert/strict";
import { httpClient } from "../../support/http.ts";
import { freePort } from "../../support/free_port.ts";
import { until } from "../../support/until.ts";
import { inParallel, memoryMb, settle } from "../measure.ts";
import { nodePrograms } from "../programs.ts";

const JSON_BODY = { "content-type": "application/json", accept: "application/json" };

/** One node with its defaults, under which the log is synced before a step counts as done. */
async function start(project, tools) {
  const [node, ingress, admin, endpoint] = [freePort(), freePort(), freePort(), freePort()];
  const server = project.spawn(["--no-logo", "--listen-mode=tcp", "--bind-ip=127.0.0.1"], {
    program: tools.restateServer,
    env: {
      RESTATE_DISABLE_TELEMETRY: "true",
      RESTATE_LOG_FILTER: "warn",
      RESTATE_BIND_PORT: String(node),
      RESTATE_ADVERTISED_HOST: "127.0.0.1",
      RESTATE_INGRESS__BIND_ADDRESS: `127.0.0.1:${ingress}`,
      RESTATE_ADMIN__BIND_ADDRESS: `127.0.0.1:${admin}`,
    },
  });
  const worker = await nodePrograms(project, tools).worker("restate_worker", endpoint);
  const url = `http://127.0.0.1:${ingress}`;
  const [runs, manage] = [url, `http://127.0.0.1:${admin}`]
    .map((base) => httpClient(() => base, JSON_BODY));
  const isTaken = (call) => {
    equal(server.code, undefined, server.stdout + server.stderr);
    return call.then(({ status }) => status < 300, () => false);
  };
  await until(() => isTaken(manage.post("/deployments", { uri: `http://127.0.0.1:${endpoint}` })));
  await until(() => isTaken(runs.post("/three/run", 0)));
  return { server, worker, url, runs, manage };
}

export async function speed(project, tools) {
  const { url } = await start(project, tools);
  return await nodePrograms(project, tools).client("http_client", `${url}/three/run`);
}

export async function memory(project, tools, count) {
  const { server, worker, runs, manage } = await start(project, tools);
  await inParallel(
    count,
    64,
    async (input) => equal((await runs.post("/waiting/run/send", input)).status, 202),
  );
  await until(() => new Set(worker.stdout.match(/waits \d+/g)).size === count);
  await settle();
  // Before the query, which takes memory of its own.
  const serverMb = memoryMb(server.pid);
  const query = "SELECT count(*) AS count FROM sys_invocation_status WHERE status = 'suspended'";
  equal((await manage.post("/query", { query })).body.rows[0].count, count);
  return { serverMb };
}
