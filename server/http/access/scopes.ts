import { sha256 } from "../../../core/base/ids.ts";
import type { KeyScope } from "../../../protocol/key_scopes.ts";

const KEY_ID_DIGITS = 12;

export interface ApiKey {
  key: string;
  name?: string;
  /** Whether it may name the person in `X-Forwarded-User`. */
  act_as?: boolean;
  scopes: KeyScope[];
  /** Unset reaches every project. */
  projects?: string[];
  /** Those that `ray worker` may serve with it. Unset is all. */
  queues?: string[];
}

/** Names a key in the audit log without giving it away. */
export function keyIdOf({ key }: Pick<ApiKey, "key">): string {
  return sha256(key).slice(0, KEY_ID_DIGITS);
}

export function nameOfKey(key: ApiKey): string {
  return key.name ?? `key:${keyIdOf(key)}`;
}

export function isPersonsKey({ name, act_as: actsAs }: ApiKey): boolean {
  return name !== undefined || actsAs === true;
}
