import type { Sandbox } from "../../worker/sandbox/confinement.ts";
import type { Store } from "../../store/store.ts";
import { convertSettings } from "./stored_paths.ts";

/** What a state run was launched with. Its budget is the run's `maxCostUsd`. */
export type Settings = {
  /** The location of the scope that the run started in. */
  origin: string;
  /** The backend that its manifest names. */
  backend?: string;
  launchDir: string;
  /** Absolute, with its placeholders still in it. */
  taskFolderPattern: string;
  /** Unset when no debug output is kept. */
  debugDir?: string;
  timeoutSeconds: number;
  model?: string;
  effort?: string;
  skipPermissions: boolean;
  /** `wait`: only the asking agent waits. `pause`: no new state starts until all is answered. */
  onAsk: "wait" | "pause" | "reject";
  /** Whether a daemon runs it. The command line takes no files and no events. */
  isServed?: boolean;
  /** A run that began confined stays so. */
  sandbox?: Sandbox;
  waitForUsageLimit: boolean;
  /** Stored with `${NAME}` unexpanded, so that the store holds none of the daemon's secrets. */
  manifestEnvironment?: Record<string, string>;
  environment?: Record<string, string>;
};

export function loadSettings(store: Store, runId: string): Settings {
  const { value } = store.runValues.byName.one({ runId, name: "settings" });
  return convertSettings(value as Settings, store.paths.toAbsolute);
}

export function saveSettings(store: Store, runId: string, settings: Settings): void {
  const value = convertSettings(settings, store.paths.toStored);
  store.runValues.set.run({ runId, name: "settings", value });
}
