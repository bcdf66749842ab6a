// `ray keys`: the keys in keys.toml. A running daemon follows that file.

import { statIfThere } from "../../core/base/files.ts";
import { addressFileOf, postgresMarkOf } from "../../core/base/pool.ts";
import { didYouMean } from "../../core/base/text.ts";
import { KEY_SCOPES, type KeyScope } from "../../protocol/key_scopes.ts";
import { QUEUE_NAME_RULE, QueueName } from "../../protocol/requests/workers.ts";
import { isPersonsKey, keyIdOf, nameOfKey } from "../../server/http/access/scopes.ts";
import { defineCommand } from "../command.ts";
import { listFlag, switchFlag, usageError } from "../flags.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import { addKey, KeyName, keysFileOf, loadSecrets, revokeKey } from "../project/keys_file.ts";
import { findProject, type Project } from "../project/project.ts";
import { stderr, table, warn } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";

const addCommand = defineCommand({
  usage: "add <name>",
  summary: "make a key for a person or a program, and print it",
  flags: {
    "scopes": listFlag("LIST", `what it may do, from ${KEY_SCOPES.join(", ")}`),
    "projects": listFlag("LIST", "the projects that it reaches (default: all)"),
    "queues": listFlag("LIST", "the queues that ray worker may serve with it (default: all)"),
    "act-as": switchFlag("let it name the person in X-Forwarded-User"),
  },
  invoke: ([given], flags) => ({
    run() {
      const { data: name, error } = KeyName.safeParse(given);
      if (error) throw usageError(`A key's name ${error.issues[0]?.message}`);
      const scopes = scopesOf(itemsOf("scopes", flags.scopes));
      const projects = itemsOf("projects", flags.projects);
      const queues = itemsOf("queues", flags.queues);
      if (queues?.some((queue) => !QueueName.safeParse(queue).success)) {
        throw usageError(`Each of --queues must be ${QUEUE_NAME_RULE}`);
      }
      const project = findProject(Deno.cwd());
      const isFirst = !loadSecrets(project).key?.some(isPersonsKey);
      const { key } = addKey(project, { name, scopes, projects, queues, act_as: flags["act-as"] });
      report({ name, key }, () => key);
      remindOfStandbys(project);
      if (!isFirst) return 0;
      const isRunning = statIfThere(addressFileOf(daemonPool(project)));
      stderr.line(
        "With a named key, ray serve is a shared daemon: it lets in only keys, and confines its steps." +
          (isRunning
            ? " If the running one started as a personal one, only you can use this key until you restart it."
            : ""),
      );
      return 0;
    },
  }),
});

const listCommand = defineCommand({
  usage: "list",
  summary: "list the keys, without their secrets",
  flags: {},
  invoke: () => ({
    run() {
      const keys = (loadSecrets(findProject(Deno.cwd())).key ?? []).map((key) => ({
        name: nameOfKey(key),
        id: keyIdOf(key),
        scopes: key.scopes,
        projects: key.projects,
        queues: key.queues,
        act_as: key.act_as ?? false,
      }));
      const rows = keys.map(({ name, id, scopes, projects, queues, act_as: actsAs }) => [
        name,
        id,
        scopes.join() + (queues ? ` (queues: ${queues.join()})` : ""),
        projects?.join() ?? "all",
        actsAs ? "yes" : "no",
      ]);
      report(
        keys,
        () =>
          keys.length === 0
            ? "No keys. Make one with ray keys add NAME --scopes read,execute"
            : table([["NAME", "ID", "SCOPES", "PROJECTS", "ACT AS"], ...rows]),
      );
      return 0;
    },
  }),
});

const revokeCommand = defineCommand({
  usage: "revoke <name>",
  summary: "remove a key, and end its open streams",
  flags: {},
  invoke: ([name = ""]) => ({
    run() {
      const project = findProject(Deno.cwd());
      revokeKey(project, name);
      report({ name }, () => `Revoked ${name}`);
      remindOfStandbys(project);
      return 0;
    },
  }),
});

export const keysCommand = defineCommand({
  usage: "keys",
  summary: "add, list and revoke the daemon's keys; it need not be restarted",
  flags: {},
  subcommands: [addCommand, listCommand, revokeCommand],
  invoke: () => listCommand.invoke([], {}),
});

function remindOfStandbys(project: Project): void {
  if (!statIfThere(postgresMarkOf(daemonPool(project)))) return;
  warn(`Each daemon has its own keys. Copy ${keysFileOf(project)} to the others of this database`);
}

function itemsOf(flag: string, lists: string[] | undefined): string[] | undefined {
  const items = lists?.flatMap((list) => list.split(",")).map((item) => item.trim());
  if (items?.includes("")) throw usageError(`--${flag} has an empty item`);
  return items && [...new Set(items)];
}

function scopesOf(names: string[] | undefined): KeyScope[] {
  if (!names) {
    throw usageError("A key needs --scopes", "For a person, that is usually --scopes read,execute");
  }
  return names.map((name) => {
    const scope = KEY_SCOPES.find((known) => known === name);
    if (scope) return scope;
    const hint = didYouMean(name, KEY_SCOPES) ?? `Use ${KEY_SCOPES.join(", ")}`;
    throw usageError(`There is no scope ${JSON.stringify(name)}`, hint);
  });
}
