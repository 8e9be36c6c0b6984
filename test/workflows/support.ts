import { createTestApp } from 'operant/testing';
import { define } from '../support/apps.ts';

/** Dispatches one operation with this `run` in the test kit, and drains. `others` are further classes. */
export async function tried(run, options = {}, { others = [], ...appOptions } = {}) {
  const Flow = define('flow', { run, ...options });
  const app = createTestApp({ operations: [Flow, ...others], ...appOptions });
  const { id } = await app.dispatch(Flow);
  await app.drain();
  return { app, id, record: () => app.get(id) };
}

export async function timelineOf(app, id) {
  const lines = [];
  for await (const { kind, name, status } of app.timeline(id)) lines.push(`${kind} ${name} ${status}`);
  return lines;
}
