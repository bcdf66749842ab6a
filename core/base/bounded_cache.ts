/** A cache that empties itself when it is full, which needs no eviction bookkeeping. */
export class BoundedCache<Value> {
  readonly #values = new Map<string, Value>();
  readonly #capacity: number;
  #used = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** `make` may call `weigh` to count its value as more than 1. */
  get(key: string, make: (weigh: (weight: number) => void) => Value): Value {
    if (this.#values.has(key)) return this.#values.get(key) as Value;
    let weight = 1;
    const value = make((given) => weight = given);
    if ((this.#used += weight) > this.#capacity) {
      this.#values.clear();
      this.#used = weight;
    }
    this.#values.set(key, value);
    return value;
  }

  forget(key: string): void {
    this.#values.delete(key);
  }
}
