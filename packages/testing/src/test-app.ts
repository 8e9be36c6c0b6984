import {
  App,
  buildParts,
  checkKeys,
  type Duration,
  definitionOf,
  invalid,
  LIMITS,
  type ListPage,
  type Logger,
  type Middleware,
  OperantError,
  type OperationClass,
  type OperationRecord,
  type PayloadOf,
  PENDING,
  parseDuration,
  parseWhen,
  type RecordOf,
  resultOf,
  STATES,
  type State,
  Stepper,
  timeOf,
  type When,
} from '@operant/core';
import { openMemoryStore } from '@operant/sql/sqlite';
import type { DependencyContainer } from 'tsyringe';
import { assertAmong, type Expectation } from './assertions.ts';
import { type Fakes, withFakes } from './fakes.ts';
import { IdleWatch } from './idle-watch.ts';
import { MemoryTransport } from './memory-transport.ts';

/** When runs make this many operations due at one instant, time is taken never to move on. Children have a higher limit. */
const ENDLESS = 20_000;

export interface TestAppOptions {
  operations: readonly OperationClass[];
  /** Replaces the code of classes, such as the children of the workflow under test. */
  fakes?: Fakes;
  container?: DependencyContainer;
  middleware?: readonly Middleware[];
  /** Default: none. What `run()` logs is in its record. */
  logger?: Logger;
  /** Where the clock starts. It moves only by `advance`. Default: the present. */
  now?: When;
}

const quiet = (): void => {};

/** An app in memory, with a clock that the test moves. Nothing runs until `drain` or `advance`. It has no # fields, since `this.app` inherits from it. */
export class TestApp extends App {
  private readonly time: { now: number };
  private readonly stepper: Stepper;
  private readonly expected = new Set<string | undefined>();
  private readonly idleWatch = new IdleWatch(async () => {
    const { workers, counts } = await this.status();
    return workers.length + counts.running > 0;
  });
  private failures: OperationRecord[] = [];
  private madeThisInstant = 0;

  constructor(options: TestAppOptions) {
    checkKeys('createTestApp()', options, ['operations', 'fakes', 'container', 'middleware', 'logger', 'now']);
    if (!Array.isArray(options.operations))
      throw invalid('operations', options.operations, 'must be a list of classes.');
    const time = { now: timeOf(parseWhen('now', options.now ?? 'now'), Date.now()) };
    const transport = new MemoryTransport();
    super(
      buildParts({
        operations: withFakes(options.operations, options.fakes),
        container: options.container,
        middleware: options.middleware ?? [],
        logger: options.logger ?? { debug: quiet, info: quiet, warn: quiet, error: quiet },
        kind: 'sqlite',
        location: 'memory',
        lease: 30_000,
        maxPending: new Map(),
        clock: { now: () => time.now, stale: false, observe: quiet, sync: async () => {} },
        openStore: async () => openMemoryStore(() => time.now),
        openTransport: async () => transport,
      }),
    );
    this.time = time;
    this.stepper = new Stepper(this.running.dependencies, (paused) => transport.take((queue) => !paused.has(queue)));
    // A child's failure is its parent's to handle, and fails the parent if it is not.
    this.on('failed', (record) => record.parentId === null && this.failures.push(record));
    this.on('canceled', (record) => record.undos > 0 && this.failures.push(record));
    for (const event of ['scheduled', 'postponed', 'retrying'] as const)
      this.on(event, ({ parentId }) => {
        this.madeThisInstant += parentId === null ? 1 : ENDLESS / LIMITS.children;
      });
  }

  now(): Date {
    return new Date(this.time.now);
  }

  /** Runs what is due now, and what that makes due now. Rejects if an operation fails, unless that is expected. */
  drain(): Promise<void> {
    return this.advance(0);
  }

  /** Moves the clock, and runs what falls due on the way, each at its own time. */
  async advance(by: Duration): Promise<void> {
    const until = this.time.now + parseDuration('The time to advance by', by);
    // A failure in `dispatchNow` has reached its caller already.
    this.failures = this.failures.filter(({ errors }) => errors.at(-1)?.code === 'DEPENDENCY_FAILED');
    for (let next = this.time.now; next <= until; ) {
      this.time.now = Math.max(next, this.time.now);
      this.madeThisInstant = 0;
      next = await this.idleWatch.during(() => this.stepper.drain(() => this.check()));
      this.check();
    }
    this.time.now = until;
  }

  /** Rejects, where an app would wait for ever, if nothing is running the operation. */
  override result<Result = unknown>(
    target: string | { id: string; result: Result | undefined },
    options: Parameters<App['result']>[1] = {},
  ): Promise<Result> {
    return this.idleWatch.guard(options.signal, (signal) => super.result(target, { ...options, signal }));
  }

  /** From now on, a failure of this class, or of any if none is given, does not reject. */
  expectFailure(Class?: OperationClass): void {
    this.expected.add(Class && definitionOf(Class).policy.name);
  }

  /** Checks what is waiting to run. Resolves to the records that match. */
  async assertScheduled<C extends OperationClass>(
    Class: C,
    expected: Expectation<PayloadOf<C>> = {},
  ): Promise<RecordOf<C>[]> {
    const { name } = definitionOf(Class).policy;
    return assertAmong(await this.listAll(PENDING), name, expected as Expectation, this.time.now) as RecordOf<C>[];
  }

  async assertNotScheduled<C extends OperationClass>(
    Class: C,
    expected: Omit<Expectation<PayloadOf<C>>, 'count'> = {},
  ): Promise<void> {
    await this.assertScheduled(Class, { ...expected, count: 0 });
  }

  /** Checks what has been started at least once, whatever came of it. Resolves to the records that match. */
  async assertRan<C extends OperationClass>(
    Class: C,
    expected: Omit<Expectation<PayloadOf<C>>, 'at'> = {},
  ): Promise<RecordOf<C>[]> {
    const started = (await this.listAll(STATES)).filter(({ attempts }) => attempts > 0);
    return assertAmong(
      started,
      definitionOf(Class).policy.name,
      expected as Expectation,
      this.time.now,
      'ran',
    ) as RecordOf<C>[];
  }

  async assertNotRan<C extends OperationClass>(
    Class: C,
    expected: Omit<Expectation<PayloadOf<C>>, 'at' | 'count'> = {},
  ): Promise<void> {
    await this.assertRan(Class, { ...expected, count: 0 });
  }

  private async listAll(state: readonly State[]): Promise<OperationRecord[]> {
    const records: OperationRecord[] = [];
    let cursor: string | null = null;
    do {
      const page: ListPage = await this.list({ state, limit: 1000, cursor });
      records.push(...page.items);
      cursor = page.cursor;
    } while (cursor);
    return records;
  }

  private check(): void {
    const failure = this.failures
      .splice(0)
      .find(({ name }) => !this.expected.has(name) && !this.expected.has(undefined));
    if (failure) resultOf(failure.id, failure);
    if (this.madeThisInstant <= ENDLESS) return;
    throw new OperantError(
      'LIMIT_EXCEEDED',
      `Operations scheduled ${ENDLESS} more without the clock moving. Does one dispatch itself without end?`,
    );
  }
}

/** Runs the real Operator and run path in memory. It reads no environment variable and needs no closing. */
export function createTestApp(options: TestAppOptions): TestApp {
  return new TestApp(options);
}
