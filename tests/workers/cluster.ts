// A daemon and two workers, each the built `ray` on a host of its own, and the faults that can befall them.

import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { httpClient } from "../support/http.ts";
import { createNetwork } from "../support/network.ts";
import { createProject, RAY } from "../support/ray.ts";
import { borrowPort, lendPort } from "../support/relay.ts";
import { until } from "../support/until.ts";
import { sh } from "../workspaces/repository.ts";

const PORT = 8080;
const KEYS = ["--admin-key", "admin-key", "--worker-key", "worker-key"];
// A confined step could not write the test's ledger.
const CONFIG = "[raymond]\nsandbox = false\ndangerously_skip_permissions = false";

/** Each starts the fault on a machine, and gives the function that ends it. */
export const FAULTS = {
  async killed(machine) {
    await machine.process.kill("SIGKILL");
    return machine.start;
  },
  frozen({ process }) {
    process.kill("SIGSTOP");
    return () => void process.kill("SIGCONT");
  },
  async cut({ host }) {
    await host.cut();
    return host.heal;
  },
  async wiped(machine) {
    await machine.process.kill("SIGKILL");
    return () => machine.start({ isNewDisk: true });
  },
};

/** Every step finds `env`. */
export async function createCluster(files, { model, leaseTtlMs, env }) {
  await using held = new AsyncDisposableStack();
  const network = held.use(await createNetwork());
  const project = held.use(createProject({ ...files, ".raymond/config.toml": CONFIG }));
  sh(project.dir, "git add flow && git commit -qm First");
  const disks = held.use(new AsyncDisposableStack());
  const processes = [];
  function launch(machine, where, args, env) {
    const [program, ...rest] = machine.host.wrap([RAY, ...args]);
    machine.process = where.spawn(rest, { program, env });
    processes.push({ name: machine.name, process: machine.process });
  }

  const daemon = {
    name: "daemon",
    host: await network.addHost(),
    async start() {
      const listen = ["--host", "0.0.0.0", "--port", `${PORT}`, "--lease-ttl-ms", `${leaseTtlMs}`];
      launch(daemon, project, ["serve", "--root", ".", ...listen, ...KEYS]);
      await until(() => daemon.process.stderr.includes("Serving"));
    },
  };
  await daemon.start();
  const { port } = held.use(await borrowPort(daemon.host, PORT));

  async function addWorker(name) {
    let clone, variables;
    const worker = {
      name,
      host: await network.addHost(),
      id: () => /Worker (\S+) serves/.exec(worker.process.stderr)?.[1],
      async start({ isNewDisk } = {}) {
        if (isNewDisk) {
          const home = disks.use(createFolder());
          clone = disks.use(createProject());
          sh(clone.dir, `git remote add origin '${project.dir}' && git fetch -q`);
          const claude = await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)"] });
          variables = { ...claude, ...env, NO_PROXY: "*", RAY_KEY: "worker-key" };
        }
        const url = `http://${daemon.host.address}:${PORT}`;
        launch(worker, clone, ["worker", "--url", url, "--queue", "far"], variables);
      },
    };
    held.use(await lendPort(worker.host, Number(new URL(model.url).port)));
    await worker.start({ isNewDisk: true });
    return worker;
  }
  const workers = await Promise.all(["one", "two"].map(addWorker));
  const kept = held.move();

  return {
    ...httpClient(() => `http://127.0.0.1:${port}`, { authorization: "Bearer admin-key" }),
    project,
    daemon,
    workers,
    /** What all of its processes have logged, in order. */
    log: () =>
      processes.flatMap(({ name, process }) =>
        process.stderr.split("\n").filter(Boolean).map((line) => line.replace(" ", ` ${name} `))
      ).sort(),
    async [Symbol.asyncDispose]() {
      for (const { process } of processes) process.kill("SIGCONT");
      await Promise.all(workers.map(({ process }) => process.kill("SIGTERM")));
      await kept.disposeAsync();
    },
  };
}
