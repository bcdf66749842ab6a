import { isTask, type Node, type Task } from "./language/body.ts";

/** One piece of work for a worker: a task, a branch, an item or an iteration. */
export interface Member {
  task: Task;
  stepKey: string;
  /** Its place among its node's members. */
  index: number;
}

export function memberAt(node: Node, index: number): Member {
  if (isTask(node)) return { task: node, stepKey: node.id, index };
  if (node.kind === "foreach") return { task: node.body, stepKey: `${node.id}[${index}]`, index };
  if (node.kind === "loop") {
    return { task: node.body, stepKey: `${node.id}[${index}]/${node.body.id}`, index };
  }
  const task = node.kind === "parallel" ? node.branches[index] : undefined;
  if (!task) throw new Error(`"${node.id}" has no member ${index}`);
  return { task, stepKey: `${node.id}/${task.id}`, index };
}

export function nodeIdOf(stepKey: string): string {
  return stepKey.split(/[[/]/, 1)[0] ?? stepKey;
}

/** A branch goes by its own id, and any other step by its key. */
export function stepAtKey(stepKey: string): { name: string; nodeId: string } {
  return { name: stepKey.replace(/^\w+\//, ""), nodeId: nodeIdOf(stepKey) };
}
