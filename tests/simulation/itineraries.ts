// A model of the state language: given the moves that were acknowledged, where may an agent be?

import { demand, FORK_HAS_PAST } from "./ledger.ts";

export function createItineraries(ledger) {
  const agents = new Map();
  const takenEvents = new Set();
  /** By run and step, how its agent came to it. */
  const arrivals = new Map();

  function modelOf({ attempt, agent }) {
    // Each of a run's clean-ups begins afresh, with the status as its input.
    const cleanups = agent.id.startsWith("finally")
      ? ledger.journal.filter(({ runId, kind }) =>
        runId === attempt.runId && kind === "run_stopping"
      )
      : [];
    const key = `${attempt.runId}#${cleanups.length} ${agent.id}`;
    const allows = (_state, { input }) =>
      agent.id !== "finally" || input === cleanups.at(-1).payload.status;
    const { runId } = attempt;
    if (!agents.has(key)) agents.set(key, { key, runId, stack: [], forks: 0, allows });
    return agents.get(key);
  }

  const exactly = (to) => (state, { input }) => state === to.state && input === to.input;
  const timedOut = ({ timeoutNext }) => exactly({ state: timeoutNext, input: "" });

  const afterAsk = ({ runId }, ask) => (state, inputs) =>
    inputs.askId === undefined
      ? timedOut(ask)(state, inputs)
      : state === ask.next && inputs.input === ledger.answers.get(`${runId} ${inputs.askId}`);

  const afterWait = (wait) => (state, inputs) => {
    const sent = ledger.events.get(inputs.input);
    if (!sent) return timedOut(wait)(state, inputs);
    return state === wait.state && !takenEvents.has(sent) && takenEvents.add(sent);
  };

  function afterJoin(model, next) {
    const { forks } = model;
    model.forks = 0;
    return (state, { input }) => {
      if (ledger.forks.has(model.runId)) return state === next;
      const workers = JSON.parse(input);
      const [runId] = model.key.split(" ");
      return state === next && workers.length === forks &&
        workers.every(({ agent_id, result }) =>
          result !== undefined && agents.get(`${runId} ${agent_id}`)?.result === result
        );
    };
  }

  function after(model, move) {
    if (move.returnState) model.stack.push(move.returnState);
    switch (move.tag) {
      case "fork":
        model.forks += move.workers.length;
        return after(model, move.then);
      case "result":
        if (model.stack.length === 0) model.result = move.text;
        return exactly({ state: model.stack.pop(), input: move.text });
      case "ask":
        return afterAsk(model, move);
      case "wait":
        return afterWait(move);
      case "join":
        return afterJoin(model, move.state);
      default:
        return exactly(move);
    }
  }

  return {
    arrived(step) {
      const model = modelOf(step);
      const { location: { state }, inputs } = step.agent;
      const evidence = [model.key, state, inputs];
      const { runId, stepKey } = step.attempt;
      const fork = ledger.forks.get(runId);
      const past = fork?.at === stepKey && arrivals.get(`${fork.originalId} ${stepKey}`);
      if (past) {
        demand(exactly(past)(state, inputs), FORK_HAS_PAST, [...evidence, past]);
        Object.assign(model, { stack: [...past.stack], isKnown: true });
      }
      // Of a fork's agents, only the one that it began at has a past that the model knows.
      if (fork && !model.isKnown) return;
      demand(model.allows(state, inputs), "an agent goes where its move said", evidence);
      arrivals.set(`${runId} ${stepKey}`, { state, input: inputs.input, stack: [...model.stack] });
      // Until it moves, every attempt is of this state, with this input.
      model.allows = exactly({ state, input: inputs.input });
    },
    left(step, move) {
      const model = modelOf(step);
      model.allows = after(model, move);
    },
  };
}
