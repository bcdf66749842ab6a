import type { Sandbox } from "../../core/worker/sandbox/confinement.ts";
import { LOCAL_QUEUE, MAX_WORKER_CONCURRENCY, QueueName } from "../../protocol/requests/workers.ts";
import { defineCommand, GRANT_FLAGS } from "../command.ts";
import {
  type FlagValues,
  listFlag,
  numberFlag,
  switchFlag,
  textFlag,
  usageError,
} from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { loadConfig } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import { findProject, prepareHome, type Project } from "../project/project.ts";
import { sandboxOf } from "../project/run_defaults.ts";
import { onSignals } from "../signals.ts";
import { daemonLog } from "../terminal/daemon_log.ts";
import { Count, oneOf, WebAddress } from "../values.ts";

const DEFAULT_CONCURRENCY = 4;

const FLAGS = {
  "url": listFlag("URL", "the daemon, whose key is RAY_KEY, and each standby", WebAddress),
  "queue": listFlag(
    "NAME",
    "take the steps that name this queue",
    QueueName.refine((name) => name !== LOCAL_QUEUE, "must not be the daemon's own queue"),
  ),
  "concurrency": numberFlag(
    "N",
    `steps at a time (default: ${DEFAULT_CONCURRENCY})`,
    Count.refine(
      (count) => count >= 1 && count <= MAX_WORKER_CONCURRENCY,
      `must be from 1 to ${MAX_WORKER_CONCURRENCY}`,
    ),
  ),
  "sandbox": switchFlag("confine every step with bubblewrap, and not only those the daemon would"),
  "log-format": textFlag("FORMAT", "text (the default) or json", oneOf(["text", "json"])),
  ...GRANT_FLAGS,
};

export const workerCommand = defineCommand({
  usage: "worker",
  summary: "run a daemon's steps on this machine, in this folder",
  flags: FLAGS,
  invoke(_, flags) {
    const project = findProject(Deno.cwd());
    return {
      run: () => runWorker(project, flags),
      needs: () => projectNeeds(project, daemonPool(project), flags),
    };
  },
});

async function runWorker(project: Project, flags: FlagValues<typeof FLAGS>): Promise<number> {
  const { url: urls, queue: queues, concurrency = DEFAULT_CONCURRENCY } = flags;
  if (!urls || !queues) {
    throw usageError(
      `--${urls ? "queue" : "url"} is missing`,
      "Start it as: ray worker --url URL --queue NAME",
    );
  }
  const log = daemonLog(flags["log-format"] ?? "text");
  const config = loadConfig(project, (message) => log({ level: "warn", event: "config", message }));
  const findSandbox = () => sandboxOf(project, { ...config, sandbox: true });
  const confinesAll = flags.sandbox ?? config.sandbox;
  let sandbox: Sandbox | undefined = confinesAll ? await findSandbox() : undefined;
  const { createRemoteWorker } = await import("../../core/worker/remote/remote_worker.ts");
  const { isDaemonRunning } = await import("../../core/maintenance/daemon_lock.ts");
  prepareHome(project);

  await using worker = await createRemoteWorker({
    ...project,
    urls,
    key: Deno.env.get("RAY_KEY"),
    queues,
    concurrency,
    workDir: Deno.cwd(),
    hasDaemon: () => isDaemonRunning(daemonPool(project, config)),
    env: Deno.env.toObject(),
    log,
    async confinementOf({ sandbox: asked }) {
      if (!asked && !confinesAll) return undefined;
      sandbox ??= await findSandbox();
      const network = asked?.network ?? sandbox!.network;
      return { sandbox: { ...sandbox!, network }, isExempt: asked?.isExempt };
    },
  });
  let isDraining = false;
  using _ = onSignals(["SIGINT", "SIGTERM"], (signal) => {
    if (signal === "SIGTERM" || isDraining) return worker.stop();
    isDraining = true;
    const message = "Stopping once the steps in flight finish. Ask again to kill them";
    log({ level: "info", event: "shutdown_requested", message });
    worker.drain();
  });
  await worker.serve();
  return 0;
}
