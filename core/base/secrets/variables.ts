import { KeyRules, MASKED } from "./key_rules.ts";
import { type Fingerprint, KnownSecrets } from "./known_secrets.ts";
import { withoutSecrets } from "./secret_patterns.ts";

const RULES = new KeyRules([]);
/** In data these endings are too common to go by, but a variable that has one is a secret. */
const SECRET_ENDING = /_(KEY|PASS|PAT)$/i;
/** These say where a secret is. */
const PLACE_ENDING = /_(FILE|PATH|DIR)$/i;

/** Of the values whose names say that they are secrets, and of the passwords in the others. */
export function secretsAmong(variables: Record<string, string>): Fingerprint[] {
  const known = new KnownSecrets();
  for (const [name, value] of Object.entries(variables)) {
    const isSecret = RULES.of(name) & MASKED || SECRET_ENDING.test(name);
    // One in a known format is left out, since its pattern finds it anywhere.
    const rest = withoutSecrets(value, (secret) => known.learn(secret));
    if (isSecret && !PLACE_ENDING.test(name)) known.learn(rest);
  }
  return known.toStored();
}
