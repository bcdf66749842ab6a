import type { Scope } from "./scope.ts";
import { hasScheme } from "./url.ts";

export function kindOf(location: string): Scope["kind"] {
  if (hasScheme(location)) return "url";
  if (/\.zip$/i.test(location)) return "zip";
  return /\.ya?ml$/i.test(location) ? "yaml" : "directory";
}
