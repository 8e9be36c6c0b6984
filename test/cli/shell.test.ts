import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { ShellCommand } from 'operant';
import { describe, expect, it } from 'vitest';
import { appOn, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, folder, REDIS } from '../support/backends.ts';
import { CLI, deployment, spawnNode } from '../support/processes.ts';

/** A user with a home folder of their own, and no config file. */
function user(env = {}) {
  const home = realpathSync(folder());
  const spawn = (args, cwd = home) => spawnNode([CLI, ...args], { cwd, env: { HOME: home, ...env } });
  const cli = (...args) => spawn(args).exit;
  const state = join(home, '.local/state/operant');
  const put = async (...args) => (await cli('put', ...args)).stdout;
  return { home, state, spawn, cli, put, app: () => appOn({ store: `sqlite:${state}/commands.db` }, []) };
}

/** Starts children that stay in its group, and where the system allows one that leaves it and is orphaned. Notes their ids. */
const FAMILY = `sleep 300 & echo $! >> pids; (trap '' TERM; exec sleep 300) & echo $! >> pids;
  ($(command -v setsid) sleep 300 & echo $! >> pids); echo $$ >> pids; sleep 300`;

async function family(home) {
  const read = () =>
    existsSync(join(home, 'pids')) ? readFileSync(join(home, 'pids'), 'utf8').trim().split('\n') : [];
  await expect.poll(read).toHaveLength(4);
  const pids = read();
  return async () =>
    (await execa('ps', ['-o', 'stat=', '-p', pids.join()], { reject: false })).stdout
      .split('\n')
      .filter((stat) => /^\s*[^Z\s]/.test(stat));
}

describe('shell commands with no set-up', () => {
  it('run in the folder where they were put, one at a time, from a private store and never a shared one', async () => {
    const shared = REDIS.fresh();
    const { home, state, spawn, put, cli, app } = user({
      OPERANT_STORE: shared.store,
      OPERANT_TRANSPORT: shared.store,
      NODE_ENV: 'production',
    });
    const project = join(home, 'my project');
    mkdirSync(project);
    const first = await spawn(['put', '--cmd=pwd; sleep 0.3; echo one >> ../order', '--comment=first'], project).exit;
    expect(first).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^\w{22}$/), stderr: '' });
    const literal = await put('--id=literal', '--', 'printf', '%s', '$HOME; echo no');
    const failing = await put('--cmd=echo two >> order; echo oops >&2; exit 3', '--tries=2', '--tries_delay=0');
    const later = await put('--cmd=true', '--delay=3600');
    expect([statSync(state).mode & 0o777, statSync(join(state, 'commands.db')).mode & 0o777]).toEqual([0o700, 0o600]);

    const worker = spawn(['worker', '--sleep=5']);
    const store = app();
    await reaches(store, failing, { state: 'failed', attempts: 2, progress: { exitCode: 3, output: 'oops\n' } });
    expect(await store.result(first.stdout)).toEqual({ exitCode: 0, output: `${project}\n` });
    expect((await store.result(literal)).output).toBe('$HOME; echo no');
    expect(readFileSync(join(home, 'order'), 'utf8')).toBe('one\ntwo\ntwo\n');
    expect((await cli('list')).stdout).toMatch(
      new RegExp(`${later}.*due in 59m[\\s\\S]*exited with code 3[\\s\\S]*# first`),
    );
    expect((await cli('show', literal)).stdout).toMatch(/exit code +0\n\n {2}\$HOME; echo no$/);

    expect((await cli('stop')).stdout).toContain('Asked 1 worker');
    expect((await worker.exit).exitCode).toBe(0);
  });

  it('say so when a worker in this folder would look elsewhere, and need an app to allow them', async () => {
    const { home, cli } = user();
    writeFileSync(join(home, 'operant.config.mjs'), 'throw new Error("never loaded")');
    expect(await cli('put', '--cmd=true')).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('would use') });
    expect(await deployment(REDIS.fresh()).cli('put', '--cmd=true')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('add ShellCommand'),
    });
    for (const args of [[], ['--cmd=a', 'b'], ['--cmd=a', '--delay=soon']])
      expect((await cli('put', ...args)).exitCode).toBe(2);
  });

  it('have a single mode with no stale lock, and a silent one with a bounded log', async () => {
    const { state, spawn, cli, put, app } = user();
    const modes = ['worker', '--single-mode=true', '--silent-mode=true'];
    const follower = spawn(['log', '--follow']);
    const first = spawn(modes);
    await follower.prints('Worker started');
    expect(await cli(...modes)).toMatchObject({ exitCode: 0, stdout: '', stderr: '' });
    first.signal('SIGKILL');
    expect(await first.exit).toMatchObject({ stdout: '', stderr: '' });

    writeFileSync(join(state, 'worker.log'), `${'x'.repeat(99)}\n`.repeat(21_000), { flag: 'a' });
    spawn(modes);
    await reaches(app(), await put('--cmd=echo again'), 'finished');
    await follower.prints('"echo again" finished');
    expect((await cli('log', '--lines=1')).stdout).toMatch(/^[\d: -]+ info +"echo again" finished[^\n]*$/);
    expect(
      readdirSync(state)
        .filter((name) => name.includes('.log'))
        .sort(),
    ).toEqual(['worker.log', 'worker.log.1']);
    expect(statSync(join(state, 'worker.log')).size).toBeLessThan(10_000);
  });

  it('run now in the foreground, with their output and their exit code', async () => {
    const { cli, put } = user();
    const id = await put('--cmd=echo out; echo err >&2; exit 4', '--delay=3600');
    expect(await cli('run', id)).toMatchObject({
      exitCode: 4,
      stdout: 'out',
      stderr: expect.stringMatching(/^err\nerror: .*exited with code 4/),
    });
  });

  it('are killed with all their descendants', async () => {
    const { home, spawn, cli, put } = user();
    const id = await put(`--cmd=${FAMILY}`);
    spawn(['worker']);
    const alive = await family(home);
    expect(await cli('kill', id)).toMatchObject({ exitCode: 0, stdout: `Killed ${id}` });
    expect(await alive()).toEqual([]);
    expect((await cli('kill', id)).stderr).toContain('canceled already');
  });

  it('die with a worker that is killed, and with one try are not run again', async () => {
    const { home, spawn, put, app } = user();
    const id = await put(`--cmd=${FAMILY}`);
    const worker = spawn(['worker']);
    const alive = await family(home);
    worker.signal('SIGKILL');
    await expect.poll(alive).toEqual([]);
    spawn(['worker']);
    await reaches(app(), id, { state: 'failed', attempts: 1 });
  });
});

describe.each(BACKENDS)('a shell command in an app on $name', (backend) => {
  it('runs only where ShellCommand is registered, and leaves no descendant after a timeout', async () => {
    const [place, cwd] = [backend.fresh(), folder()];
    const producer = appOn(place, [ShellCommand]);
    const { id } = await producer.dispatch(ShellCommand, { command: FAMILY, cwd }, { timeout: '1.5s' });
    await producer.operator().queue();
    await runningApp(place, []);
    await reaches(producer, id, { state: 'queued', reason: expect.stringContaining('worker that knows') });
    expect(readdirSync(cwd)).toEqual([]);

    await producer.worker().start();
    const alive = await family(cwd);
    await reaches(producer, id, { state: 'failed', errors: [{ code: 'TIMEOUT' }] });
    await expect.poll(alive).toEqual([]);
    await expect(producer.dispatchNow(ShellCommand, { command: ['no-such-program'] })).rejects.toThrow(
      'there is no such program',
    );
  });
});
