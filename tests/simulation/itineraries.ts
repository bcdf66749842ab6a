// A model of the state language: given the moves that were acknowledged, where may an agent be?

import { demand } from "./ledger.ts";

export function createItineraries(ledger) {
  const agents = new Map();
  const takenEvents = new Set();

  function modelOf({ attempt, agent }) {
    const key = `${attempt.runId} ${agent.id}`;
    if (!agents.has(key)) agents.set(key, { key, stack: [], forks: 0, allows: () => true });
    return agents.get(key);
  }

  const exactly = (to) => (state, { input }) => state === to.state && input === to.input;
  const timedOut = ({ timeoutNext }) => exactly({ state: timeoutNext, input: "" });

  const afterAsk = (ask) => (state, given) =>
    given.askId === undefined
      ? timedOut(ask)(state, given)
      : state === ask.next && given.input === ledger.answers.get(given.askId);

  const afterWait = (wait) => (state, given) => {
    const sent = ledger.events.get(given.input);
    if (!sent) return timedOut(wait)(state, given);
    return state === wait.state && !takenEvents.has(sent) && takenEvents.add(sent);
  };

  function afterJoin(model, next) {
    const { forks } = model;
    model.forks = 0;
    return (state, { input }) => {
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
        return afterAsk(move);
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
      const { place: { state }, given } = step.agent;
      const evidence = [model.key, state, given];
      demand(model.allows(state, given), "an agent goes where its move said", evidence);
      // Until it moves, every attempt is of this state, with this input.
      model.allows = exactly({ state, input: given.input });
    },
    left(step, move) {
      const model = modelOf(step);
      model.allows = after(model, move);
    },
  };
}
