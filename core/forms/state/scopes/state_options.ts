// How a state is run: its timeout, its retries, and whether it may run twice.

import * as z from "zod";
import { QUEUE_NAME_RULE, QueueName } from "../../../../protocol/requests/workers.ts";
import { LimitName } from "../../../base/shared_limits.ts";
import { didYouMean } from "../../../base/text.ts";
import { Effect, RetryPolicy } from "../../../engine/retry.ts";
import { problemAt, quote } from "./problems.ts";
import { type Scope, type StateOptions, stemOf } from "./scope.ts";
import { Fields, type YamlValue } from "./yaml.ts";

export const OPTION_KEYS: readonly string[] = ["timeout", "retry", "effect", "limit", "queue"];

export const Seconds = z.number().nonnegative();
const RETRY_EXAMPLE =
  "like { max_attempts: 3, backoff: fixed, initial_ms: 1000, max_ms: 60000 }, with max_ms at least initial_ms";

export function readStateOptions(fields: Fields): StateOptions {
  const timeoutSeconds = fields.parsed("timeout", Seconds, "a number of seconds, or 0 for none");
  const retry = fields.parsed("retry", RetryPolicy, RETRY_EXAMPLE);
  const effect = fields.parsed("effect", Effect, "at_least_once or at_most_once");
  return {
    ...timeoutSeconds !== undefined && { timeoutSeconds },
    ...retry && { retry },
    ...effect && { effect },
    ...readLimit(fields),
    ...readQueue(fields),
  };
}

export function readQueue(fields: Fields): Pick<StateOptions, "queue"> {
  const queue = fields.parsed("queue", QueueName, QUEUE_NAME_RULE);
  return queue ? { queue } : {};
}

export function readLimit(fields: Fields): Pick<StateOptions, "limit"> {
  const limit = fields.parsed("limit", LimitName, "the name of a [limit.NAME] in the config");
  return limit ? { limit } : {};
}

/**
 * The scope with a manifest's `state_options` on its states. A typo here would quietly let an
 * `at_most_once` state run twice, so an unknown name or key is an error.
 */
export function withStateOptions(scope: Scope, manifest: YamlValue | undefined): Scope {
  const states = Object.values(scope.states);
  const listed = new Fields(
    new Fields(manifest, "the manifest").get("state_options"),
    "state_options",
  );
  const given = new Map<string, StateOptions>();
  for (const [name, value] of listed.members) {
    const meant = states.filter((state) => state.name === name || stemOf(state.name) === name);
    if (meant.length === 0) {
      const fix = didYouMean(name, states.map((state) => stemOf(state.name))) ?? "Correct the name";
      throw problemAt(value, `state_options names ${quote(name)}, which is no state`, fix);
    }
    const fields = new Fields(value, `state_options of ${quote(name)}`);
    const stray = [...fields.members].find(([key]) => !OPTION_KEYS.includes(key));
    if (stray) {
      throw problemAt(
        stray[1],
        `${quote(stray[0])} is no option of a state`,
        `Use ${OPTION_KEYS.join(", ")}`,
      );
    }
    for (const state of meant) given.set(state.name, readStateOptions(fields));
  }
  return {
    ...scope,
    states: Object.fromEntries(
      states.map((state) => [state.name, { ...given.get(state.name), ...state }]),
    ),
  };
}
