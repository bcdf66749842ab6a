// A state run names its folders by absolute path, so a store that moves must be told of the move.

import type { ChildPins } from "../../engine/form.ts";
import { loadAgents, type Place, type PutAsk, saveAgent } from "../../states/agent.ts";
import { pinnedScopes, pinScope } from "../../states/pins.ts";
import { loadSettings, saveSettings } from "../../states/settings.ts";
import type { Store } from "../../store/store.ts";
import { stateRunPages } from "./contents.ts";

export interface Move {
  ofProject(path: string): string;
  /** Task folders may have been outside the project. */
  ofTasks(path: string, pattern: string): string;
}

/** Ended runs move too: retrying or deleting one must not reach into the old project. */
export async function relocate(store: Store, move: Move): Promise<void> {
  // Their steps may be alive still, under the daemon that was backed up.
  await store.transact(() => store.upkeep.relocation.disownProcesses.run());
  await store.transact(() => relocateUploads(store, move));
  for (const page of stateRunPages(store)) {
    await store.transact(() => page.forEach(({ id }) => relocateRun(store, id, move)));
  }
  await store.transact(() => {
    for (const { runId } of store.pins.stepRuns.all()) {
      relocateChildPins(store, runId, move.ofProject);
    }
  });
}

/** Start-up deletes what these name. */
function relocateUploads(store: Store, { ofTasks }: Move): void {
  for (const upload of store.uploads.all.all()) {
    store.uploads.delete.run(upload);
    if (!store.runs.byId.get({ id: upload.runId })) continue;
    const pattern = loadSettings(store, upload.runId).taskFolderPattern;
    store.uploads.save.run({ ...upload, stagingDir: ofTasks(upload.stagingDir, pattern) });
  }
}

function relocateRun(store: Store, runId: string, { ofProject, ofTasks }: Move): void {
  const settings = loadSettings(store, runId);
  const { taskFolderPattern: pattern, sandbox } = settings;
  saveSettings(store, runId, {
    ...settings,
    origin: ofProject(settings.origin),
    launchDir: ofProject(settings.launchDir),
    debugDir: settings.debugDir && ofProject(settings.debugDir),
    taskFolderPattern: ofTasks(pattern, pattern),
    sandbox: sandbox &&
      { ...sandbox, read: sandbox.read.map(ofProject), write: sandbox.write.map(ofProject) },
  });

  const movePlace = (place: Place): Place => ({
    ...place,
    scope: ofProject(place.scope),
    cwd: ofProject(place.cwd),
    taskFolder: ofTasks(place.taskFolder, pattern),
  });
  const moveAsk = (ask: PutAsk): PutAsk => ({ ...ask, folder: ofTasks(ask.folder, pattern) });
  for (const agent of loadAgents(store, runId)) {
    const ask = agent.ask && moveAsk(agent.ask);
    saveAgent(store, runId, { ...agent, place: movePlace(agent.place), ask });
  }
  const { framesOfRun, setFrame, setWaitDetail, setAttemptInput } = store.upkeep.relocation;
  for (const { id, key, detail } of store.waits.ofRun.all({ runId })) {
    if (key === undefined) setWaitDetail.run({ id, detail: moveAsk(detail as PutAsk) });
  }
  for (const { id, input } of store.attempts.settledAsks.all({ runId })) {
    setAttemptInput.run({ id, input: moveAsk(input as PutAsk) });
  }
  for (const { id, body } of framesOfRun.all({ runId })) {
    setFrame.run({ id, body: movePlace(body as Place) });
  }
  relocatePins(store, runId, ofProject);
}

/** A step run holds the state workflows that it may yet start. */
function relocateChildPins(store: Store, runId: string, ofProject: Move["ofProject"]): void {
  const key = { runId, name: "versions" } as const;
  const pins = Object.entries(store.runValues.byName.one(key).value as ChildPins)
    .map(([id, pin]) => [id, typeof pin === "string" ? ofProject(pin) : pin]);
  store.runValues.set.run({ ...key, value: Object.fromEntries(pins) });
  relocatePins(store, runId, ofProject);
}

function relocatePins(store: Store, runId: string, ofProject: Move["ofProject"]): void {
  const scopes = pinnedScopes(store, runId);
  for (const { location } of scopes) store.pins.delete.run({ runId, location });
  for (const scope of scopes) {
    const states = Object.entries(scope.states).map(([name, state]) => [
      name,
      state.type === "script" && state.path ? { ...state, path: ofProject(state.path) } : state,
    ]);
    const location = ofProject(scope.location);
    pinScope(store, runId, { ...scope, location, states: Object.fromEntries(states) });
  }
}
