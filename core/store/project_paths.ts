// The store names what is under the project relative to it, so that the project can be moved.

import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { BoundedCache } from "../base/bounded_cache.ts";
import { RaylineError } from "../base/errors.ts";
import { isInside, statIfThere } from "../base/files.ts";

const MAX_CACHED_PATHS = 1000;

/** Both conversions leave a URL, and a path that is converted already, as it is. */
export interface ProjectPaths {
  projectDir: string;
  homeDir: string;
  /** `/work/shop/flow` becomes `./flow`. A path outside the project stays absolute. */
  toStored(path: string): string;
  toAbsolute(stored: string): string;
  /** Call before making a folder, so that a moved project's old folder is not recreated. */
  checkNotMoved(): void;
}

/** `homeDir` is the pool's. If `--state-dir` chose it, it counts as the project's folder. */
export function projectPaths(homeDir: string): ProjectPaths {
  const projectDir = basename(homeDir) === ".raymond" ? dirname(homeDir) : homeDir;
  return {
    projectDir,
    homeDir,
    toStored: cached((path) =>
      isAbsolute(path) && isInside(path, projectDir) ? `./${relative(projectDir, path)}` : path
    ),
    toAbsolute: cached((stored) =>
      stored.startsWith("./") ? join(projectDir, stored.slice(2)) : stored
    ),
    checkNotMoved() {
      if (statIfThere(homeDir)) return;
      throw new RaylineError({
        code: "unavailable",
        message: `${homeDir} was moved or deleted while in use`,
        hint: "Start ray again in the project's new folder",
      });
    },
  };
}

/** Each step converts the same few paths dozens of times. */
function cached(convert: (path: string) => string): (path: string) => string {
  const converted = new BoundedCache<string>(MAX_CACHED_PATHS);
  return (path) => converted.get(path, () => convert(path));
}
