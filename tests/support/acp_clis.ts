import { join } from "node:path";
import type { MockModel } from "./mock_model.ts";
import { cachedNode, cachedPackage, PLATFORM } from "./npm_cache.ts";

const CODEX_ACP_PACKAGE = "@agentclientprotocol/codex-acp@2.14.1";
const CODEX_PACKAGE = `@openai/codex@0.177.3-${PLATFORM}`;
const OPENCODE_PACKAGE = `opencode-${PLATFORM}@1.19.5`;
const CODEX_TARGET = Deno.build.target.replace("-gnu", "-musl");

/** The models that each takes when none is named. */
export const CODEX_MODEL = "gpt-5.2";
const OPENCODE_MODEL = "mock/mock-model";

/** Whatever ignores the base URL goes to the mock as well, which serves no tunnel. */
const proxiedTo = (url: string) => ({ HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: "127.0.0.1" });

/** The whole environment for the real Codex, with nothing of this machine's but PATH. */
export async function codexEnv(
  model: Pick<MockModel, "url">,
  homeDir: string,
  { isLoggedIn = true } = {},
): Promise<Record<string, string>> {
  const program = `vendor/${CODEX_TARGET}/bin/codex`;
  const [node, adapterDir, codexDir] = await Promise.all([
    cachedNode(),
    cachedPackage(CODEX_ACP_PACKAGE, "dist/index.js"),
    cachedPackage(CODEX_PACKAGE, program),
  ]);
  const [binDir, configDir] = [join(homeDir, "bin"), join(homeDir, ".codex")];
  for (const dir of [binDir, configDir]) await Deno.mkdir(dir, { recursive: true });
  await Deno.writeTextFile(
    join(binDir, "codex-acp"),
    `#!/bin/sh\nexec "${node}" "${adapterDir}/dist/index.js" "$@"\n`,
    { mode: 0o700 },
  );
  await Deno.writeTextFile(
    join(configDir, "config.toml"),
    `model = "${CODEX_MODEL}"
model_provider = "mock"
analytics.enabled = false
features = { plugins = false, apps = false, shell_snapshot = false }

[model_providers.mock]
name = "Mock"
base_url = "${model.url}/v1"
wire_api = "responses"
requires_openai_auth = ${!isLoggedIn}
request_max_retries = 0
stream_max_retries = 0
`,
  );
  return {
    PATH: `${binDir}:${Deno.env.get("PATH")}`,
    HOME: homeDir,
    CODEX_PATH: join(codexDir, program),
    NO_BROWSER: "1",
    ...proxiedTo(model.url),
  };
}

/** The whole environment for the real OpenCode, with nothing of this machine's but PATH. */
export async function opencodeEnv(
  model: Pick<MockModel, "url">,
  homeDir: string,
): Promise<Record<string, string>> {
  const packageDir = await cachedPackage(OPENCODE_PACKAGE, "bin/opencode");
  const configDir = join(homeDir, ".config", "opencode");
  await Deno.mkdir(configDir, { recursive: true });
  // It is priced so that a request costs the usual.
  const priced = { cost: { input: 2, output: 10 }, limit: { context: 200_000, output: 8000 } };
  const variants = { low: { effort: "low" }, high: { effort: "high" } };
  const config = {
    model: OPENCODE_MODEL,
    enabled_providers: ["mock"],
    provider: {
      mock: {
        npm: "@ai-sdk/anthropic",
        options: { baseURL: `${model.url}/v1`, apiKey: "dummy" },
        models: { "mock-model": priced, "second-model": { ...priced, variants } },
      },
    },
    snapshot: false,
  };
  await Deno.writeTextFile(join(configDir, "opencode.json"), JSON.stringify(config));
  // Its first run makes this, which it cannot do in the sandbox.
  await Deno.writeTextFile(join(configDir, ".gitignore"), "");
  // Half of each start would go to reading its own list of every provider's models.
  const modelsFile = join(configDir, "no-models.json");
  await Deno.writeTextFile(modelsFile, "{}");
  return {
    PATH: `${packageDir}/bin:${Deno.env.get("PATH")}`,
    HOME: homeDir,
    OPENCODE_MODELS_PATH: modelsFile,
    // It ends before Bun's optimizing compiler has paid for itself.
    BUN_JSC_useDFGJIT: "0",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    ...proxiedTo(model.url),
  };
}
