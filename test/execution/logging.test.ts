import { once } from 'node:events';
import { createServer } from 'node:http';
import { inspect } from 'node:util';
import axios from 'axios';
import { describe, expect, it, onTestFinished } from 'vitest';
import { aborted, appOn, define, gate, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { project } from '../support/projects.ts';

const TOKEN = 'tok-51ab9';
const whole = (value) => inspect(value, { depth: 50, maxStringLength: null });

async function axiosError(more) {
  const server = createServer((_, response) => response.writeHead(502).end('upstream is down')).listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const options = { headers: { Authorization: `Bearer ${TOKEN}` }, proxy: false, ...more };
  return axios.post(`http://127.0.0.1:${server.address().port}`, { password: TOKEN }, options).catch((error) => error);
}

/** The record of an operation that has run once, and what the app's logger was given. */
async function outcomeOf(backend, run) {
  const Task = define('task', { run });
  const app = appOn(backend.fresh(), [Task]);
  await app.dispatchNow(Task).catch(() => {});
  return { ...(await app.list()).items[0], printed: app.logger.lines };
}

describe.each(BACKENDS)('on $name', (backend) => {
  it('an error at any depth of the fields is logged as its name, message, code, stack and causes', async () => {
    const err = await axiosError();
    const plain = Object.assign(new TypeError('outer', { cause: new Error('inner') }), { code: 'E_X', extra: TOKEN });
    const { logs, printed } = await outcomeOf(backend, (op) => {
      op.logger.error({ err }, 'call failed');
      op.logger.warn('nested', { tries: [{ why: plain }] });
      op.logger.info({
        map: new Map([['k', err]]),
        holder: new (class Holder {
          err = err;
        })(),
        own: { toJSON: () => ({ err }) },
      });
    });
    expect(whole(printed)).not.toContain(TOKEN);
    for (const lines of [printed.filter(({ level }) => level !== 'debug'), logs.map(({ fields }) => fields)]) {
      expect(lines[0].err).toEqual({
        name: 'AxiosError',
        message: err.message,
        code: 'ERR_BAD_RESPONSE',
        stack: expect.any(String),
      });
      expect(lines[1].tries).toEqual([
        {
          why: {
            name: 'TypeError',
            message: 'outer',
            code: 'E_X',
            stack: expect.stringContaining('Caused by: Error: inner'),
          },
        },
      ]);
      expect(whole(lines[2])).toContain('502');
      expect(whole(lines)).not.toContain(TOKEN);
    }
  });

  it('credentials are masked under the other names and in the other shapes that programs give them', async () => {
    const { response } = await axiosError({ headers: { 'X-Vendor': TOKEN }, params: { sig: TOKEN } });
    const names = ['refresh_token', 'idToken', 'db_password', 'clientSecret', 'secretAccessKey', 'user[password]'];
    const record = await outcomeOf(backend, (op) => {
      op.logger.info({ response, tokens: 7, ...Object.fromEntries(names.map((name) => [name, TOKEN])) });
      op.logger.info({ headers: [['X-Auth-Key', TOKEN]], map: new Map([['authorization', TOKEN]]) });
      op.logger.info(`GET http://host/?page=2&key=${TOKEN}`);
      const cause = new Error(`Unexpected token: } from http://u:${TOKEN}@host/`);
      throw new Error(`POST https://host/pay?access_token=${TOKEN} failed`, { cause });
    });
    expect(whole(record)).not.toContain(TOKEN);
    expect(record.logs[0].fields).toMatchObject({ response: { status: 502 }, tokens: 7 });
    expect(record.logs[2].message).toContain('?page=2&key=');
    expect(record.errors[0].stack).toContain('Unexpected token: } from');
  });

  it('credentials are masked under their short, plural and joined names', async () => {
    const names = [
      'SMTP_PASS',
      'dbPass',
      'passwd',
      'pwd',
      'cardNumber',
      'card_no',
      'cvv',
      'signingKey',
      'passwordHash',
      'DB_PASSWORD_2',
    ];
    const plain = { tokens: 7, passed: 'all', bypass: 'cache', compass: 'north', nextPageToken: 'p2', keys: ['a'] };
    const record = await outcomeOf(backend, (op) => {
      op.logger.info(Object.fromEntries(names.map((name) => [name, TOKEN])));
      op.logger.info({
        apiKeys: [TOKEN],
        tokens: { github: TOKEN },
        secrets: [{ a: TOKEN }],
        rawHeaders: ['X-Vendor', TOKEN],
      });
      op.logger.info(plain);
      op.logger.info({ params: { page: 2, key: TOKEN } });
    });
    expect(whole(record)).not.toContain(TOKEN);
    expect(record.logs[2].fields).toEqual(plain);
  });

  it.each(['fetch', 'http'])(
    "the request of axios's %s adapter is stored neither with a result nor with a step",
    async (adapter) => {
      const { response } = await axiosError({ adapter, headers: { 'X-Vendor': TOKEN } });
      const records = [
        await outcomeOf(backend, () => response),
        await outcomeOf(backend, (op) => op.step('post', () => ({ response }))),
        await outcomeOf(backend, (op) => op.logger.info({ response }) ?? response.data),
      ];
      expect(records).toMatchObject([{ hasLostResult: true }, { state: 'failed' }, { result: 'upstream is down' }]);
      expect(whole(records)).not.toContain(TOKEN);
    },
  );

  it('a response in the fields is logged without the credentials of its request', async () => {
    const credentials = [
      {},
      { auth: { username: 'u', password: TOKEN }, params: { api_key: TOKEN } },
      { headers: { 'PRIVATE-TOKEN': TOKEN }, transformRequest: () => JSON.stringify({ password: `a "b${TOKEN}` }) },
      { transformRequest: () => new URLSearchParams({ 'user[password]': TOKEN }).toString() },
    ];
    const errors = await Promise.all(credentials.map((more) => axiosError(more)));
    const { logs, printed } = await outcomeOf(backend, (op) => {
      for (const { response } of errors) op.logger.info({ response, url: `http://u:${TOKEN}@host/?token=${TOKEN}` });
    });
    expect(logs.map(({ fields }) => fields.response)).toMatchObject(Array(4).fill({ status: 502 }));
    expect(whole([logs, printed])).not.toContain(TOKEN);
  });

  it('an error in a result, a step or a thrown value is stored without what it carries', async () => {
    const err = await axiosError();
    const records = [
      await outcomeOf(backend, (op) => op.step('a', () => Promise.allSettled([Promise.reject(err)]))),
      await outcomeOf(backend, () => Promise.reject({ failure: err })),
      await outcomeOf(backend, () => Promise.reject(new Error('call failed', { cause: err.response }))),
    ];
    expect(records.map((record) => whole([record.result, record.errors]))).toEqual(
      Array(3).fill(expect.stringContaining('502')),
    );
    expect(whole(records)).not.toContain(TOKEN);
  });

  it('causes of every kind, and the members of an AggregateError, are stored', async () => {
    const circular = new Error('circular');
    circular.cause = circular;
    const chain = ['root', 'b', 'c', 'd', 'e', 'f', 'g'].reduce((cause, text) => new Error(text, { cause }), 'bottom');
    const cases = [
      [
        await Promise.any([Promise.reject(new Error('first')), Promise.reject('second')]).catch((error) => error),
        /first[\s\S]*second/,
      ],
      [new Error('x', { cause: { message: 'duplicate key', code: '23505' } }), /duplicate key.*23505/],
      [new Error('x', { cause: { errors: [{ message: 'Invalid token: expired' }] } }), /Invalid token: expired/],
      [new Error('x', { cause: 404 }), /Caused by: 404/],
      [new Error('x', { cause: Object.assign(new Error('denied'), { code: 'E_DENIED' }) }), /E_DENIED/],
      [new Error('x', { cause: new AggregateError([new Error('y', { cause: 'deep' })]) }), /deep/],
      [new Error('long'.repeat(9000), { cause: new Error('behind a long message') }), /behind a long message/],
      [
        new AggregateError(Array.from({ length: 5000 }, (_, n) => new Error(`member ${n}`))),
        /member 0[\s\S]*member 9[\s\S]*more/,
      ],
      [chain, /root[\s\S]*bottom/],
      [circular, /circular/],
      [Object.defineProperty(new Error('own message'), 'cause', { get: () => JSON.parse('{') }), /own message/],
    ];
    for (const [thrown, reason] of cases) {
      const [{ stack }] = (await outcomeOf(backend, () => Promise.reject(thrown))).errors;
      expect([stack, stack.length <= 8000]).toEqual([expect.stringMatching(reason), true]);
    }
  });

  it('lines reach the store while the run goes on, and a cancel keeps those that had not', async () => {
    const [logAgain, logged] = [gate(), gate()];
    const run = async (op) => {
      op.logger.info('first');
      await logAgain.opened;
      logged.open(op.logger.info('second'));
      await aborted(op.signal);
      op.logger.info('too late');
    };
    const [place, Task] = [backend.fresh(), define('task', { run })];
    const app = await runningApp(place, [Task]);
    const { id } = await app.dispatch(Task);
    await reaches(app, id, { state: 'running', logs: [{ message: 'first' }] });
    logAgain.open();
    await logged.opened;
    await appOn(place, []).cancel(id);
    await reaches(app, id, { state: 'canceled', logs: [{ message: 'first' }, { message: 'second' }] });
  });
});

describe('in a process with a small heap', () => {
  const runWith = async (body) => {
    const { node } = project({
      'main.mjs': `
        import { createOperant, Operation, operation } from 'operant';
        let doubling = { leaf: 1 };
        for (let level = 0; level < 40; level++) doubling = { a: doubling, b: doubling };
        class Box { constructor(content) { this.content = content; } }
        const Task = operation({ name: 'task' })(class extends Operation { run() { ${body} } });
        const app = createOperant({ operations: [Task], store: ${JSON.stringify(SQLITE.fresh().store)} });
        await app.dispatchNow(Task).catch(() => {});
        console.log(JSON.stringify((await app.list()).items[0]));
        await app.close();`,
    });
    const { stdout, stderr, exitCode } = await node(['--max-old-space-size=128', 'main.mjs']).exit;
    expect(exitCode).toBe(0);
    return { ...JSON.parse(stdout), printed: stderr };
  };

  it('vast fields are cut, and the small ones beside them are kept', async () => {
    const { logs, printed } = await runWith(`
      const vast = [Buffer.alloc(30e6), new Float64Array(4e6), doubling, 'x'.repeat(30e6), Array(2 ** 32 - 1), new Box(doubling)];
      for (const body of vast) this.logger.info({ body, orderId: 7 });
      this.app.logger.error({ body: vast[0], err: Object.assign(new Error('own'), { token: '${TOKEN}' }) }, 'by the app');`);
    expect(logs.map(({ fields }) => [fields.orderId, JSON.stringify(fields).length <= 1000])).toEqual(
      Array(6).fill([7, true]),
    );
    expect([printed.length < 1e6, printed.includes('Error: own'), printed.includes(TOKEN)]).toEqual([
      true,
      true,
      false,
    ]);
  });

  it.each([
    ['return new Box(doubling);', { state: 'finished', reason: expect.stringContaining('larger than the limit') }],
    [
      'return new Box(Buffer.alloc(30e6));',
      { state: 'finished', reason: expect.stringContaining('larger than the limit') },
    ],
    ["throw new Error('x', { cause: doubling });", { state: 'failed' }],
  ])('so is what a run gives back: %s', async (body, expected) => {
    expect(await runWith(body)).toMatchObject(expected);
  });
});
