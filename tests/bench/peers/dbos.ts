import { equal } from "node:assert/strict";
import { httpClient } from "../../support/http.ts";
import { freePort } from "../../support/free_port.ts";
import { until } from "../../support/until.ts";
import { familyMemoryMb, inParallel, memoryMb, settle } from "../measure.ts";
import { nodePrograms } from "../programs.ts";

/** PostgreSQL refuses to run as root. */
const AS_USER = Deno.uid() === 0
  ? ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
  : [];

/** A new cluster with PostgreSQL's defaults, under which every commit is synced. */
export async function startPostgres(project, tools) {
  const spawn = (name, ...rest) => {
    const [program, ...args] = [...AS_USER, `${tools.postgresDir}/${name}`, ...rest];
    return project.spawn(args, { program });
  };
  const outputOf = async ({ ended }) => {
    const { code, stdout, stderr } = await ended;
    equal(code, 0, stderr);
    return stdout;
  };
  if (AS_USER.length > 0) await outputOf(project.spawn(["postgres", "."], { program: "chown" }));
  await outputOf(spawn("initdb", "-D", "cluster", "-U", "postgres", "-A", "trust", "--no-sync"));
  const port = freePort();
  const server = spawn("postgres", "-D", "cluster", "-h", "127.0.0.1", "-p", `${port}`, "-k", "");
  await until(() => server.stderr.includes("ready to accept") || server.code !== undefined);
  equal(server.code, undefined, server.stderr);
  const database = `postgresql://postgres@127.0.0.1:${port}/postgres`;
  return { server, database, ask: (sql) => outputOf(spawn("psql", "-Atc", sql, database)) };
}

async function start(project, tools) {
  const postgres = await startPostgres(project, tools);
  const port = freePort();
  const worker = await nodePrograms(project, tools).worker("dbos_worker", port, postgres.database);
  return { ...postgres, worker, url: `http://127.0.0.1:${port}` };
}

export async function speed(project, tools) {
  const { url } = await start(project, tools);
  return await nodePrograms(project, tools).client("http_client", `${url}/three`);
}

/** DBOS's engine is in the worker, which holds every waiting run, so both count as its server. */
export async function memory(project, tools, count) {
  const { server, worker, url, ask } = await start(project, tools);
  const runs = httpClient(() => url);
  await inParallel(
    count,
    64,
    async (input) => equal((await runs.post("/waiting", input)).status, 200),
  );
  await settle();
  const postgresMb = familyMemoryMb(server.pid);
  const serverMb = postgresMb + memoryMb(worker.pid);
  equal(
    Number(await ask("SELECT count(*) FROM dbos.workflow_status WHERE status = 'PENDING'")),
    count,
  );
  return { serverMb, postgresMb };
}
