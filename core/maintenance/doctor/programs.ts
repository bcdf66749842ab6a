// The programs that steps need. ray may not read PATH's folders or its user id, so it asks bash.

import { backendNamed } from "../../worker/agents/registry.ts";
import { spawnBash } from "../../worker/processes/bash.ts";
import { listOf } from "../removal.ts";
import type { Finding } from "./finding.ts";
import type { AgentNeeds } from "./workflows.ts";

async function askBash(script: string, ...args: string[]): Promise<string> {
  const env = { PATH: Deno.env.get("PATH") ?? "" };
  const child = spawnBash(script, { args, env, stdin: "null", stdout: "piped", stderr: "null" });
  return new TextDecoder().decode((await child.output()).stdout).trim();
}

export async function* checkBash(): AsyncGenerator<Finding> {
  yield { status: "ok", message: await askBash('echo "$BASH, version $BASH_VERSION"') };
}

export async function* checkAgents(
  needs: AgentNeeds,
  skipsPermissions: boolean,
): AsyncGenerator<Finding> {
  if (needs.size === 0) {
    yield { status: "skipped", message: "No workflow that was found has a prompt" };
  }
  for (const [program, { backend, ids }] of needs) {
    const { npmPackage } = backendNamed(backend);
    const path = await askBash('type -P -- "$1"', program);
    yield path ? { status: "ok", message: `${program} is ${path}` } : {
      status: "warn",
      message: `${program} is not on PATH, and the prompts of ${listOf([...ids])} need it`,
      fix: npmPackage
        ? `Install it with npm install -g ${npmPackage}, and log in`
        : "Install it, or correct the backend's command",
    };
  }
  const strict = [...needs.values()].map(({ backend }) => backendNamed(backend)).find((
    { refusesRoot },
  ) => refusesRoot);
  if (strict && skipsPermissions && await askBash('echo "$EUID"') === "0") {
    yield {
      status: "warn",
      message: `This user is root, for whom ${strict.title} refuses to skip its permission prompts`,
      fix: "Run ray as another user, or with --dangerously-skip-permissions=false",
    };
  }
}
