import { RaylineError } from "../../core/base/errors.ts";
import type { NotifyOptions } from "../../core/services/notifications.ts";
import type { Config } from "../project/config.ts";
import { keysFileOf, loadSecrets } from "../project/keys_file.ts";
import type { Project } from "../project/project.ts";
import { WebAddress } from "../values.ts";

/** No message here quotes a value, since both are secrets. */
export function notifyOptions(project: Project, { serve }: Config): NotifyOptions | undefined {
  const secrets = loadSecrets(project);
  const url = Deno.env.get("RAY_NOTIFY_URL") || secrets.notify_url;
  const secret = Deno.env.get("RAY_NOTIFY_SECRET") || secrets.notify_secret;
  if (!url) return undefined;
  const refusal = (key: string, wanted: string) =>
    new RaylineError({
      code: "bad_config",
      message: `RAY_${key.toUpperCase()}, or ${key} in ${keysFileOf(project)}, must be ${wanted}`,
    });
  if (!WebAddress.safeParse(url).success) {
    throw refusal("notify_url", "an http or https URL");
  }
  if (secret && !/^(whsec_)?[A-Za-z0-9+/]{4,}={0,2}$/.test(secret)) {
    throw refusal(
      "notify_secret",
      "whsec_ and then base64, as from: echo whsec_$(openssl rand -base64 32)",
    );
  }
  return { url, secret, publicUrl: serve?.public_url };
}
