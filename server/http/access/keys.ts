import { type Actor, PERSON_NAME, PERSON_NAME_RULE } from "../../../core/base/actor.ts";
import { explain, RaylineError } from "../../../core/base/errors.ts";
import { isSameSecret, sha256, systemRandom } from "../../../core/base/ids.ts";
import { chooseProject } from "../../../core/base/projects.ts";
import { includesScope, type KeyScope } from "../../../protocol/key_scopes.ts";
import { type ApiKey, isPersonsKey, keyIdOf, nameOfKey } from "./scopes.ts";

type Grant = Pick<ApiKey, "scopes" | "projects" | "queues">;

interface Identity extends Omit<Actor, "role"> {
  /** Whether the key is a person's, or acts as one. */
  isPerson?: boolean;
  /** Aborts when the key is revoked or changed. */
  revoked?: AbortSignal;
}

/** Who is calling, and what they may do. */
export class Caller {
  constructor(readonly identity: Identity, private readonly grants: Grant[]) {}

  /** The key's id, for the audit log. */
  get principal(): string {
    return this.identity.keyId ?? "anonymous";
  }

  get hasKey(): boolean {
    return this.identity.keyId !== undefined;
  }

  /** Whom a command records. An admin of only some of the caller's projects counts as none. */
  get actor(): Actor {
    const { name, via, keyId } = this.identity;
    const ofAdmin = projectsOf(this.grants.filter(({ scopes }) => scopes.includes("admin")));
    const isAdmin = ofAdmin === undefined ||
      (ofAdmin.length > 0 && ofAdmin.length === this.projects?.length);
    return { name, via, keyId, role: isAdmin ? "admin" : "member" };
  }

  get scopes(): KeyScope[] {
    return [...new Set(this.grants.flatMap(({ scopes }) => scopes))];
  }

  /** Unset when the caller reaches every project. */
  get projects(): string[] | undefined {
    return projectsOf(this.grants);
  }

  /** The caller with only the grants that include `scope`, since projects can differ by scope. */
  within(scope: KeyScope): Caller {
    const grants = this.grants.filter(({ scopes }) => includesScope(scopes, scope));
    if (grants.length === this.grants.length) return this;
    if (grants.length > 0) return new Caller(this.identity, grants);
    throw new RaylineError({
      code: "forbidden",
      message: `This key does not have the ${scope} scope`,
      hint: "Use one that has it, or an admin key",
    });
  }

  checkQueues(wanted: string[]): void {
    const refused = wanted.find((name) =>
      !this.grants.some(({ queues }) => queues?.includes(name) ?? true)
    );
    if (refused === undefined) return;
    throw new RaylineError({
      code: "forbidden",
      message: `This key may not serve the queue "${refused}"`,
      hint: `Its queues are ${this.grants.flatMap(({ queues = [] }) => queues).join(", ")}`,
    });
  }

  /** The project that a request means, which the caller must reach. */
  project(named: string | undefined): string {
    return chooseProject(this.projects, named);
  }
}

function projectsOf(grants: Grant[]): string[] | undefined {
  const reachesAll = grants.some(({ projects }) => projects === undefined);
  return reachesAll ? undefined : [...new Set(grants.flatMap(({ projects = [] }) => projects))];
}

/** The caller of a public route. */
export const NOBODY = new Caller({ name: "anonymous" }, []);

/** Where keys may change while the daemon runs. */
export interface KeySource {
  /** Every key of the daemon. Unset if nothing has changed since the last call. */
  readIfChanged(): ApiKey[] | undefined;
  watch(onChange: () => void, onError: (error: unknown) => void): Disposable;
}

export interface KeyringOptions {
  keys: ApiKey[];
  source?: KeySource;
  /** Who calls a daemon that has no key. */
  keylessName: string;
  report(error: unknown): void;
}

interface KnownKey {
  /** A key that is set in several places has the scopes of them all. */
  grants: ApiKey[];
  identity: Identity;
  revoking: AbortController;
}

/** The daemon's keys. */
export class Keyring implements Disposable {
  /** Whether the daemon began with no key. Revoking the last key never opens it. */
  readonly isOpen: boolean;
  readonly #options: KeyringOptions;
  /** By SHA-256, so that the time of a look-up says nothing about a key. */
  readonly #keys = new Map<string, KnownKey>();
  readonly #revoked = new Set<string>();
  readonly #watcher: Disposable | undefined;

  constructor(options: KeyringOptions) {
    this.#options = options;
    this.isOpen = options.keys.length === 0;
    this.#replace(options.keys);
    // Each request looks for changes too. Watching is for the streams that are open already.
    this.#watcher = options.source?.watch(() => this.#refresh(), options.report);
  }

  identify(headers: Headers): Caller {
    const key = /^bearer\s+(.+)$/i.exec(headers.get("authorization") ?? "")?.[1] ??
      headers.get("x-mcpd-key");
    if (key) this.#refresh();
    const digest = key ? sha256(key) : "";
    const known = this.#keys.get(digest);
    if (known) return callerOf(known, headers.get("x-forwarded-user"));
    const isRevoked = this.#revoked.has(digest);
    if (this.isOpen && !isRevoked) {
      return new Caller({ name: this.#options.keylessName }, [{ scopes: ["admin"] }]);
    }
    throw new RaylineError({
      code: "unauthorized",
      message: isRevoked
        ? "This key has been revoked"
        : key
        ? "This key is not known"
        : "This daemon needs a key",
      hint: "Send one as Authorization: Bearer KEY. They are kept in .raymond/keys.toml",
    });
  }

  [Symbol.dispose](): void {
    this.#watcher?.[Symbol.dispose]();
  }

  #refresh(): void {
    try {
      const keys = this.#options.source?.readIfChanged();
      if (keys) this.#replace(keys);
    } catch (error) {
      this.#options.report(new Error(`The keys stay as they were. ${explain(error)}`));
    }
  }

  #replace(keys: ApiKey[]): void {
    const byDigest = Map.groupBy(keys, ({ key }) => sha256(key));
    for (const [digest, { grants, revoking }] of this.#keys) {
      if (JSON.stringify(byDigest.get(digest)) === JSON.stringify(grants)) continue;
      this.#keys.delete(digest);
      this.#revoked.add(digest);
      revoking.abort();
    }
    for (const [digest, grants] of byDigest) {
      if (this.#keys.has(digest)) continue;
      const key = grants.find(({ name }) => name !== undefined) ?? grants[0]!;
      const revoking = new AbortController();
      const identity = {
        name: nameOfKey(key),
        keyId: keyIdOf(key),
        isPerson: grants.some(isPersonsKey),
        revoked: revoking.signal,
      };
      this.#keys.set(digest, { grants, identity, revoking });
    }
  }
}

/** The header means nothing from a key without `act_as`, since a proxy may add it to every request. */
function callerOf({ grants, identity }: KnownKey, person: string | null): Caller {
  const acting = grants.filter(({ act_as: actsAs }) => actsAs);
  if (person === null || acting.length === 0) return new Caller(identity, grants);
  if (PERSON_NAME.test(person)) {
    return new Caller({ ...identity, name: person, via: identity.name }, acting);
  }
  throw new RaylineError({
    code: "bad_request",
    message: `X-Forwarded-User must be one name of ${PERSON_NAME_RULE}`,
  });
}

/** A link stays in logs and in a browser's history, so it holds a one-time code and not the key. */
export class SignInLink {
  readonly #code = systemRandom.hex(32);
  #key: string | undefined;

  constructor(key: string) {
    this.#key = key;
  }

  at(url: string): string {
    return `${url}/#/sign-in/${this.#code}`;
  }

  /** The key, for the first caller who has the code. */
  redeem(code: string): string | undefined {
    if (!isSameSecret(code, this.#code)) return undefined;
    const key = this.#key;
    this.#key = undefined;
    return key;
  }
}
