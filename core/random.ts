import { randomBytes } from "node:crypto";

/** The one source of randomness, so that tests can seed it. */
export interface Random {
  hex(digits: number): string;
}

let pool = "";

export const systemRandom: Random = {
  hex(digits) {
    // One call to the system serves many ids.
    if (pool.length < digits) pool = randomBytes(2048).toString("hex");
    const taken = pool.slice(0, digits);
    pool = pool.slice(digits);
    return taken;
  },
};

export function decimalDigits(random: Random, count: number): string {
  return String(parseInt(random.hex(12), 16) % 10 ** count).padStart(count, "0");
}
