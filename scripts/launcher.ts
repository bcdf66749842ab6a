import { GRANTS_QUESTION } from "../cli/launcher/grants.ts";
import template from "../cli/launcher/launcher.sh" with { type: "text" };
import { permissionFlags, RUN_FLAGS } from "../cli/launcher/permissions.ts";

/** The launcher's shell text. What comes before it sets `$deno` and `$bundle`. */
export const LAUNCHER: string = template
  .replaceAll("@RUN_FLAGS@", RUN_FLAGS.join(" "))
  .replaceAll("@DEFAULT_GRANTS@", permissionFlags().join(" "))
  .replaceAll("@GRANTS_QUESTION@", GRANTS_QUESTION);
