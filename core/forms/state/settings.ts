import { z } from "zod";
import type { Store } from "../../store/store.ts";
import { convertSettings } from "./stored_paths.ts";

const Text = z.string();
const Variables = z.record(Text, Text).optional();

export const Workspace = z.object({
  repository: Text,
  /** Where in it the run was started. */
  subfolder: Text,
  /** A commit. */
  base: Text,
  worktreesDir: Text,
});
export type Workspace = z.infer<typeof Workspace>;

/** What a state run was launched with. Its budget is the run's `maxCostUsd`. */
const Settings = z.object({
  /** The location of the scope that the run started in. */
  origin: Text,
  /** The backend that its manifest names. */
  backend: Text.optional(),
  /** With a workspace, this is in the main agent's worktree. */
  launchDir: Text,
  workspace: Workspace.optional(),
  /** Absolute, with its placeholders still in it. */
  taskFolderPattern: Text,
  /** Unset when no debug output is kept. */
  debugDir: Text.optional(),
  timeoutSeconds: z.number(),
  model: Text.optional(),
  effort: Text.optional(),
  skipPermissions: z.boolean(),
  /** `wait`: only the asking agent waits. `pause`: no new state starts until all is answered. */
  onAsk: z.enum(["wait", "pause", "reject"]),
  /** Whether a daemon runs it. The command line takes no files and no events. */
  isServed: z.boolean().optional(),
  /** A run that began confined stays so. */
  sandbox: z.object({
    read: z.array(Text),
    write: z.array(Text),
    network: z.boolean(),
    bwrap: Text,
    env: z.array(Text).optional(),
    except: z.array(Text).optional(),
  })
    .optional(),
  /** Set from its first step for another machine, and on PostgreSQL from its start. */
  storesTaskFolders: z.boolean().optional(),
  waitForUsageLimit: z.boolean(),
  /** Stored with `${NAME}` unexpanded, so that the store holds none of the daemon's secrets. */
  manifestEnvironment: Variables,
  environment: Variables,
});
export type Settings = z.infer<typeof Settings>;

export function loadSettings(store: Store, runId: string): Settings {
  const { value } = store.runValues.byName.one({ runId, name: "settings" });
  return convertSettings(Settings.parse(value), store.paths.toAbsolute);
}

export function saveSettings(store: Store, runId: string, settings: Settings): void {
  const value = convertSettings(settings, store.paths.toStored);
  store.runValues.set.run({ runId, name: "settings", value });
}
