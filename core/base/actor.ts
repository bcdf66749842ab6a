// Who does something to a run. The journal and the audit log record the name as `by`.

export interface Actor {
  /** A key's name, a person whom a key acts as, or something like `schedule:nightly`. */
  name: string;
  /** The name of the key that acts as this person, if one does. */
  via?: string;
  /** An `admin` may raise a budget past the configured one, and answer any ask. */
  role: "admin" | "member";
  /** Names the caller's key in the audit log. Unset if no key was used. */
  keyId?: string;
}

/** It has no colon, so nobody can pass for a schedule or a webhook, and no comma, for `who`. */
export const PERSON_NAME = /^\w[\w.@+-]{0,253}$/;
export const PERSON_NAME_RULE =
  "letters, digits and . _ @ + -, such as manager or manager@example.com";

/** The user who runs `ray`, who needs no key, since the store is theirs. */
export function ownerOf(env: Record<string, string | undefined>): Actor {
  return { name: env.USER || env.LOGNAME || "owner", role: "admin" };
}

/** What acts with no person behind it. */
export function automation(kind: "schedule" | "webhook" | "link", name: string): Actor {
  return { name: `${kind}:${name}`, role: "member" };
}

/** A key that acts as a person counts under its own name too. */
export function isNamedIn(who: string[], { name, via }: Pick<Actor, "name" | "via">): boolean {
  return who.includes(name) || (via !== undefined && who.includes(via));
}
