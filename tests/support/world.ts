import { dirname } from "node:path";
import { daemonPool } from "../../cli/project/daemon_pool.ts";
import { runDefaults } from "../../cli/project/run_defaults.ts";
import { serve } from "../../server/serve.ts";
import { copyEmptyStore } from "./empty_store.ts";
import { fakeClock } from "./fake_clock.ts";
import { createFolder } from "./folder.ts";
import { httpClient } from "./http.ts";
import { createDatabase, IS_ON_POSTGRES } from "./postgres.ts";
import { scriptedBackend } from "./scripted_backend.ts";

/**
 * A daemon in this process, serving the folder that holds `files`. SQLite, HTTP and scripts are
 * real; the clock and the model are the test's.
 */
export async function createWorld(
  files = {},
  { model, config = {}, env, isOnPostgres = IS_ON_POSTGRES, ...options } = {},
) {
  const manifests = Object.keys(files).filter((name) => /^[^/]+\/(1_)?START\./.test(name))
    .map((name) => [`${dirname(name)}/workflow.yaml`, ""]);
  const folder = createFolder({ ...Object.fromEntries(manifests), ...files });
  const pool = daemonPool({ homeDir: folder.path(".raymond") });
  const database = isOnPostgres && !options.pool ? createDatabase() : undefined;
  pool.database = database && { url: database.url };
  if (!options.pool && !database) copyEmptyStore(pool.storeFile);
  const clock = fakeClock();
  const backend = scriptedBackend(model);
  const logged = [];
  const start = (more) =>
    serve({
      pool,
      clock,
      roots: [folder.dir],
      port: 0,
      launchIds: [],
      launchDefaults: {
        budgetUsd: config.budget,
        workDir: folder.dir,
        // The clock jumps by days, which must not look like a step's silence.
        settingsFor: (runId) => runDefaults({ timeout: 0, ...config }, pool, runId),
      },
      backends: { claude: backend },
      env: { PATH: Deno.env.get("PATH"), ...env },
      log: (line) => logged.push(line),
      ...options,
      ...more,
    });
  let serving = await start();

  return {
    ...httpClient(() => serving.url),
    folder,
    pool,
    database,
    clock,
    logged,
    turns: backend.turns,
    get daemon() {
      return serving.core;
    },
    get url() {
      return serving.url;
    },
    async restart({ downMs = 0, whileDown, ...more } = {}) {
      await serving[Symbol.asyncDispose]();
      whileDown?.();
      clock.advance(downMs);
      serving = await start(more);
    },
    async [Symbol.asyncDispose]() {
      await serving[Symbol.asyncDispose]();
      database?.[Symbol.dispose]();
      folder[Symbol.dispose]();
    },
  };
}
