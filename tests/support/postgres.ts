// A PostgreSQL of the tests' own, in a temporary folder. `deno task test` starts one for the whole
// suite, and a file that is run alone starts its own. Each test gets a copy of a template database.

import { chownSync, existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { PostgresDatabase } from "../../core/store/postgres/database.ts";
import { createFolder } from "./folder.ts";
import { freePort } from "./free_port.ts";
import { until } from "./until.ts";

/** With TEST_STORE=postgres, every daemon of the tests keeps its stores there. */
export const IS_ON_POSTGRES = Deno.env.get("TEST_STORE") === "postgres";
export const SERVER_VARIABLE = "TEST_POSTGRES_SERVER";

/** PostgreSQL refuses to run as root. */
const NOBODY = 65534;

const PGBOUNCER = "/usr/sbin/pgbouncer";

const [initdb] = [
  ...globSync("/usr/lib/postgresql/*/bin/initdb").sort().reverse(),
  ...Deno.env.get("PATH").split(":").flatMap((dir) => globSync(join(dir, "initdb"))),
];

export const HAS_POSTGRES = initdb !== undefined;

/** It is skipped where PostgreSQL is not installed, but never in CI. */
export const postgresTest = testNeeding("PostgreSQL", HAS_POSTGRES);
export const pgbouncerTest = testNeeding("PgBouncer", HAS_POSTGRES && existsSync(PGBOUNCER));

function testNeeding(program, isInstalled) {
  const ignore = !isInstalled && Deno.env.get("CI") !== "true";
  return (name, fn) =>
    Deno.test({ name: ignore ? `${name} (${program} is not installed)` : name, ignore, fn });
}

/** For a test of SQLite's file. */
export function sqliteTest(name, fn) {
  Deno.test({ name, ignore: IS_ON_POSTGRES, fn });
}

/** A server's files, in `data` of a new folder that also has `files`. `as` is how to run `program`. */
export function createCluster(files = {}) {
  if (!HAS_POSTGRES) throw new Error("These tests need PostgreSQL: apt-get install postgresql");
  const dir = Deno.makeTempDirSync({ prefix: "ray-postgres-" });
  const password = crypto.randomUUID();
  const owner = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  for (const [name, text] of Object.entries({ ...files, password })) {
    Deno.writeTextFileSync(join(dir, name), text, { mode: 0o600 });
  }
  if (owner.uid) {
    for (const path of [dir, ...globSync(join(dir, "*"))]) chownSync(path, NOBODY, NOBODY);
  }
  const as = { ...owner, cwd: dir };
  // Its collation is not that of bytes, as most users' is not.
  const made = new Deno.Command(initdb, {
    ...as,
    args: ["-D", "data", "-U", "ray", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
      .concat("-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"),
  }).outputSync();
  if (!made.success) throw new Error(new TextDecoder().decode(made.stderr));
  return { dir, as, password, program: join(dirname(initdb), "postgres") };
}

/** It stops, and its folder goes, when this process ends, however that is. */
export function startServer({ settings = {}, files = {} } = {}) {
  const { as, password, program } = createCluster(files);
  const port = freePort();
  const flags = Object.entries({
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    fsync: "off",
    full_page_writes: "off",
    wal_level: "minimal",
    max_wal_senders: 0,
    max_wal_size: "128MB",
    ...settings,
  }).map(([name, value]) => `--${name}=${value}`);
  const script = `trap '' INT; "$@" 2>log & read; kill -QUIT $!; wait; rm -rf "$PWD"`;
  const keeper = new Deno.Command("bash", {
    ...as,
    args: ["-c", script, "bash", program, "-D", "data", ...flags],
    stdin: "piped",
    stdout: "null",
    stderr: "null",
  }).spawn();
  keeper.unref();
  const url = `postgres://ray:${password}@127.0.0.1:${port}`;
  // The first is for the tests' own statements, since a template may have no connection.
  untilUp(() => open(`${url}/postgres`, "writer")).close();
  execute(`${url}/postgres`, "CREATE DATABASE prepared");
  open(`${url}/prepared`, "writer").close();
  return {
    url,
    async [Symbol.asyncDispose]() {
      keeper.ref();
      await keeper.stdin.close();
      await keeper.status;
    },
  };
}

/** In front of that database, handing out its sessions a transaction at a time. */
export async function startPgbouncer(database) {
  const url = new URL(database.url);
  const port = freePort();
  const folder = createFolder({ users: `"${url.username}" "${url.password}"` });
  folder.write({
    ini: `[databases]\n* = host=${url.hostname} port=${url.port}\n[pgbouncer]\n` +
      `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\n` +
      `pool_mode = transaction\nauth_type = scram-sha-256\nauth_file = ${folder.path("users")}\n`,
  });
  const args = [...process.getuid() === 0 ? ["-u", "nobody"] : [], "-q", folder.path("ini")];
  const child = new Deno.Command(PGBOUNCER, { args, stderr: "null" }).spawn();
  await until(() => Deno.connect({ port }).then((socket) => (socket.close(), true), () => false));
  return {
    url: Object.assign(url, { port }).href,
    async [Symbol.asyncDispose]() {
      await child[Symbol.asyncDispose]();
      folder[Symbol.dispose]();
    },
  };
}

let ownServer;
let admin;

function serverUrl() {
  return Deno.env.get(SERVER_VARIABLE) ?? (ownServer ??= startServer()).url;
}

function administer(sql) {
  admin ??= open(`${serverUrl()}/postgres`, "reader");
  return admin.query(sql).all();
}

/** It has ray's tables, unless it `isEmpty`. */
export function createDatabase({ isEmpty = false } = {}) {
  const name = `test_${crypto.randomUUID().replaceAll("-", "")}`;
  const template = isEmpty ? "template0" : "prepared";
  administer(`CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY FILE_COPY`);
  const url = `${serverUrl()}/${name}`;
  return {
    name,
    url,
    administer,
    /** Ends its sessions, as the server's restart would. It returns once they are gone. */
    disconnect() {
      const sessions = `FROM pg_stat_activity WHERE datname = '${name}'`;
      while (administer(`SELECT pg_terminate_backend(pid) ${sessions}`).length > 0) pause(2);
    },
    [Symbol.dispose]: () => administer(`DROP DATABASE ${name} WITH (FORCE)`),
  };
}

/** Every row of the tables that `isWanted`, as text. */
export function dumpOf(url, isWanted = () => true) {
  const selects = execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'rayline'")
    .filter(({ tablename }) => isWanted(tablename))
    .map(({ tablename }) => `SELECT CAST(whole AS TEXT) AS text FROM ${tablename} AS whole`);
  return execute(url, selects.join(" UNION ALL ")).map(({ text }) => text).join("\n");
}

/** Runs the statements in a session of their own, and gives the last one's rows. */
export function execute(url, ...statements) {
  const db = open(url, "reader");
  try {
    return statements.map((sql) => db.query(sql).all()).at(-1);
  } finally {
    db.close();
  }
}

const open = (url, role) => new PostgresDatabase({ url, timeoutMs: 60_000 }, role);

function untilUp(connect) {
  for (const deadlineMs = Date.now() + 30_000;; pause(20)) {
    try {
      return connect();
    } catch (error) {
      if (error.code !== "unavailable" || Date.now() > deadlineMs) throw error;
    }
  }
}

function pause(durationMs) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, durationMs);
}
