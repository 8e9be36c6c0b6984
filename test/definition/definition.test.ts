import { createOperant, Operation, operation, use } from 'operant';
import { container, inject, injectAll, injectable, Lifecycle } from 'tsyringe';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { appOn, define } from '../support/apps.ts';
import { SQLITE } from '../support/backends.ts';

describe('a class in plain JavaScript', () => {
  class Plain extends Operation {
    run() {}
  }

  it.each([
    ['has no run()', () => operation({ name: 'x' })(class Idle extends Operation {}), /Idle has no run\(\)/],
    [
      'has an async hook',
      () =>
        operation({ name: 'x' })(
          class extends Plain {
            async queue() {}
          },
        ),
      /must be synchronous/,
    ],
    [
      'does not extend Operation',
      () =>
        operation({ name: 'x' })(
          class {
            run() {}
          },
        ),
      /must extend Operation/,
    ],
    ['has no name', () => operation({})(class Nameless extends Plain {}), /name in @operation on Nameless/],
    ['has a payload that is no schema', () => define('x', { payload: {} }), /Standard Schema/],
    ['has no tries', () => define('RankUp', { tries: 0 }), /tries in RankUp is 0, but must be .*1 or more/],
    ['has a duration with no unit', () => define('x', { timeout: '30' }), /no unit/],
    ['has an unknown option', () => define('x', { retries: 3 }), /no option 'retries'/],
    [
      'is not decorated',
      () => createOperant({ operations: [class Child extends define('parent') {}] }),
      /Child.* is not an operation/,
    ],
    ['shares its name', () => createOperant({ operations: [define('x'), define('x')] }), /both named 'x'/],
    ['is built with new', () => new Plain().payload, /dispatchNow/],
    ['calls use() too late', () => use(Plain), /in a field/],
  ])('is refused if it %s', (_, make, message) => {
    expect(make).toThrow(message);
  });
});

describe('injection', () => {
  function services() {
    const log = [];
    const disposable = (name) =>
      class {
        dispose() {
          log.push(`${name} disposed`);
        }
      };
    const [Pool, Session] = [disposable('pool'), disposable('session')];
    const root = container.createChildContainer();
    root.registerSingleton(Pool);
    root.register(Session, Session, { lifecycle: Lifecycle.ContainerScoped });
    root.register('repository', {
      useFactory: (scope) => ({ pool: scope.resolve(Pool), session: scope.resolve(Session) }),
    });
    return { root, log, Pool, Session };
  }

  it("calls a container's interceptors for a singleton on every run", async () => {
    class Clock {}
    let resolutions = 0;
    const own = container.createChildContainer().registerSingleton(Clock);
    own.afterResolution(Clock, () => resolutions++, { frequency: 'Always' });
    const Task = operation({ name: 'task' })(
      class extends Operation {
        clock = use(Clock);
        run() {}
      },
    );
    const app = appOn(SQLITE.fresh(), [Task], { container: own });
    for (const _ of [1, 2, 3]) await app.dispatchNow(Task);
    expect(resolutions).toBe(3);
  });

  it('gives each run its own scope and disposes it, and leaves singletons open', async () => {
    const { root, log, Pool, Session } = services();
    const seen = [];

    @operation({ name: 'task' })
    class Task extends Operation {
      session = use(Session);
      constructor(@inject('repository') readonly repository) {
        super();
      }
      run() {
        seen.push(this.repository);
        return this.session === this.repository.session;
      }
    }

    const app = appOn(SQLITE.fresh(), [Task], { container: root });
    expect([await app.dispatchNow(Task), await app.dispatchNow(Task)]).toEqual([true, true]);
    expect(seen[0].session).not.toBe(seen[1].session);
    expect(seen.map(({ pool }) => pool === root.resolve(Pool))).toEqual([true, true]);
    expect(log).toEqual(['session disposed', 'session disposed']);
  });

  it('injects by type, through a decorated base class, and all of a token', async () => {
    class Users {}
    @injectable()
    abstract class Base extends Operation {
      constructor(
        readonly users: Users,
        @injectAll('plugin') readonly plugins,
      ) {
        super();
      }
    }
    @operation({ name: 'task' })
    class Task extends Base {
      run() {
        return [this.users instanceof Users, this.plugins];
      }
    }
    const root = container.createChildContainer().registerInstance('plugin', 1).registerInstance('plugin', 2);
    expect(await appOn(SQLITE.fresh(), [Task], { container: root }).dispatchNow(Task)).toEqual([true, [1, 2]]);
  });

  it('builds a class only where it is called', async () => {
    const Needy = operation({ name: 'needy', tries: 1 })(
      class extends Operation {
        missing = use('unregistered');
        run() {}
      },
    );
    const app = appOn(SQLITE.fresh(), [Needy]);
    const record = await app.dispatch(Needy);
    expect(await app.operator().queue()).toMatchObject({ queued: 1 });
    await app.worker().start();
    await expect(app.result(record)).rejects.toThrow('unregistered');
  });

  it('refuses to start with a constructor that has no metadata, own or inherited', async () => {
    class Base extends Operation {
      constructor(readonly users) {
        super();
      }
      run() {}
    }
    const Heir = operation({ name: 'heir' })(class Heir extends Base {});
    await expect(appOn(SQLITE.fresh(), [Heir]).worker().start()).rejects.toThrow(
      /Heir, inherited from Base.*no decorator metadata.*use\(Users\)/,
    );
  });
});

describe('createOperant', () => {
  afterEach(() => vi.unstubAllEnvs());

  it('wants the store named in production', () => {
    vi.stubEnv('NODE_ENV', 'production');
    vi.stubEnv('OPERANT_STORE', ' ');
    expect(() => createOperant({ operations: [], store: undefined })).toThrow('no store is named');
    vi.stubEnv('OPERANT_STORE', 'sqlite:named.db');
    expect(() => createOperant({ operations: [] })).not.toThrow();
  });

  it.each([
    [{ store: 'mysql://app:hunter2@127.0.0.1' }, /must begin with/],
    [{ store: 'redis://app:hunter2#x@127.0.0.1:1' }, /not a valid URL/],
    [{ store: 'redis://:hunter2@127.0.0.1:1/zero' }, /database number/],
    [{ store: { password: 'hunter2', keyPrefix: 'a' } }, /namespace/],
    [{ store: 'postgres://app:1234/hunter2@127.0.0.1/db' }, /percent-encode/],
    [{ store: 'sqlite::memory:' }, /lose all work/],
    [{ lease: 30 }, /milliseconds/],
    [{ queues: { mail: { connection: 'none' } } }, /no address by that name/],
    [{ replication: { replicas: 1 } }, /needs the Redis store/],
  ])('refuses %j, and repeats no password', (options, message) => {
    expect(() => createOperant({ operations: [], ...options })).toThrow(message);
    expect(() => createOperant({ operations: [], ...options })).not.toThrow('hunter2');
  });
});
