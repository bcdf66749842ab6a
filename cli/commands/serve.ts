import { upgradeNotice } from "../../core/base/upgrade_notice.ts";
import { resolve } from "node:path";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { loadPriceBook } from "../../core/base/prices/price_book.ts";
import { isStandardSecret, SECRET_FORMAT } from "../../core/base/webhooks/standard.ts";
import type { NotifyOptions } from "../../core/services/notifications.ts";
import type { Shutdown } from "../../core/shutdown.ts";
import type { ServeOptions, Serving } from "../../server/serve.ts";
import { defineCommand } from "../command.ts";
import { usageError } from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { type Config, loadConfig, loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool, DATA_FLAGS, storeFoldersOf } from "../project/daemon_pool.ts";
import { daemonStores, databaseNeeds } from "../project/database.ts";
import { keysFileOf, loadSecrets } from "../project/keys_file.ts";
import { findProject, pathOf, prepareHome, type Project } from "../project/project.ts";
import { runDefaults } from "../project/run_defaults.ts";
import { webhooksOf } from "../project/webhooks.ts";
import { onSignals } from "../signals.ts";
import { daemonLog } from "../terminal/daemon_log.ts";
import { WebAddress } from "../values.ts";
import { listUnfinished } from "./list.ts";
import { withFlags } from "./run_flags.ts";
import { accessOf } from "./serve_access.ts";
import {
  DEFAULT_PORT,
  maintenanceOptions,
  rootsOf,
  SERVE_FLAGS,
  type ServeFlags,
  tracingOptions,
} from "./serve_flags.ts";

const listCommand = defineCommand({
  usage: "list",
  summary: "list the daemon's runs that have not completed; it need not be running",
  flags: DATA_FLAGS,
  invoke(_, flags) {
    const project = findProject(resolve(flags.workdir ?? "."));
    const config = loadConfigOrEmpty(project);
    const folders = storeFoldersOf(daemonPool(project, config, flags));
    const { read, write } = databaseNeeds(project, flags);
    return {
      run: () => listUnfinished(daemonStores(project, config, flags)),
      needs: () => ({ read: [project.rootDir, ...folders, ...read], write }),
    };
  },
});

export const serveCommand = defineCommand({
  usage: "serve",
  summary: "run workflows as a daemon, behind an HTTP API",
  flags: SERVE_FLAGS,
  subcommands: [listCommand],
  invoke(_, flags) {
    const project = findProject(resolve(flags.workdir ?? "."));
    return {
      run: () => runDaemon(project, flags),
      needs() {
        const config = loadConfigOrEmpty(project);
        const pool = daemonPool(project, config, flags);
        const { read, write } = projectNeeds(project, pool, flags);
        return {
          read: [
            ...read,
            ...rootsOf(project, config, flags),
            workDirOf(project, config, flags),
            pathOf(project, flags["price-book"], config.serve?.price_book) ?? ".",
          ],
          write: [...write, ...storeFoldersOf(pool)],
        };
      },
    };
  },
});

async function runDaemon(project: Project, flags: ServeFlags): Promise<number> {
  const log = daemonLog(
    flags["log-format"] ?? loadConfigOrEmpty(project).serve?.log_format ?? "text",
  );
  upgradeNotice.listener = (message) => log({ level: "info", event: "upgrading", message });
  const config = withFlags(
    loadConfig(project, (message) => log({ level: "warn", event: "config", message })),
    flags,
  );
  const pool = daemonStores(project, config, flags);
  const workDir = workDirOf(project, config, flags);
  if (!statIfThere(workDir)?.isDirectory) {
    const message = `The working directory ${workDir} is not a folder`;
    throw usageError(message, "Create it, or name another");
  }
  const priceBook = pathOf(project, flags["price-book"], config.serve?.price_book);
  const timeoutSeconds = flags["request-timeout-seconds"] ?? config.serve?.request_timeout_seconds;
  const notify = notifyOptions(project, config);
  const webhooks = webhooksOf(project, config.webhook);
  const access = await accessOf(
    project,
    config,
    flags,
    (event, message) => log({ level: "info", event, message }),
  );
  prepareHome(project);
  const options: ServeOptions = {
    pool,
    roots: rootsOf(project, config, flags),
    port: flags.port ?? config.serve?.port ?? DEFAULT_PORT,
    ...access,
    requestTimeoutMs: timeoutSeconds && timeoutSeconds * 1000,
    priceBook: priceBook === undefined ? undefined : loadPriceBook(priceBook),
    notify,
    schedules: config.schedule,
    webhooks,
    engineConfig: {
      limits: config.limit,
      maxPrompts: flags["max-prompts"] ?? config.serve?.max_prompts ?? config.max_prompts,
      leaseTtlMs: flags["lease-ttl-ms"] ?? config.serve?.lease_ttl_ms,
      maxStepRepeats: flags["max-step-repeats"] ?? config.serve?.max_step_repeats,
    },
    tracing: tracingOptions(project, config, flags),
    maintenance: maintenanceOptions(config, flags),
    uploadCaps: {
      maxFileBytes: flags["max-file-size"] ||
        config.serve?.max_file_size,
      maxTotalBytes: flags["max-total-size"] ||
        config.serve?.max_total_size,
      maxCount: flags["max-file-count"] || config.serve?.max_file_count,
    },
    clean: flags.clean,
    launchIds: flags.launch ?? [],
    launchDefaults: {
      budgetUsd: config.budget,
      workDir,
      settingsFor: (runId) => ({ ...runDefaults(config, pool, runId), sandbox: access.sandbox }),
    },
    log,
  };
  await serveUntilStopped(options);
  return 0;
}

async function serveUntilStopped(options: ServeOptions): Promise<void> {
  const stopping = new AbortController();
  // A signal during start-up is obeyed once there is a daemon to stop.
  let started = Promise.withResolvers<Shutdown>();
  using _ = onSignals(["SIGINT", "SIGTERM"], (signal) => {
    stopping.abort();
    started.promise.then((shutdown) =>
      signal === "SIGINT" ? shutdown.advance() : shutdown.cancel()
    );
  });

  async function whileServing({ core, failure }: Serving): Promise<void> {
    const { watchWorkflows } = await import("../../core/services/workflow_watch.ts");
    await using _watch = watchWorkflows(core);
    started.resolve(core.shutdown);
    await Promise.race([core.shutdown.completed, failure.then((error) => Promise.reject(error))])
      .catch((error: unknown) => {
        started = Promise.withResolvers();
        throw error;
      });
  }

  // Only the daemon pays for loading the server.
  if (options.pool.database) {
    const { leadOrStandBy } = await import("../../server/standby.ts");
    return await leadOrStandBy(options, whileServing, stopping.signal);
  }
  const { serve } = await import("../../server/serve.ts");
  await using serving = await serve(options);
  await whileServing(serving);
}

function workDirOf(project: Project, { serve }: Config, flags: ServeFlags): string {
  return pathOf(project, flags.workdir, serve?.workdir) ?? Deno.cwd();
}

/** No message here quotes a value, since both are secrets. */
function notifyOptions(project: Project, { serve }: Config): NotifyOptions | undefined {
  const secrets = loadSecrets(project);
  const url = Deno.env.get("RAY_NOTIFY_URL") || secrets.notify_url;
  const secret = Deno.env.get("RAY_NOTIFY_SECRET") || secrets.notify_secret;
  if (!url) return undefined;
  const refusal = (key: string, wanted: string) =>
    new RaylineError({
      code: "bad_config",
      message: `RAY_${key.toUpperCase()}, or ${key} in ${keysFileOf(project)}, must be ${wanted}`,
    });
  if (!WebAddress.safeParse(url).success) {
    throw refusal("notify_url", "an http or https URL");
  }
  if (secret && !isStandardSecret(secret)) {
    throw refusal("notify_secret", SECRET_FORMAT);
  }
  return { url, secret, publicUrl: serve?.public_url, hasAnswerLinks: serve?.answer_links };
}
