import { basename, join } from "node:path";
import { explain, RaylineError } from "../../base/errors.ts";
import { isWorkflow, whySkipped } from "./scopes/discovery.ts";
import { loadScope, type ScopeSource } from "./scopes/load.ts";
import { badWorkflow, noteAt, problemAt, readNote } from "./scopes/problems.ts";
import { entryState, type Manifest, README_FILE } from "./scopes/scope.ts";

export interface Workflow {
  /** Its file or folder name. */
  id: string;
  location: string;
  manifest: Manifest;
}

export interface WorkflowProblem {
  id: string;
  location: string;
  /** The whole sentence, which names the file and the line. */
  message: string;
  file: string;
  line?: number;
  cause: string;
}

const ID = /^\w[\w.-]*$/;

/** The state workflows that were found directly inside the daemon's roots. */
export class Registry {
  readonly roots: string[];
  readonly #source: ScopeSource;
  #workflows = new Map<string, Workflow>();
  #problems: WorkflowProblem[] = [];
  #skipped: WorkflowProblem[] = [];
  #scanning: Promise<unknown> = Promise.resolve();
  /** Reads the changes that have not been read yet. Whoever lists the workflows awaits it first. */
  refresh?: () => Promise<void>;

  constructor(roots: string[], source: ScopeSource) {
    this.roots = roots;
    this.#source = source;
  }

  /** By id. */
  get workflows(): Workflow[] {
    return [...this.#workflows.values()].sort((a, b) => a.id < b.id ? -1 : 1);
  }

  get problems(): WorkflowProblem[] {
    return this.#problems;
  }

  /** The folders and zips that were not taken for workflows. */
  get skipped(): WorkflowProblem[] {
    return this.#skipped;
  }

  has(id: string): boolean {
    return this.#workflows.has(id);
  }

  get(id: string): Workflow {
    const workflow = this.#workflows.get(id);
    if (workflow) return workflow;
    const problem = this.#problems.find((problem) => problem.id === id);
    throw new RaylineError({
      code: "not_found",
      message: `workflow "${id}" ${problem ? `is broken: ${problem.message}` : "not found"}`,
      hint: problem ? undefined : "GET /workflows lists those there are",
    });
  }

  /**
   * With `ids`, reads only those workflows. Resolves with the problems that are new. If a root
   * cannot be read this throws, and the old list stays.
   */
  scan(ids?: Set<string>): Promise<WorkflowProblem[]> {
    // One at a time, so that a slow scan never overwrites a later one.
    const scan = this.#scanning.then(() => this.#scan(ids));
    this.#scanning = scan.catch(() => {});
    return scan;
  }

  async #scan(ids: Set<string> | undefined): Promise<WorkflowProblem[]> {
    const isKept = ({ id }: { id: string }) => ids !== undefined && !ids.has(id);
    const workflows = new Map([...this.#workflows].filter(([, workflow]) => isKept(workflow)));
    let problems = this.#problems.filter(isKept);
    const skipped = this.#skipped.filter(isKept);
    for (const location of this.roots.flatMap(entriesOf)) {
      const id = basename(location);
      try {
        // Hidden folders such as .git are not even listed as skipped.
        if (id.startsWith(".") || isKept({ id })) continue;
        if (!await isWorkflow(location)) {
          const cause = whySkipped(location);
          if (cause) skipped.push(problemOf(location, noteAt({ file: location }, cause)));
          continue;
        }
        if (!ID.test(id)) throw badName(location);
        // A later root wins even when broken, so that the wrong workflow never runs in its place.
        workflows.delete(id);
        problems = problems.filter((problem) => problem.id !== id);
        const scope = await loadScope(location, this.#source);
        workflows.set(id, { id, location, manifest: scope.manifest });
        for (const state of Object.values(scope.states)) {
          if (state.type === "broken" && state.name !== README_FILE) {
            problems.push(problemOf(location, state.problem));
          }
        }
        entryState(scope);
      } catch (error) {
        problems.push(problemOf(location, explain(error)));
      }
    }
    const known = new Set(this.#problems.map(({ message }) => message));
    this.#workflows = workflows;
    this.#problems = problems;
    this.#skipped = skipped;
    return problems.filter(({ message }) => !known.has(message));
  }
}

function problemOf(location: string, message: string): WorkflowProblem {
  const within = message.startsWith(location) &&
    /^\/[^:]+(?=:)/.exec(message.slice(location.length));
  const file = within ? location + within[0] : location;
  const { line, text: cause } = readNote(message, file);
  return { id: basename(location), location, message, file, line, cause };
}

function entriesOf(root: string): string[] {
  try {
    return [...Deno.readDirSync(root)].map(({ name }) => join(root, name)).sort();
  } catch (error) {
    throw badWorkflow(
      `Cannot read the root ${root}: ${explain(error)}`,
      "A root is a folder that holds workflows",
    );
  }
}

function badName(file: string): RaylineError {
  return problemAt(
    { file },
    "its name cannot be a workflow's id",
    "Rename it with only A-Z, a-z, 0-9, _, . and -",
  );
}
