// Two daemons, their database, a `ray worker` and a customer, each on a host of its own. Under load,
// the leader and the database are each killed, frozen and cut off. FAULTS=all is the long form.

import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { createNetwork, NO_NETWORK_NAMESPACES } from "../support/network.ts";
import { createCluster, HAS_POSTGRES } from "../support/postgres.ts";
import { BASE_ENV, createProject, inRepository, killIfRunning, RAY } from "../support/ray.ts";
import { until } from "../support/until.ts";

const IS_LONG = Deno.env.get("FAULTS") === "all";
const [ROUNDS, PAUSE_MS] = IS_LONG ? [5, 100] : [1, 2000];
const KEY = "key-of-every-daemon";

const PAY = `echo "$RAYMOND_INPUT" >> "$SHARED/effects"`;
const RESULT = `echo "<result>$RAYMOND_INPUT</result>"`;
// It runs until the test's end. Its lock is free only if every earlier try of it is dead.
const HOLD = `exec 9> "$SHARED/$RAYMOND_INPUT.lock"
  flock -n 9 || echo "$RAYMOND_INPUT" >> "$SHARED/overlaps"
  echo "$RAYMOND_INPUT" >> "$SHARED/holds"
  flock -s "$SHARED/end" true`;
const FILES = {
  ".raymond/config.toml": "[raymond]\nsandbox = false",
  "in_daemon/workflow.yaml": "state_options: { START: { effect: at_most_once } }",
  "in_daemon/START.sh": `${PAY}\n${RESULT}`,
  "on_worker/workflow.yaml": "queue: far\nstate_options: { START: { effect: at_most_once } }",
  "on_worker/START.sh": `${PAY}\n${RESULT}`,
  "hold/workflow.yaml": "",
  "hold/START.sh": `${HOLD}\n${RESULT}`,
  "hold_once/workflow.yaml": "state_options: { START: { effect: at_most_once } }",
  "hold_once/START.sh": `${PAY}\n${HOLD}\n${RESULT}`,
};

function spawnOn({ host, project }, argv, env) {
  const [program, ...args] = host.wrap(argv);
  return project.spawn(args, { program, env });
}

async function startDatabase(held, machine) {
  const { dir, as, password, program } = createCluster({ hba: "host all all all scram-sha-256" });
  held.defer(() => Deno.removeSync(dir, { recursive: true }));
  const asOwner = ["setpriv", `--reuid=${as.uid}`, `--regid=${as.gid}`, "--clear-groups"];
  const flags = [
    "-D",
    `${dir}/data`,
    `--hba_file=${dir}/hba`,
    "-h",
    machine.host.address,
    "-k",
    "",
    "-F",
  ];
  let server;
  const database = {
    ...machine,
    url: `postgres://ray:${password}@${machine.host.address}/postgres`,
    async start() {
      server = spawnOn(machine, [...asOwner, program, ...flags]);
      await until(() => server.stderr.includes("ready to accept") || server.code !== undefined);
      if (server.code !== undefined) throw new Error(server.stderr);
    },
    /** To every process of the server. */
    async signal(name) {
      const script = `kill -STOP $0; kill -$1 $(ps -o pid= --ppid $0) $0`;
      new Deno.Command("bash", { args: ["-c", script, `${server.pid}`, name] }).outputSync();
      if (name === "KILL") await server.ended;
    },
  };
  await database.start();
  held.defer(() => (server.kill("SIGCONT"), database.signal("CONT"), server.kill("SIGQUIT")));
  return database;
}

async function startDaemon(held, machine) {
  const flags = ["--root", ".", "--host", machine.host.address, "--database-timeout-seconds", "2"];
  const daemon = {
    ...machine,
    url: `http://${machine.host.address}:8080`,
    async start() {
      const process = daemon.process = spawnOn(machine, [RAY, "serve", ...flags]);
      await until(() => /Serving|Standing by/.test(process.stderr) || process.code !== undefined);
      if (process.code !== undefined) throw new Error(process.stderr);
    },
    /** As far as it knows. */
    leads: () => daemon.process.stderr.match(/Serving|No longer leading/g)?.at(-1) === "Serving",
  };
  await daemon.start();
  held.defer(() => daemon.process.kill("SIGKILL"));
  return daemon;
}

function startCustomer(held, host, urls, env) {
  const args = ["run", "-A", "--no-check", inRepository("tests/standbys/customer.ts")];
  const child = host.command(Deno.execPath(), {
    args: [...args, `${PAUSE_MS}`, ...urls],
    env,
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  const input = child.stdin.getWriter();
  let output = "";
  const ended = (async () => {
    for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) output += text;
    await child.status;
  })();
  held.defer(() => (killIfRunning(child), input.close().catch(() => {}), ended));
  const startsOf = (workflow) =>
    output.match(new RegExp(`(?<=^started )${workflow}-.*`, "gm")) ?? [];
  return {
    /** Resolves with the run's name, once its start has been acknowledged. */
    async start(workflow) {
      const { length } = startsOf(workflow);
      await input.write(new TextEncoder().encode(`${workflow}\n`));
      return await until(() => startsOf(workflow)[length]);
    },
    async finish() {
      await input.close();
      await ended;
      return JSON.parse(output.trim().split("\n").at(-1));
    },
  };
}

Deno.test({
  name: "no fault of the leader or the database loses a run, or repeats an at_most_once step",
  ignore: NO_NETWORK_NAMESPACES || !HAS_POSTGRES,
  async fn() {
    await using held = new AsyncDisposableStack();
    const network = held.use(await createNetwork());
    const shared = held.use(createFolder());
    const end = held.use(Deno.openSync(shared.path("end"), { create: true, write: true }));
    end.lockSync(true);
    const env = { ...BASE_ENV, SHARED: shared.dir, RAY_KEY: KEY, RAY_ADMIN_KEY: KEY };
    const addMachine = async (more) => ({
      host: await network.addHost(),
      project: held.use(createProject(FILES, { ...env, ...more })),
    });
    const database = await startDatabase(held, await addMachine());
    const addDaemon = async () =>
      startDaemon(held, await addMachine({ RAY_DATABASE_URL: database.url }));
    const daemons = [await addDaemon(), await addDaemon()];
    const urls = daemons.map(({ url }) => url);
    const far = await addMachine();
    const worker = spawnOn(far, [
      RAY,
      "worker",
      "--queue",
      "far",
      ...urls.flatMap((url) => ["--url", url]),
    ]);
    held.defer(() => worker.kill("SIGKILL"));
    const customer = startCustomer(held, await network.addHost(), urls, env);

    const timesHeld = (name) => shared.lines("holds").filter((line) => line === name).length;
    async function statusOf({ url }, path) {
      const curl = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", url + path];
      return Number((await spawnOn(far, curl).ended).stdout);
    }
    /** A daemon that cannot use the database still answers, and in the end gives up the lead. */
    async function expectRefusalsFrom(leader) {
      await until(async () => await statusOf(leader, "/readyz") === 503);
      expect(await statusOf(leader, "/healthz")).toBe(200);
      await until(() => !leader.leads());
    }

    const faults = {
      async killLeader(leader, standby) {
        await leader.process.kill("SIGKILL");
        await until(standby.leads);
        await leader.start();
      },
      async freezeLeader(leader, standby, hold) {
        leader.process.kill("SIGSTOP");
        await until(standby.leads);
        await customer.start("in_daemon");
        await until(() => timesHeld(hold) === 2);
        leader.process.kill("SIGCONT");
        await until(() => !leader.leads());
      },
      async cutOffLeader(leader, standby, hold) {
        await leader.host.cut();
        await until(() => standby.leads() && !leader.leads());
        await customer.start("in_daemon");
        if (IS_LONG) await until(() => timesHeld(hold) === 2);
        await leader.host.heal();
      },
      async killDatabase(leader) {
        await database.signal("KILL");
        await expectRefusalsFrom(leader);
        await database.start();
      },
      async freezeDatabase(leader) {
        await database.signal("STOP");
        await expectRefusalsFrom(leader);
        await database.signal("CONT");
      },
      async cutOffDatabase(leader) {
        await database.host.cut();
        await expectRefusalsFrom(leader);
        await database.host.heal();
      },
    };
    for (let round = 0; round < ROUNDS; round++) {
      for (const inject of Object.values(faults)) {
        const holds = [await customer.start("hold"), await customer.start("hold_once")];
        await until(() => holds.every(timesHeld));
        const leader = await until(() => daemons.find(({ leads }) => leads()));
        await inject(leader, daemons.find((daemon) => daemon !== leader), holds[0]);
      }
    }

    end.unlockSync();
    const { ended, stored } = await customer.finish();
    const runs = Object.entries(ended);
    const effects = shared.lines("effects");
    expect(daemons.map(({ process }) => process.code)).toEqual([undefined, undefined]);
    expect(stored).toBe(runs.length);
    expect(shared.lines("overlaps")).toEqual([]);
    expect(effects.length).toBe(new Set(effects).size);
    for (const [name, { output, message }] of runs) {
      // Only an at_most_once step that a fault cut off may stop its run.
      if (name.startsWith("hold-")) expect(output).toBe(name);
      else if (name.startsWith("hold_once-") || message) {
        expect(message).toMatch(/outcome is unknown/);
      } else expect([output, effects.includes(name)]).toEqual([name, true]);
    }
    const stopped = runs.filter(([, { message }]) => message).length;
    console.log(`${runs.length} runs, of which ${stopped} stopped with an unknown outcome`);
  },
});
