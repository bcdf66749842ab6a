import { resolve } from "node:path";
import { debugDirOf, type Pool } from "../../core/base/pool.ts";
import { findBubblewrap, type Sandbox } from "../../core/worker/sandbox/confinement.ts";
import type { Config } from "./config.ts";
import type { Project } from "./project.ts";

const DEFAULT_TIMEOUT_SECONDS = 600;
const DEFAULT_TASK_FOLDERS = "tasks/{{workflow_id}}/{{agent_id}}";

/** The settings of a run whose launch does not give them: the config's, or else the built-in ones. */
export function runDefaults(config: Config, pool: Pool, runId: string) {
  return {
    taskFolderPattern: taskFolderPattern(config, pool),
    debugDir: config.no_debug ? undefined : debugDirOf(pool, runId),
    timeoutSeconds: config.timeout ?? DEFAULT_TIMEOUT_SECONDS,
    model: config.model || undefined,
    effort: config.effort,
    skipPermissions: config.dangerously_skip_permissions ?? true,
    waitForUsageLimit: !config.no_wait,
  };
}

export function taskFolderPattern(config: Config, pool: Pool): string {
  return resolve(pool.homeDir, config.task_folder_pattern || DEFAULT_TASK_FOLDERS);
}

/** Unset unless steps are to be confined. Throws if they are and cannot be. */
export async function sandboxOf(
  { rootDir }: Project,
  config: Config,
): Promise<Sandbox | undefined> {
  if (!config.sandbox) return undefined;
  const absolute = (paths: string[] = []) =>
    paths.map((path) =>
      resolve(rootDir, path.replace(/^~(?=\/|$)/, () => Deno.env.get("HOME") ?? "~"))
    );
  return {
    bwrap: await findBubblewrap(),
    read: absolute(config.sandbox_read),
    write: absolute(config.sandbox_write),
    network: config.sandbox_network ?? false,
    env: config.sandbox_env,
    except: config.sandbox_except,
  };
}
