// The workflow that an authoring command is pointed at.

import { resolve } from "node:path";
import type { ScopeSource } from "../../core/forms/state/scopes/load.ts";
import { hasScheme } from "../../core/forms/state/scopes/location.ts";
import type { Scope } from "../../core/forms/state/scopes/scope.ts";
import type { Needs } from "../command.ts";
import { switchFlag, usageError } from "../flags.ts";
import { commandLinePool, findProject } from "../project/project.ts";

export const WIN_FLAG = switchFlag("read the .ps1 and .bat scripts instead of the .sh ones");

export interface ScopeArgument {
  location: string;
  source: ScopeSource;
  load(): Promise<Scope>;
  needs(outputFile?: string): Needs;
}

export function scopeArgument(argument: string): ScopeArgument {
  if (argument === "") {
    const hint = "Give the path of a folder, a .zip or a .yaml file";
    throw usageError("No workflow was named", hint);
  }
  const isUrl = hasScheme(argument);
  const location = isUrl ? argument : resolve(argument);
  const source = commandLinePool(findProject(Deno.cwd()), undefined);
  return {
    location,
    source,
    async load() {
      const { loadWholeScope } = await import("../../core/authoring/analysis/whole_scope.ts");
      return await loadWholeScope(location, source);
    },
    needs: (outputFile) => ({
      read: isUrl ? [] : [location],
      write: outputFile === undefined ? [] : [resolve(outputFile)],
    }),
  };
}
