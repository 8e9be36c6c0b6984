import { describe, expect, it } from 'vitest';
import { reaches } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('the CLI on $name', (backend) => {
  it('dispatches, queues, runs, shows and retries, each in a process of its own', async () => {
    const { app, cli, start } = deployment(backend.fresh());
    const json = async (...args) => JSON.parse((await cli(...args, '--json')).stdout);
    const { stdout: id } = await cli('dispatch', 'greet', ' {"name": "Ada", "extra": 1}\r\n');
    const failing = await json('dispatch', 'task', '{"first": {"fail": "boom"}}', '--tries', '1', '--tags', 'a, b');
    expect(await json('queue')).toEqual({ queued: 2, refused: 0, recovered: 0, pruned: 0 });

    const worker = await start('worker');
    await Promise.all([reaches(app, id, 'finished'), reaches(app, failing.id, 'failed')]);
    expect((await cli('show', id)).stdout).toMatch(/LEVEL +LOG\n.*info +Hello, Ada/);
    expect(await json('show', id)).toMatchObject({
      payload: { name: 'Ada' },
      result: { greeted: 'Ada', big: '18446744073709551616' },
    });
    expect(await json('list', '--state', 'Failed', '--tag', 'b')).toMatchObject({
      items: [{ id: failing.id }],
      cursor: null,
    });
    expect(await json('status')).toMatchObject({ counts: { finished: 1, failed: 1 }, workers: [{ pid: worker.pid }] });

    expect((await cli('retry', failing.id)).exitCode).toBe(0);
    await cli('queue');
    await reaches(app, failing.id, { state: 'finished', attempts: 2 });
    worker.signal('SIGTERM');
    const lines = (await worker.exit).stdout.split('\n').map((line) => JSON.parse(line));
    expect(lines).toContainEqual(expect.objectContaining({ level: 'info', msg: 'Hello, Ada', id }));
    expect(lines).toContainEqual(expect.objectContaining({ level: 'error', msg: 'task failed: boom' }));
  });

  it('has a doctor that finds what is missing, with the fix', async () => {
    const { app, cli, start } = deployment(backend.fresh());
    await app.dispatch('greet', { name: 'A' });
    const findings = async () => JSON.parse((await cli('doctor', '--json')).stdout);
    const before = await findings();
    expect(before.map(({ check }) => check)).toEqual(
      expect.arrayContaining([
        'store connection',
        'store version',
        'persistence',
        'latency',
        'clock skew',
        'transport connection',
      ]),
    );
    expect(before.filter(({ level, fix }) => level !== 'ok' && !fix)).toEqual([]);
    expect(before).toContainEqual(
      expect.objectContaining({ check: 'workers', kind: 'no-worker', fix: 'Start one with operant worker.' }),
    );
    await start(['worker', '--queues', 'other']);
    expect(await findings()).toContainEqual(
      expect.objectContaining({ check: 'queues', fix: 'Start one with operant worker --queues mail.' }),
    );
    await start('start');
    expect(
      (await findings())
        .filter(({ check }) => ['operators', 'workers', 'queues'].includes(check))
        .map(({ level }) => level),
    ).toEqual(['ok', 'ok']);
  });
});

describe('the CLI', () => {
  it.for([
    [['dispatch', 'task', '--in', '90'], 2, /--in is '90', but has no unit/],
    [['dispatch', 'task', '--at', '2030-01-01 09:00'], 2, /no offset/],
    [['dispatch', 'task', '--at', '2030-01-01T09:00Z', '--in', '1h'], 2, /cannot be used with/],
    [['dispatch', 'task', '{name: 1}'], 2, /cannot be read as JSON/],
    [['dispatch', 'task', '{"id": 9007199254740993}'], 2, /too large to be read exactly/],
    [['dispatch', 'greet', '{"name": 1}'], 1, /payload\.name/],
    [['dispatch', 'tusk'], 1, /This app has: greet, once, task/],
    [['show', 'missing'], 1, /no operation with the id 'missing'/],
    [['cancel', 'missing'], 1, /no operation with the id/],
    [['worker', '--concurrency', '0'], 2, /concurrency is 0/],
    [['worker', '--grace', '5'], 2, /no unit/],
    [['operator', '--cron', '0 0 31 4 *'], 2, /cron is/],
    [['list', '--state', 'done'], 2, /must be one of/],
    [['lsit'], 2, /Did you mean list/],
  ])('answers %j with a message and no stack', async ([args, code, message]) => {
    const { exitCode, stdout, stderr } = await deployment(SQLITE.fresh()).cli(...args);
    expect({ exitCode, stdout, stderr }).toEqual({
      exitCode: code,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it('prints tables for people, in which their text stays text', async () => {
    const { app, cli, start } = deployment(SQLITE.fresh());
    const { id } = await app.dispatch('task', { fail: '\u001b[2Jwiped\u009b' }, { tries: 1 });
    const later = await app.schedule('greet', '2h', { name: 'A' });
    await start('start');
    await reaches(app, id, 'failed');
    const [list, show, status, json] = await Promise.all(
      [['list'], ['show', id], ['status'], ['show', id, '--json']].map(async (args) => (await cli(...args)).stdout),
    );
    expect(list).toMatch(new RegExp(`ID +NAME +QUEUE +STATE.*\n${later.id} +greet +mail +scheduled +0 +due in 1h 59m`));
    expect(show).toMatch(/state +failed[\s\S]*Attempt 1[\s\S]*\\u001b\[2Jwiped/);
    expect(status).toContain('1 Operator and 1 worker running');
    expect([list, show, json].filter((text) => text.includes('\u001b') || text.includes('\u009b'))).toEqual([]);
    expect(await cli('cancel', id, later.id)).toMatchObject({
      exitCode: 1,
      stdout: `Canceled ${later.id}`,
      stderr: expect.stringContaining(`${id} is failed`),
    });
  });

  it('has help with examples for every command', async () => {
    const { cli } = deployment(SQLITE.fresh());
    const commands = (await cli('--help')).stdout
      .split('Commands:')[1]
      .match(/(?<=^ {2})[a-z]+/gm)
      .filter((name) => name !== 'help');
    expect(commands).toEqual(
      expect.arrayContaining([
        'start',
        'operator',
        'queue',
        'worker',
        'dispatch',
        'list',
        'show',
        'status',
        'cancel',
        'retry',
      ]),
    );
    for (const command of commands)
      expect((await cli(command, '--help')).stdout).toMatch(new RegExp(`Examples:\n +\\$ operant ${command}`));
  });

  it('has a doctor that reports a store which it cannot reach, and exits with 1', async () => {
    const { exitCode, stdout } = await deployment({ store: 'sqlite:/dev/null/x.db' }).cli('doctor');
    expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/problem.*Cannot open[\s\S]*Fix:/)]);
  });
});
