import { statIfThere } from "../../base/files.ts";
import type { Finding } from "./finding.ts";

const OTHERS_MODE = 0o077;

export interface Paths {
  read: string[];
  write: string[];
  /** The files that nobody but their owner should be able to read. */
  secret: string[];
}

export function* checkAccess(paths: Paths): Generator<Finding> {
  const findings = [...ungranted(paths), ...exposed(paths.secret)];
  yield* findings;
  if (findings.length === 0) {
    yield { status: "ok", message: "ray is granted its folders, the network and bash" };
  }
}

function* ungranted(paths: Paths): Generator<Finding> {
  const lacks = (what: Deno.PermissionDescriptor) =>
    Deno.permissions.querySync(what).state !== "granted";
  for (const name of ["read", "write"] as const) {
    for (const path of new Set(paths[name])) {
      if (!lacks({ name, path })) continue;
      const fix = "Keep it inside the project, or use the portable ray, which grants what is named";
      yield { status: "fault", message: `ray may not ${name} ${path}`, fix };
    }
  }
  const others = {
    "--allow-run=bash": { name: "run", command: "bash" },
    "--allow-net": { name: "net" },
    "--allow-env": { name: "env" },
  } as const;
  for (const [flag, what] of Object.entries(others)) {
    if (!lacks(what)) continue;
    const fix = "Start ray by its launcher, with bash on PATH";
    yield { status: "fault", message: `ray was started without ${flag}`, fix };
  }
}

function* exposed(files: string[]): Generator<Finding> {
  for (const path of files) {
    if (Deno.permissions.querySync({ name: "read", path }).state !== "granted") continue;
    if (((statIfThere(path)?.mode ?? 0) & OTHERS_MODE) === 0) continue;
    yield { status: "warn", message: `Other users may open ${path}`, fix: "Run chmod 600 on it" };
  }
}
