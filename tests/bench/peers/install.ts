import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { run } from "../../../scripts/run.ts";
import { cachedNode, PLATFORM } from "../../support/npm_cache.ts";

const PACKAGES = {
  [`@restatedev/restate-server-${PLATFORM}`]: "1.8.1",
  "@restatedev/restate-sdk": "1.17.2",
  "@dbos-inc/dbos-sdk": "5.3.0",
};
const POSTGRES_DIR = "/usr/lib/postgresql";

/** Gives the programs of the comparison. npm's are kept in a cache outside the project. */
export async function installPeers() {
  if (!existsSync(POSTGRES_DIR)) {
    throw new Error("DBOS needs PostgreSQL. Install it with: apt-get install postgresql");
  }
  const postgres = Math.max(...[...Deno.readDirSync(POSTGRES_DIR)].map(({ name }) => Number(name)));
  const peersDir = join(tmpdir(), `rayline-peers-${Deno.uid()}`);
  await Deno.mkdir(peersDir, { recursive: true, mode: 0o700 });
  await Deno.writeTextFile(
    join(peersDir, "package.json"),
    JSON.stringify({ dependencies: PACKAGES }),
  );
  // Install scripts are where these packages report that they were installed.
  const flags = ["--ignore-scripts", "--no-audit", "--prefer-offline", "--loglevel=error"];
  await run("npm", ["install", "--prefix", peersDir, ...flags]);
  return {
    peersDir,
    // Restate's SDK needs Node 22, so all three systems get it.
    node: await cachedNode(),
    restateServer:
      `${peersDir}/node_modules/@restatedev/restate-server-${PLATFORM}/bin/restate-server`,
    postgresDir: `${POSTGRES_DIR}/${postgres}/bin`,
  };
}
