// PostgreSQL's driver: its values, its lead, and what it refuses.

import { expect } from "expect";
import { setTimeout as pause } from "node:timers/promises";
import pg from "pg";
import { awaitLead } from "../../core/services/leadership.ts";
import { LEADER_LOCK, WRITE_LOCK } from "../../core/store/postgres/locks.ts";
import { openStore } from "../../core/store/store.ts";
import { openTraceStore } from "../../core/store/traces/store.ts";
import { createFolder } from "../support/folder.ts";
import { freePort } from "../support/free_port.ts";
import {
  createDatabase,
  execute,
  pgbouncerTest,
  postgresTest,
  startPgbouncer,
  startServer,
} from "../support/postgres.ts";
import { until } from "../support/until.ts";

const remember = ({ events }, id, more) =>
  events.remember.run({ project: "p", id, expiresMs: 9, event: "e", key: id, ...more });
const has = ({ events }, id) => events.seen.get({ project: "p", id, nowMs: 0 }) !== undefined;

function errorOf(work) {
  try {
    work()?.[Symbol.dispose]?.();
  } catch (error) {
    return error;
  }
  throw new Error(`This did not throw: ${work}`);
}

/** One line with the cause, and a fix. */
function expectRefusal(url, cause, code = "bad_config") {
  const error = errorOf(() => openStore({ url }));
  expect({ ...error, message: error.message }).toMatchObject({
    code,
    message: expect.stringMatching(cause),
    hint: expect.any(String),
  });
  expect(Deno.inspect(error)).not.toContain(/:(\w[^:@]+)@/.exec(url)?.[1] ?? "no password");
}

const reopened = (url) => until(() => Promise.try(openStore, { url }).catch(() => undefined));

postgresTest("odd text, long keys, order and large numbers are as they are in SQLite", async () => {
  using folder = createFolder();
  using database = createDatabase();
  const long = Array.from({ length: 500 }, () => crypto.randomUUID()).join("\\");
  const texts = ["", "a", "B", "_", "é", "a\0", "a\0b", "a\x01", "a\x01\x01", "a\x01\x02", "a\x02"]
    .concat("\\u0000", "'", "\ud800x", "\uffff", "\u{1f600}", "10", "9");
  const numbers = [2 ** 31, 2 ** 32 + 1, Number.MAX_SAFE_INTEGER];

  async function answersOf(location) {
    using store = openStore(location);
    const keys = [...texts, `${long}1`, `${long}2`];
    await store.transact(() => {
      for (const [index, id] of keys.entries()) {
        remember(store, id, { payload: { id }, expiresMs: numbers[index % 3] });
      }
      for (const id of texts) {
        const definition = { project: "p", id, version: 1, hash: id, form: "step", body: { id } };
        store.definitions.insert.run({ ...definition, createdMs: 0, nowMs: 0 });
      }
    });
    return {
      events: [...keys, `${long}3`].map((key) =>
        store.events.oldestParked.get({ project: "p", event: "e", key, nowMs: -Infinity })
      ),
      order: store.definitions.versions.all({ project: "p" }).map(({ id }) => id),
    };
  }

  const expected = await answersOf(folder.path("runs.db"));
  expect(expected.order).toHaveLength(texts.length);
  expect(expected.events.at(-2)).toMatchObject({ id: `${long}2` });
  // SQLite's binding stores and compares all of a text, but reads it only as far as a NUL.
  const answers = await answersOf(database);
  const cut = (id) => id.split("\0")[0];
  expect(answers.order).toContain("a\0b");
  expect({
    events: answers.events.map((event) => event && { ...event, id: cut(event.id) }),
    order: answers.order.map(cut),
  }).toEqual(expected);
});

postgresTest("a command whose write fails undoes only itself", async () => {
  using database = createDatabase();
  using store = openStore(database);
  const large = "x".repeat(600_000);
  const outcomes = await Promise.allSettled([
    () => remember(store, "first"),
    () => (remember(store, "bad write"), remember(store, "x", { expiresMs: undefined })),
    () => {
      for (const id of ["sent", "sent too", "unsent"]) remember(store, id, { payload: large });
      throw new Error("refused");
    },
    () => remember(store, "last"),
  ].map(store.transact));
  expect(outcomes.map(({ status }) => status))
    .toEqual(["fulfilled", "rejected", "rejected", "fulfilled"]);
  expect(["first", "bad write", "sent", "unsent", "last"].filter((id) => has(store, id)))
    .toEqual(["first", "last"]);
});

postgresTest("a leader that has lost its lock writes to neither store", async () => {
  using database = createDatabase();
  using old = openStore(database);
  using traces = openTraceStore({ url: database.url, fence: old.fence });
  const touch = () => traces.transact(() => traces.settings.touch.run());
  await touch();
  expectRefusal(database.url, /Another ray is using/, "conflict");

  execute(database.url, "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE objid = 1");
  using next = await reopened(database.url);
  await expect(old.transact(() => remember(old, "late"))).rejects
    .toMatchObject({ code: "unavailable" });
  await expect(touch()).rejects.toThrow("no longer leads");
  expect([(await old.lost).code, has(next, "late")]).toEqual(["unavailable", false]);
});

postgresTest("an idle leader keeps its lock, and a frozen one loses it", async () => {
  using database = createDatabase();
  const script = `import { openStore } from "${import.meta.resolve("../../core/store/store.ts")}";
    const store = openStore({ url: Deno.env.get("URL"), timeoutMs: 3000 });
    setInterval(() => {}, 1000);
    console.log("leading");
    await store.lost;
    Deno.exit(7);`;
  await using leader = new Deno.Command(Deno.execPath(), {
    args: ["eval", "--no-check", script],
    env: { URL: database.url },
    stdout: "piped",
  }).spawn();
  for await (const _ of leader.stdout) break;
  await pause(3500);
  expectRefusal(database.url, /Another ray is using/, "conflict");
  leader.kill("SIGSTOP");
  using _ = await reopened(database.url).finally(() => leader.kill("SIGCONT"));
  expect((await leader.status).code).toBe(7);
});

/** Holds the lock, and has sent a statement without the Sync that ends its round trip. */
async function stallInRoundTrip(url, lock) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  await client.query(`SET idle_session_timeout = 60000; SELECT pg_advisory_lock(${lock})`);
  client.connection.parse({ text: "BEGIN" });
  client.connection.bind();
  client.connection.execute();
  return { [Symbol.dispose]: () => client.connection.stream.destroy() };
}

async function takeOver({ url }) {
  using folder = createFolder();
  const pool = { database: { url, timeoutMs: 1000 }, homeDir: folder.dir, poolDir: folder.dir };
  using lead = await awaitLead({ pool, log() {} }, () => {}, AbortSignal.timeout(30_000));
  expect(lead).toBeDefined();
}

for (const [who, lock] of [["leader", LEADER_LOCK], ["trace writer", WRITE_LOCK]]) {
  postgresTest(`a standby takes over from a ${who} that stopped in mid round trip`, async () => {
    using database = createDatabase();
    using _ = await stallInRoundTrip(database.url, lock);
    await takeOver(database);
  });
}

postgresTest(
  "a standby takes over only from a daemon that is late by its own timeout",
  async () => {
    using database = createDatabase();
    using old = openStore(database);
    async function expectSpared() {
      await pause(1100);
      using standby = openStore({ url: database.url, timeoutMs: 1000 }, { readOnly: true });
      expect(standby.leader.endIfStalled.count()).toBe(0);
    }
    // As ray prune does, it holds the lock and has promised no renewals.
    await expectSpared();
    await old.transact(() => {
      old.leader.set.run({ id: "old", timeoutMs: 60_000 });
      old.leader.beginRenewing.run();
    });
    await expectSpared();
    await old.transact(() => old.leader.set.run({ id: "old", timeoutMs: 500 }));
    await takeOver(database);
    expect((await old.lost).code).toBe("unavailable");
  },
);

postgresTest("a wrong URL or password, too few rights or newer tables change nothing", () => {
  using empty = createDatabase({ isEmpty: true });
  using database = createDatabase();
  const [user, secret] = [`user_${empty.name}`, "a-secret-word"];
  const as = ({ url }, password = secret) => url.replace(/ray:.*@/, `${user}:${password}@`);
  empty.administer(`CREATE ROLE ${user} LOGIN PASSWORD '${secret}'`);

  expectRefusal(`mysql://ray:${secret}@127.0.0.1/ray`, /not one of PostgreSQL/);
  expectRefusal(`postgres://ray:${secret}/x@127.0.0.1/ray`, /not one of PostgreSQL/);
  expectRefusal(`${empty.url}?sslmode=sure`, /unknown sslmode/);
  expectRefusal(`${empty.url}?sslmode=require`, /does not support SSL/);
  expectRefusal(`${empty.url}?sslmode=verify-ca`, /names no authority/);
  expectRefusal(`postgres://ray:${secret}@127.0.0.1:1,127.0.0.1:2/ray`, /several hosts/);
  expectRefusal(`postgres://ray:${secret}@localhost,127.0.0.1/ray`, /several hosts/);
  expectRefusal(`${empty.url}_missing`, /does not exist/);
  expectRefusal(`postgres://ray:${secret}@127.0.0.1:${freePort()}/ray`, /REFUSED/, "unavailable");
  expectRefusal(as(empty, "another-word"), /password authentication failed/);
  expectRefusal(empty.url.replace(/:[^:]+@/, "@"), /asks for a password/);
  expectRefusal(as(empty), /permission denied for database/);
  expectRefusal(as(database), /permission denied for schema/);
  execute(
    database.url,
    `GRANT USAGE ON SCHEMA rayline TO ${user}`,
    `GRANT SELECT ON ALL TABLES IN SCHEMA rayline TO ${user}`,
  );
  expectRefusal(as(database), /lacks INSERT on the table/);
  execute(database.url, "UPDATE format SET version = 999");
  expectRefusal(database.url, /newer ray \(format 999/);
  expect(errorOf(() => openStore(empty, { readOnly: true })).message).toContain("no tables");
});

pgbouncerTest("a pooler is refused", async () => {
  using database = createDatabase();
  await using pooler = await startPgbouncer(database);
  expectRefusal(pooler.url, /connection pooler/);
});

/** The one for localhost is signed by "ours". Any other is an authority. */
function makeCertificate(folder, name) {
  const [key, certificate] = [folder.path(`${name}.key`), folder.path(`${name}.crt`)];
  const openssl = (...args) => {
    const { success, stderr } = new Deno.Command("openssl", {
      args: ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        .concat("-keyout", key, "-out", certificate, "-subj", `/CN=${name}`, ...args),
    }).outputSync();
    if (!success) throw new Error(new TextDecoder().decode(stderr));
  };
  if (name !== "localhost") return void openssl();
  openssl(
    ...["-CA", folder.path("ours.crt"), "-CAkey", folder.path("ours.key")],
    ...["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"],
  );
}

postgresTest("on a server with TLS and a synchronous replica", async ({ step }) => {
  using folder = createFolder();
  for (const name of ["ours", "theirs", "localhost"]) makeCertificate(folder, name);
  await using server = startServer({
    files: { key: folder.read("localhost.key"), crt: folder.read("localhost.crt") },
    settings: {
      ssl: "on",
      ssl_cert_file: "../crt",
      ssl_key_file: "../key",
      wal_level: "replica",
      max_wal_senders: 1,
    },
  });
  const url = `${server.url}/prepared`;
  const named = url.replace("127.0.0.1", "localhost");
  const [ours, theirs] = ["ours", "theirs"].map((name) => `sslrootcert=${folder.path(name)}.crt`);

  await step("TLS is as the URL says", () => {
    const isEncrypted = (url) =>
      execute(url, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")[0].ssl === 1;
    expect(isEncrypted(`${url}?sslmode=disable`)).toBe(false);
    for (
      const good of [
        url,
        `${url}?sslmode=require`,
        `${url}?sslmode=verify-ca&${ours}`,
        `${named}?sslmode=verify-full&${ours}`,
      ]
    ) expect(isEncrypted(good)).toBe(true);
    for (
      const bad of [
        `${url}?sslmode=verify-full&${ours}`,
        `${named}?sslmode=verify-full`,
        `${named}?sslmode=verify-full&${theirs}`,
        `${named}?sslmode=verify-ca&${theirs}`,
        `${named}?sslmode=require&${theirs}`,
        `${named}?${theirs}`,
      ]
    ) expectRefusal(bad, /certificate|issuer/i);
    expectRefusal(`${named}?sslmode=verify-full&sslrootcert=${folder.path("none")}`, /none/);
  });

  await step(
    "a commit with no answer is not acknowledged, and the next leader sees it",
    async () => {
      const waitFor = (replica) =>
        execute(
          `${server.url}/postgres`,
          `ALTER SYSTEM SET synchronous_standby_names = '${replica}'`,
          "SELECT pg_reload_conf()",
        );
      using old = openStore({ url, timeoutMs: 3000 });
      waitFor("absent");
      let count = 0;
      const error = await until(() =>
        old.transact(() => remember(old, `${++count}`)).catch((error) => error)
      );
      expect([error.code, error.message]).toEqual(["unavailable", (await old.lost).message]);
      // Its session is still in that commit, so nobody can lead from a state that is about to change.
      expectRefusal(url, /Another ray is using/, "conflict");
      waitFor("");
      using next = await reopened(url);
      expect(has(next, `${count}`)).toBe(true);
    },
  );
});
