import { Operation, operation, use } from 'operant';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, define, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';

class User {
  passwordHash = 'secret';
  constructor(readonly id) {}
}

class Users {
  async find(id) {
    return id === 7 ? new User(7) : null;
  }
}

@operation({
  name: 'greet',
  payload: z.object({ userId: z.coerce.number() }),
  tags: ({ userId }) => [`user:${userId + 0}`],
})
class Greet extends Operation {
  static accepts = [User];
  static toPayload(user) {
    return { userId: user.id };
  }
  users = use(Users);
  load() {
    return this.users.find(this.payload.userId);
  }
  run(user) {
    return user instanceof User && user.id;
  }
}

describe.each(BACKENDS)('an executor on $name', (backend) => {
  it('makes its payload from an object, tags itself, and runs on what load() finds', async () => {
    const app = await runningApp(backend.fresh(), [Greet]);
    const record = await app.dispatchFor(Greet, new User('7'), { tags: ['extra', 'user:7'] });
    expect(await app.get(record.id)).toMatchObject({ payload: { userId: '7' }, tags: ['user:7', 'extra'] });
    expect(await app.result(record)).toBe(7);

    const { id } = await app.dispatch('greet', { userId: 8 });
    await expect(app.result(id)).rejects.toThrow('load() of Greet found nothing for the payload { userId: 8 }');
    expect((await app.get(id)).attempts).toBe(1);
  });
});

describe('objects', () => {
  it('that the class does not accept are refused, and not shown', async () => {
    const Plain = define('plain');
    const app = appOn(SQLITE.fresh(), [Greet, Plain]);
    await expect(app.dispatchFor(Greet, { id: 7, passwordHash: 'secret' })).rejects.toThrow(
      /^Greet accepts an instance of User, but was given an instance of Object\.$/,
    );
    await expect(app.dispatchFor(Plain, new User(7))).rejects.toThrow('static accepts');
    await expect(app.dispatch(Greet, Object.assign(new User(7), { userId: 7 }))).rejects.toThrow(
      'payload is an instance of User',
    );
  });
});

describe('middleware', () => {
  it('surrounds the run in order, and can give it services', async () => {
    const log = [];
    const Tenanted = operation({ name: 'tenanted' })(
      class extends Operation {
        tenant = use('tenant');
        run() {
          return log.push('run') && this.tenant;
        }
      },
    );
    const timing = async ({ name, attempt }, next) => {
      log.push(`before ${name} ${attempt}`);
      return `${await next()}!`;
    };
    const tenancy = ({ container, payload }, next) => container.registerInstance('tenant', payload) && next();
    const app = appOn(SQLITE.fresh(), [Tenanted], { middleware: [timing, tenancy] });
    expect([await app.dispatchNow(Tenanted, 'a'), await app.dispatchNow(Tenanted, 'b')]).toEqual(['a!', 'b!']);
    expect(log).toEqual(['before tenanted 1', 'run', 'before tenanted 1', 'run']);
  });

  it('can tell a verdict from an error, and cannot undo it', async () => {
    const seen = [];
    const Task = define('task', { run: (op) => (op.payload ? op.cancel() : JSON.parse('{')) });
    const swallow = (context, next) => next().catch(() => void seen.push(context.verdict));
    const app = appOn(SQLITE.fresh(), [Task], { middleware: [swallow] });
    await expect(app.dispatchNow(Task, true)).rejects.toMatchObject({ code: 'OPERATION_CANCELED' });
    await app.dispatchNow(Task, false);
    expect(seen).toEqual(['canceled', undefined]);
  });

  it('cannot run an attempt twice, nor finish it early by forgetting to await', async () => {
    const Task = define('task', { run: () => new Promise((_, reject) => setTimeout(reject, 20, new Error('late'))) });
    const through = (middleware) => appOn(SQLITE.fresh(), [Task], { middleware: [middleware] }).dispatchNow(Task);
    await expect(through((_, next) => next().catch(next))).rejects.toThrow('next() twice');
    await expect(through((_, next) => void next())).rejects.toThrow('late');
  });
});
