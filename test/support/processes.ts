import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { flows } from '../fixtures/flows.mjs';
import { operations } from '../fixtures/operations.mjs';
import { appOn } from './apps.ts';
import { folder } from './backends.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/cli.js');
/** What a new project installs. The tests of the declarations and of Nest compile with TypeScript 6. */
export const TSC_7 = join(ROOT, 'node_modules/@typescript/native/bin/tsc');
const CONFIG = join(ROOT, 'test/fixtures/operant.config.mjs');

/** A process that is killed after the test. `output()` is all that it has printed so far. */
export function spawnNode(args, options = {}) {
  const child = execa(process.execPath, args, { reject: false, ...options });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
    });
  }
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await child;
  });
  const handle = {
    pid: child.pid,
    exit: child.then((result) => result),
    signal: (signal) => child.kill(signal),
    output: () => output,
    prints: (pattern) => expect.poll(() => output).toMatch(pattern),
  };
  return handle;
}

/** The fixture app, as real processes and as an app in the test, with a log of hooks and runs that they share. `withFlows` picks the other fixture. */
export function deployment(place, { withFlows = false, ...options } = {}) {
  const settings = { ...place, lease: 1000, ...options };
  const log = join(folder(), 'events.log');
  const spawn = (args, env = {}, execaOptions = {}) =>
    spawnNode([CLI, ...args, '--config', CONFIG], {
      env: { SETTINGS: JSON.stringify({ ...settings, withFlows }), EVENT_LOG: log, ...env },
      ...execaOptions,
    });
  const events = (kind, id = undefined) =>
    (existsSync(log)
      ? readFileSync(log, 'utf8')
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line))
      : []
    ).filter((event) => event.kind === kind && event.id === (id ?? event.id));
  return {
    app: appOn(settings, withFlows ? flows : operations),
    log,
    spawn,
    /** For a shell. */
    command: (args) => ({
      line: `'${process.execPath}' '${CLI}' ${args} --config '${CONFIG}'`,
      env: { SETTINGS: JSON.stringify(settings) },
    }),
    cli: (...args) => spawn(args).exit,
    async start(args, env = {}) {
      const started = spawn([args].flat(), env);
      await started.prints(/started on/);
      return started;
    },
    events,
    sees: (kind, count = 1) => expect.poll(() => events(kind).length).toBeGreaterThanOrEqual(count),
  };
}

/** Runs one of this repository's apps to its end. */
export const runApp = (app, args, env = {}) =>
  spawnNode(['--import', '@oxc-node/core/register', 'src/main.ts', ...args], { cwd: join(ROOT, 'apps', app), env })
    .exit;
