// Every backend that a manifest can name. To add one, write its folder and list it here.

import { ANY_ACP, CODEX, OPENCODE } from "./acp/agents.ts";
import type { Backend, BackendDefinition } from "./backend.ts";
import { CLAUDE } from "./claude/claude.ts";
import { PI } from "./pi/pi.ts";

export const BACKENDS = {
  claude: CLAUDE,
  pi: PI,
  codex: CODEX,
  opencode: OPENCODE,
  acp: ANY_ACP,
} satisfies Record<string, BackendDefinition>;

export type BackendName = keyof typeof BACKENDS;

export const BACKEND_NAMES = Object.keys(BACKENDS) as BackendName[];

/** For a manifest that names no backend, and a stored conversation that names none. */
export const DEFAULT_BACKEND: BackendName = "claude";

/** The values that `--effort` takes. */
export const EFFORTS = [...new Set(Object.values(BACKENDS).flatMap(({ efforts = [] }) => efforts))];

export function backendNamed(name: string = DEFAULT_BACKEND): BackendDefinition {
  if (Object.hasOwn(BACKENDS, name)) return BACKENDS[name as BackendName];
  throw new Error(`This ray has no "${name}" backend. Remove it from the manifest`);
}

/** One backend under each name, as `create` makes it. */
export function createBackends(
  create: (definition: BackendDefinition) => Backend,
): Record<string, Backend> {
  return Object.fromEntries(BACKEND_NAMES.map((name) => [name, create(BACKENDS[name])]));
}
