// The compiled executable has no launcher. Its flags are fixed, and only a person at a terminal can
// add to them.

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Invocation, needsOf } from "../command.ts";

type Access = "read" | "write";

interface Permission {
  name: Access;
  path: string;
}

/** What Deno's file calls need of each argument that is a path. Each also has a Sync variant. */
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
// Steps must not inherit these: one may start a `ray` that has no launcher.
if (Deno.env.get("RAY_LAUNCHED") === "tuned") Deno.env.delete("GLIBC_TUNABLES");
Deno.env.delete("RAY_LAUNCHED");

/**
 * Deno prompts for any permission that it lacks, which would freeze a daemon, and prompting cannot
 * be turned off after start-up. So each file call is wrapped to throw before Deno would prompt.
 */
export function refuseWithoutPrompting(): void {
  if (hasLauncher) return;
  const calls = Deno as unknown as Record<string, (...args: unknown[]) => unknown>;
  for (const [name, accesses] of Object.entries(FILE_CALLS)) {
    for (const variant of [name, `${name}Sync`]) {
      const call = calls[variant]!;
      const returnsPromise = variant === name && name !== "readDir";
      calls[variant] = (...args) => {
        const missing = accesses.map((name, index) => permissionFor(name, args[index])).find(
          isMissing,
        );
        if (!missing) return call(...args);
        if (returnsPromise) return Promise.reject(refusal(missing));
        throw refusal(missing);
      };
    }
  }
}

/** Parses the command line, and prompts for each path that it needs and is not yet granted. */
export async function withAccess(parse: () => Invocation): Promise<Invocation> {
  const asked = new Set<string>();
  while (true) {
    // A granted folder may hold a config, which may name more.
    const invocation = parse();
    if (hasLauncher) return invocation;
    const needed = (await permissionsOf(invocation)).filter(isMissing)
      .find(({ name, path }) => !asked.has(name + path));
    if (!needed) return invocation;
    asked.add(needed.name + needed.path);
    const isGranted = Deno.permissions.requestSync(needed).state === "granted";
    if (!isGranted && !isOnlyForSiblings(needed)) throw refusal(needed);
  }
}

async function permissionsOf(invocation: Invocation): Promise<Permission[]> {
  const { read, write } = await needsOf(() => invocation);
  return [
    ...[...write, ...read].map((path) => permissionFor("read", path)),
    ...write.map((path) => permissionFor("write", path)),
  ];
}

function permissionFor(name: Access, path: unknown): Permission {
  return { name, path: path instanceof URL ? fileURLToPath(path) : String(path) || "." };
}

function isMissing(needed: Permission): boolean {
  return Deno.permissions.querySync(needed).state !== "granted";
}

/** `ray .` wants the folder above for `../sibling`, and most workflows run without it. */
function isOnlyForSiblings({ name, path }: Permission): boolean {
  return name === "read" && resolve(path) === resolve("..");
}

function refusal({ name, path }: Permission): Error {
  return new Deno.errors.NotCapable(
    `ray may not ${name} ${resolve(path)}, which is outside ${Deno.cwd()}. ` +
      `Start ray in a folder that holds both, or on a terminal with --allow-${name} DIR and answer ` +
      "y when it asks. Without a terminal, only the portable file and the npm package can be given more",
  );
}
