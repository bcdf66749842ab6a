// The compiled executable has no launcher. Its flags are fixed, and only a person at a terminal can
// add to them.

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Invocation, needsOf } from "../command.ts";

type Access = "read" | "write";

interface Wanted {
  name: Access;
  path: string;
}

/** What Deno's file calls need of each argument that is a path. Each has a Sync twin. */
const FILE_CALLS: Record<string, Access[]> = {
  stat: ["read"],
  lstat: ["read"],
  realPath: ["read"],
  readLink: ["read"],
  readDir: ["read"],
  readFile: ["read"],
  readTextFile: ["read"],
  open: ["read"],
  mkdir: ["write"],
  writeFile: ["write"],
  writeTextFile: ["write"],
  remove: ["write"],
  chmod: ["write"],
  copyFile: ["read", "write"],
  rename: ["write", "write"],
};

const hasLauncher = Deno.env.has("RAY_LAUNCHED");
// A step may start a ray of the other kind.
if (Deno.env.get("RAY_LAUNCHED") === "tuned") Deno.env.delete("GLIBC_TUNABLES");
Deno.env.delete("RAY_LAUNCHED");

/**
 * Deno prompts at any access that it lacks, which would freeze a daemon, and a program that may
 * prompt at start-up cannot turn that off. So the file calls refuse first. Deno still enforces.
 */
export function refuseWithoutPrompting(): void {
  if (hasLauncher) return;
  const calls = Deno as unknown as Record<string, (...args: unknown[]) => unknown>;
  for (const [name, accesses] of Object.entries(FILE_CALLS)) {
    for (const twin of [name, `${name}Sync`]) {
      const call = calls[twin]!;
      const returnsPromise = twin === name && name !== "readDir";
      calls[twin] = (...args) => {
        const lacked = accesses.map((name, index) => wantedBy(name, args[index])).find(isLacking);
        if (!lacked) return call(...args);
        if (returnsPromise) return Promise.reject(refusal(lacked));
        throw refusal(lacked);
      };
    }
  }
}

/** Gives the command line once the paths that it names are granted, asking for those that are not. */
export async function withAccess(parse: () => Invocation): Promise<Invocation> {
  const asked = new Set<string>();
  while (true) {
    // A granted folder may hold a config, which may name more.
    const invocation = parse();
    if (hasLauncher) return invocation;
    const wanted = (await wantsOf(invocation)).filter(isLacking)
      .find(({ name, path }) => !asked.has(name + path));
    if (!wanted) return invocation;
    asked.add(wanted.name + wanted.path);
    const isGranted = Deno.permissions.requestSync(wanted).state === "granted";
    if (!isGranted && !isOnlyForSiblings(wanted)) throw refusal(wanted);
  }
}

async function wantsOf(invocation: Invocation): Promise<Wanted[]> {
  const { read, write } = await needsOf(() => invocation);
  return [
    ...[...write, ...read].map((path) => wantedBy("read", path)),
    ...write.map((path) => wantedBy("write", path)),
  ];
}

function wantedBy(name: Access, path: unknown): Wanted {
  return { name, path: path instanceof URL ? fileURLToPath(path) : String(path) || "." };
}

function isLacking(wanted: Wanted): boolean {
  return Deno.permissions.querySync(wanted).state !== "granted";
}

/** `ray .` wants the folder above for `../sibling`, and most workflows run without it. */
function isOnlyForSiblings({ name, path }: Wanted): boolean {
  return name === "read" && resolve(path) === resolve("..");
}

function refusal({ name, path }: Wanted): Error {
  return new Deno.errors.NotCapable(
    `ray may not ${name} ${resolve(path)}, which is outside ${Deno.cwd()}. ` +
      `Start ray in a folder that holds both, or on a terminal with --allow-${name} DIR and answer ` +
      "y when it asks. Without a terminal, only the portable file and the npm package can be given more",
  );
}
