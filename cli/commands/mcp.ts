import { defineCommand, GRANT_FLAGS } from "../command.ts";
import { switchFlag } from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { commandLinePool, findProject } from "../project/project.ts";
import { DAEMON_FLAGS } from "./runs/connect.ts";

export const mcpCommand = defineCommand({
  usage: "mcp",
  summary: "serve a coding assistant over MCP, on stdin and stdout",
  flags: {
    "allow-answer": switchFlag("let the assistant answer asks, and decide in a person's place"),
    ...DAEMON_FLAGS,
    ...GRANT_FLAGS,
  },
  invoke(_, flags) {
    const project = findProject(Deno.cwd());
    return {
      async run() {
        const { serveMcp } = await import("../mcp/server.ts");
        await serveMcp(flags, flags["allow-answer"] ?? false);
        return 0;
      },
      needs: () => projectNeeds(project, commandLinePool(project, undefined), flags),
    };
  },
});
