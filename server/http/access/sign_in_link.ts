import { systemRandom } from "../../../core/base/ids.ts";
import { isSameSecret } from "./keys.ts";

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
