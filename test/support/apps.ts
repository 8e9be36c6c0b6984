import { BatchOperation, createOperant, Operation, operation } from 'operant';
import { expect, onTestFinished } from 'vitest';

export function recordingLogger() {
  const lines = [];
  const at = (level) => (fields, message) => lines.push({ level, ...fields, message });
  const text = () => lines.map((line) => line.message).join('\n');
  return { lines, text, debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** An app that is closed after the test. */
export function appOn(place, operations, options = {}) {
  const app = createOperant({ ...place, operations, logger: recordingLogger(), ...options });
  const worker = app.worker.bind(app);
  const workers = [];
  app.worker = (workerOptions) => workers[workers.push(worker(workerOptions)) - 1];
  onTestFinished(async () => {
    await Promise.all(workers.map((started) => started.stop({ grace: 0 })));
    await app.close();
  });
  return app;
}

/** The same, with an Operator and a worker running. */
export async function runningApp(place, operations, options = {}, workerOptions = {}) {
  const app = appOn(place, operations, options);
  await Promise.all([app.operator().start(), app.worker(workerOptions).start()]);
  return app;
}

/** A class whose methods are given as functions of the instance. `queue` can be the hook, or the name of a queue. */
export function define(name, { run = () => {}, queue = undefined, onFailure = undefined, ...options } = {}) {
  const Class = class extends Operation {
    run() {
      return run(this);
    }
  };
  if (typeof queue === 'string') options.queue = queue;
  else if (queue) {
    Class.prototype.queue = function () {
      return queue(this);
    };
  }
  if (onFailure) {
    Class.prototype.onFailure = function (error) {
      return onFailure(this, error);
    };
  }
  return operation({ name, ...options })(Object.defineProperty(Class, 'name', { value: name }));
}

/** The same for a batch. `run` gets the items and the instance. */
export function defineBatch(name, { run, onFailure = undefined, ...options }) {
  const Class = class extends BatchOperation {
    run(items) {
      return run(items, this);
    }
  };
  if (onFailure) Class.prototype.onFailure = onFailure;
  return operation({ name, ...options })(Object.defineProperty(Class, 'name', { value: name }));
}

/** A promise that the test opens. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const aborted = (signal) =>
  new Promise((resolve) => signal.addEventListener('abort', () => resolve(signal.reason)));

export const payloads = (count) => Array.from({ length: count }, (_, n) => ({ payload: n }));

/** Waits until the record matches, and gives it. */
export async function reaches(app, id, expected) {
  let record;
  const read = async () => {
    record = await app.get(id);
    return record;
  };
  await expect.poll(read).toMatchObject(typeof expected === 'string' ? { state: expected } : expected);
  return record;
}

export const countsReach = (app, expected) => expect.poll(() => app.counts()).toMatchObject(expected);
