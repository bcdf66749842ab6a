export type Json = null | boolean | number | string | Json[] | JsonObject;

/** A member that is `undefined` is left out when the object is written. */
export type JsonObject = { [key: string]: Json | undefined };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
