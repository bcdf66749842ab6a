import { join } from "node:path";
import type { MockModel } from "./mock_model.ts";
import { cachedPackage, PLATFORM } from "./npm_cache.ts";

const VERSION = "2.1.358";
const PACKAGE = `@anthropic-ai/claude-code-${PLATFORM}@${VERSION}`;

/** Claude Code refuses to skip permissions as root, so a test of it gives ray this flag. */
export const KEEP_PERMISSIONS = "--dangerously-skip-permissions=false";

interface ClaudeSetup {
  /** Only a `subscription` meets usage limits. */
  login?: "key" | "subscription" | "none";
  /** Permission rules, such as `Bash(touch:*)`, for tools that would need approval. */
  allow?: string[];
}

/** The whole environment for the real Claude Code, with nothing of this machine's but PATH. */
export async function claudeEnv(
  model: Pick<MockModel, "url">,
  homeDir: string,
  { login = "key", allow = [] }: ClaudeSetup = {},
): Promise<Record<string, string>> {
  const configDir = join(homeDir, ".claude");
  await Deno.mkdir(configDir, { recursive: true });
  await Deno.writeTextFile(
    join(configDir, "settings.json"),
    JSON.stringify({ permissions: { allow } }),
  );
  return {
    PATH: `${await cachedPackage(PACKAGE, "claude")}:${Deno.env.get("PATH")}`,
    HOME: homeDir,
    // On macOS, this also keeps the CLI away from the user's entry in the keychain.
    CLAUDE_CONFIG_DIR: configDir,
    CLAUDE_CODE_TMPDIR: homeDir,
    ANTHROPIC_BASE_URL: model.url,
    ...(login === "key" && { ANTHROPIC_API_KEY: "dummy" }),
    ...(login === "subscription" && { CLAUDE_CODE_OAUTH_TOKEN: "dummy" }),
    // Whatever ignores the base URL goes to the mock as well, which serves no tunnel.
    HTTPS_PROXY: model.url,
    NO_PROXY: "127.0.0.1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_TELEMETRY: "1",
  };
}
