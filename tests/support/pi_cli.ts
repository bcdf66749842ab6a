import { existsSync } from "node:fs";
import { join } from "node:path";
import type { MockModel } from "./mock_model.ts";
import { cachedNode, cachedPackage } from "./npm_cache.ts";

const PI_PACKAGE = "@earendil-works/pi-coding-agent@1.11.0";
/** pi loads extensions with this, and its bundle has all else that it needs. */
const JITI_PACKAGE = "jiti@2.7.0";
const PI_SCRIPT = "dist/bundle/cli.js";

/** The model that pi takes when none is named. It is priced so that a request costs the usual. */
export const PI_MODEL = "mock-model";

export const piPackageDir = () => cachedPackage(PI_PACKAGE, PI_SCRIPT);

/** The whole environment for the real pi, with nothing of this machine's but PATH. */
export async function piEnv(
  model: Pick<MockModel, "url">,
  homeDir: string,
): Promise<Record<string, string>> {
  const [node, piDir, jitiDir] = await Promise.all([
    cachedNode(),
    piPackageDir(),
    cachedPackage(JITI_PACKAGE, "package.json"),
  ]);
  const [binDir, agentDir] = [join(homeDir, "bin"), join(homeDir, ".pi", "agent")];
  // Node looks here for a module that it finds nowhere else.
  const modulesDir = join(homeDir, ".node_modules");
  for (const dir of [binDir, agentDir, modulesDir]) await Deno.mkdir(dir, { recursive: true });
  const jitiLink = join(modulesDir, "jiti");
  if (!existsSync(jitiLink)) await Deno.symlink(jitiDir, jitiLink);
  await Deno.writeTextFile(
    join(binDir, "pi"),
    `#!/bin/sh\nexec "${node}" "${piDir}/${PI_SCRIPT}" "$@"\n`,
    { mode: 0o700 },
  );
  const provider = {
    baseUrl: model.url,
    api: "anthropic-messages",
    apiKey: "dummy",
    models: [{ id: PI_MODEL, cost: { input: 2, output: 10, cacheRead: 0, cacheWrite: 0 } }],
  };
  const second = {
    ...provider,
    models: [{ ...provider.models[0], id: "second-model", reasoning: true }],
  };
  const files = {
    "models.json": { providers: { mock: provider, second } },
    "settings.json": { defaultProvider: "mock", defaultModel: PI_MODEL, retry: { baseDelayMs: 1 } },
  };
  for (const [name, content] of Object.entries(files)) {
    await Deno.writeTextFile(join(agentDir, name), JSON.stringify(content));
  }
  return {
    PATH: `${binDir}:${Deno.env.get("PATH")}`,
    HOME: homeDir,
    // Whatever ignores the base URL goes to the mock as well, which serves no tunnel.
    HTTPS_PROXY: model.url,
    HTTP_PROXY: model.url,
    NO_PROXY: "127.0.0.1",
    PI_OFFLINE: "1",
    PI_TELEMETRY: "0",
  };
}
