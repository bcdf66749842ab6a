// What an operator does just before a power cut. Each gives the check to make after it.

import { expect } from "expect";
import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../core/base/ids.ts";

async function ray({ machine }, ...args) {
  const ended = await machine.spawn(args).ended;
  expect(ended).toMatchObject({ code: 0 });
  return ended.stdout.trim();
}

export const CHORES = {
  async keys(daemon) {
    const key = await ray(daemon, "keys", "add", "ops", "--scopes=read");
    return async () => {
      const headers = { authorization: `Bearer ${key}` };
      const { status } = await daemon.withRetry((api) => api.get("/v1/api/runs", headers));
      if (status !== 200) throw new Error("A new key was acknowledged, and is gone");
    };
  },

  async backups(daemon, storeFlags) {
    await ray(daemon, "backup", "backups/today", ...storeFlags);
    const dir = daemon.machine.project.path("backups/today");
    const hashes = () =>
      Object.fromEntries(
        globSync("**", { cwd: dir }).filter((name) => statSync(join(dir, name)).isFile())
          .map((name) => [name, sha256(readFileSync(join(dir, name)))]),
      );
    const reported = hashes();
    expect(Object.keys(reported)).toContain("backup.json");
    return () => expect(hashes()).toEqual(reported);
  },
};
