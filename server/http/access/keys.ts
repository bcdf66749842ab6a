import { Buffer } from "node:buffer";
import { timingSafeEqual } from "node:crypto";
import { type Actor, ownerOf } from "../../../core/base/actor.ts";
import { RaylineError } from "../../../core/base/errors.ts";
import { sha256, systemRandom } from "../../../core/base/ids.ts";
import { chooseProject } from "../../../core/base/projects.ts";
import { type ApiKey, includesScope, type KeyScope } from "./scopes.ts";

const PRINCIPAL_DIGITS = 12;

/** Who is calling, and what they may do. */
export class Caller {
  /** Names the key in the audit log without giving it away. */
  readonly principal: string;
  /** False on a daemon that has no keys. */
  readonly hasKey: boolean;
  readonly #grants: Omit<ApiKey, "key">[];

  constructor(digest: string | undefined, grants: Omit<ApiKey, "key">[]) {
    this.principal = digest?.slice(0, PRINCIPAL_DIGITS) ?? "anonymous";
    this.hasKey = digest !== undefined;
    this.#grants = grants;
  }

  /** Whom a command records. */
  get actor(): Actor {
    if (!this.hasKey) return ownerOf(Deno.env.toObject());
    return {
      name: `key:${this.principal}`,
      role: this.scopes.includes("admin") ? "admin" : "member",
    };
  }

  get scopes(): KeyScope[] {
    return [...new Set(this.#grants.flatMap(({ scopes }) => scopes))];
  }

  /** Unset when the caller reaches every project. */
  get projects(): string[] | undefined {
    const reachesAll = this.#grants.some(({ projects }) => projects === undefined);
    return reachesAll
      ? undefined
      : [...new Set(this.#grants.flatMap(({ projects = [] }) => projects))];
  }

  /** The caller with only the grants that include `scope`, since projects can differ by scope. */
  within(scope: KeyScope): Caller {
    const grants = this.#grants.filter(({ scopes }) => includesScope(scopes, scope));
    if (grants.length === this.#grants.length) return this;
    if (grants.length > 0) return new Caller(this.principal, grants);
    throw new RaylineError({
      code: "forbidden",
      message: `This key does not have the ${scope} scope`,
      hint: `Use one that was set with --${scope}-key, or an admin key`,
    });
  }

  /** The project that a request means, which the caller must reach. */
  project(named: string | undefined): string {
    return chooseProject(this.projects, named);
  }
}

const ANYONE = new Caller(undefined, [{ scopes: ["admin"] }]);

/** The caller of a public route. */
export const NOBODY = new Caller(undefined, []);

/** Compares in constant time. The length of `known` is no secret. */
export function isSameSecret(presented: string, known: string): boolean {
  const [a, b] = [Buffer.from(presented), Buffer.from(known)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** The daemon's keys. With none, whoever passes the guard and the owner check may do anything. */
export class Keyring {
  readonly #keys: (Omit<ApiKey, "key"> & { digest: Buffer })[];

  constructor(keys: ApiKey[]) {
    this.#keys = keys.map(({ key, ...grant }) => ({ ...grant, digest: Buffer.from(sha256(key)) }));
  }

  get isOpen(): boolean {
    return this.#keys.length === 0;
  }

  identify(headers: Headers): Caller {
    if (this.isOpen) return ANYONE;
    const key = /^bearer\s+(.+)$/i.exec(headers.get("authorization") ?? "")?.[1] ??
      headers.get("x-mcpd-key");
    const digest = sha256(key ?? "");
    const presented = Buffer.from(digest);
    const grants = this.#keys.filter((known) => timingSafeEqual(known.digest, presented));
    if (key && grants.length > 0) return new Caller(digest, grants);
    throw new RaylineError({
      code: "unauthorized",
      message: key ? "This key is not known" : "This daemon needs a key",
      hint: "Send one as Authorization: Bearer KEY. They are kept in .raymond/keys.toml",
    });
  }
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
