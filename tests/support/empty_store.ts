import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "./folder.ts";

let emptyStore;

/** Puts a new run store at `path`, unless one is there. Migrating each would take most of a short test. */
export function copyEmptyStore(path) {
  if (existsSync(path)) return;
  if (!emptyStore) {
    using folder = createFolder();
    openStore(folder.path("runs.db"), { isSoleWriter: true })[Symbol.dispose]();
    emptyStore = Deno.readFileSync(folder.path("runs.db"));
  }
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  Deno.writeFileSync(path, emptyStore, { mode: 0o600 });
}
