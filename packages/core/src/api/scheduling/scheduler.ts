import { andThen, type Eventual } from '../../base/async/eventual.ts';
import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { defined, invalid, OperantError } from '../../base/errors.ts';
import { checkInteger, checkKeys } from '../../base/input/checks.ts';
import type { Moment } from '../../base/time/when.ts';
import { NOW, parseWhen, type When } from '../../base/time/when.ts';
import type { Connections } from '../../commit/connections.ts';
import type { Events } from '../../commit/events.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { UserTransaction } from '../../commit/user-transaction.ts';
import { inUserTransaction } from '../../commit/user-transaction.ts';
import type { Definition } from '../../definition/definition.ts';
import { CORE_CALL_OPTIONS, prepareDraft } from '../../definition/draft.ts';
import { isTracing, traceSchedule } from '../../execution/tracing.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import type { Row } from '../../model/row.ts';
import { create, type Draft } from '../../model/transitions.ts';
import type { Insertion } from '../../ports/feature.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { Transaction, Write } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { insertRow } from '../../ports/writes.ts';
import type { Settings } from '../settings.ts';
import { CallOrder } from './call-order.ts';
import { insertRows, type Target } from './insert.ts';
import { withMaxPending } from './max-pending.ts';
import {
  parseReplication,
  type ScheduleItem,
  type ScheduleOptions,
  WRITE_OPTIONS,
  type WriteOptions,
} from './options.ts';
import { replicationCheck, withIdsIfUnavailable } from './unconfirmed.ts';

/** Takes the place of the target's own commit. */
type Commit = (target: Target, transaction: Transaction) => Promise<boolean>;

/** Checks new operations and stores them. Each call names its connections, which have a fence if a run makes the call. */
export class Scheduler {
  readonly #callKeys: readonly string[];
  readonly #itemKeys: readonly string[];
  readonly #maxPendingMutex = new KeyedMutex();
  readonly #callOrder = new CallOrder();

  constructor(
    private readonly settings: Pick<Settings, 'replication' | 'maxPending' | 'logger'>,
    private readonly features: FeatureSet,
    private readonly events: Events,
  ) {
    const itemOptions = [...CORE_CALL_OPTIONS, ...features.callOptions];
    this.#callKeys = [...itemOptions, ...WRITE_OPTIONS];
    this.#itemKeys = ['payload', 'at', ...itemOptions];
  }

  scheduleOne(
    connections: Connections,
    definition: Definition,
    when: When,
    payload: unknown,
    options: ScheduleOptions,
  ): Eventual<OperationRecord> {
    checkKeys('This call', options, this.#callKeys);
    const moment = when === 'now' ? NOW : parseWhen('when', when);
    const prepared = prepareDraft(this.features, definition, moment, payload, options);
    return andThen(this.#callOrder.inTurn(definition, prepared), (draft) => {
      const store = connections.readyStore;
      if (store && this.#isPlain(draft, options)) return this.#storePlain(store, draft);
      return this.storeDrafts(connections, [draft], options, false).then(([row]) => recordOf(defined(row), draft));
    });
  }

  /** Checks all the items before it stores any. Resolves to their records, in order. */
  async scheduleMany(
    connections: Connections,
    definition: Definition,
    items: Iterable<ScheduleItem<unknown>>,
    options: WriteOptions,
  ): Promise<OperationRecord[]> {
    const drafts = await this.#callOrder.inTurn(definition, this.prepareMany(definition, items));
    const rows = await this.storeDrafts(connections, drafts, options, true);
    // Each row and draft is let go as its record is made, so that a long list is not in memory three times.
    return Array.from({ length: rows.length }, () => recordOf(defined(rows.pop()), defined(drafts.pop()))).reverse();
  }

  /** For `this.call`, which takes the time among the options, and has no transaction to join. */
  prepareChild(definition: Definition, payload: unknown, options: ScheduleOptions & { at?: When }): Eventual<Draft> {
    checkKeys('call()', options, ['at', 'undo', ...this.#callKeys.filter((key) => key !== 'tx')]);
    return prepareDraft(this.features, definition, momentOf(options), payload, options);
  }

  async prepareMany(definition: Definition, items: Iterable<ScheduleItem<unknown>>): Promise<Draft[]> {
    if (typeof items !== 'object' || !items?.[Symbol.iterator])
      throw invalid('items', items, 'must be a list: [{ payload }].');
    const drafts: Draft[] = [];
    try {
      for (const item of items) {
        checkKeys('An item', item, this.#itemKeys);
        const draft = prepareDraft(this.features, definition, momentOf(item), item.payload, item);
        drafts.push(draft instanceof Promise ? await draft : draft);
      }
    } catch (error) {
      if (!(error instanceof OperantError)) throw error;
      const message = `Nothing was stored, because of items[${drafts.length}]. ${error.message}`;
      throw Object.assign(new OperantError(error.code, message, { cause: error }), { index: drafts.length });
    }
    return drafts;
  }

  #isPlain(draft: Draft, { tx, replication, maxPending }: WriteOptions): boolean {
    const { settings } = this;
    const hasOptions = tx !== undefined || replication !== undefined || maxPending !== undefined;
    const hasSettings = settings.replication !== undefined || settings.maxPending.size > 0;
    return !hasOptions && !hasSettings && draft.id === undefined && !draft.features && !isTracing();
  }

  /** The most common call is one insert that cannot lose, since nobody else knows the id. Skipping the rest halves its cost. */
  #storePlain(store: StoreGateway, draft: Draft): Promise<OperationRecord> {
    const row = this.features.onCreate(create(draft, store.clock.now()));
    return new Promise((done, fail) => {
      store.submit({
        input: this.features.withDerivedWrites([insertRow(row)]),
        resolve: () => {
          this.events.emit('scheduled', row);
          done(toRecord(row, draft.value));
        },
        reject: (error) => fail(withIdsIfUnavailable([row], error)),
      });
    });
  }

  /** See `FeatureContext.storeWith`. */
  async storeWith(
    connections: Connections,
    draft: Draft,
    writes: readonly Write[],
    tx: UserTransaction | undefined,
  ): Promise<Row | undefined> {
    const lost = new Error('Another write got there first.');
    // The writes were decided on earlier reads, so committing them again could only lose again.
    const commit: Commit = async (target, transaction) =>
      (await target.commit([...transaction, ...writes])) || Promise.reject(lost);
    try {
      return (await this.storeDrafts(connections, [draft], { tx }, false, commit))[0];
    } catch (error) {
      if (error === lost) return undefined;
      throw error;
    }
  }

  /** Resolves to the stored row for each. `isList` is for the trace. */
  storeDrafts(
    connections: Connections,
    drafts: readonly Draft[],
    options: WriteOptions,
    isList: boolean,
    commit?: Commit,
  ): Promise<Row[]> {
    if (drafts.length === 0 || !isTracing()) return this.#store(connections, drafts, options, null, commit);
    return traceSchedule(drafts, isList, (trace) => this.#store(connections, drafts, options, trace, commit));
  }

  async #store(
    connections: Connections,
    drafts: readonly Draft[],
    options: WriteOptions,
    trace: string | null,
    commit: Commit | undefined,
  ): Promise<Row[]> {
    const { settings, features, events } = this;
    const replication =
      options.replication === undefined ? settings.replication : parseReplication(options.replication);
    const maxPending =
      options.maxPending === undefined ? undefined : checkInteger('maxPending', options.maxPending, 0, Infinity);
    const store = await connections.store();
    const isInUserTransaction = options.tx !== undefined;
    const access = isInUserTransaction ? inUserTransaction(store, options.tx, connections.fence) : store;
    const confirmReplication = replication?.replicas ? replicationCheck(store.driver, replication) : undefined;
    const plain = this.#targetOf(store, access, drafts, maxPending);
    const target: Target = commit ? { ...plain, commit: (transaction) => commit(plain, transaction) } : plain;

    const now = store.clock.now();
    const insertion: Insertion = {
      rows: drafts.map((draft) => features.onCreate(create(draft, now, trace))),
      drafts,
      access,
      isInUserTransaction,
      callerId: connections.fence?.operationId,
      writesFor: (rows) => rows.map(insertRow),
      inserterOf: () => undefined,
    };
    // In a user's transaction an operation is not scheduled until the user commits, which Operant does not see.
    const announce = (row: Row): void => {
      if (!isInUserTransaction) events.emit(row.state === 'waiting' ? 'waiting' : 'scheduled', row);
    };
    const rows = await features
      .insert(insertion, (complete) => insertRows(complete, target, announce))
      .catch((error: unknown) => {
        throw withIdsIfUnavailable(insertion.rows, error);
      });
    if (rows.length > 0) await confirmReplication?.(rows.map(({ id }) => id));
    return rows;
  }

  #targetOf(store: StoreGateway, access: StoreAccess, drafts: readonly Draft[], ownLimit: number | undefined): Target {
    const byQueue = this.settings.maxPending;
    if (ownLimit === undefined && (byQueue.size === 0 || !drafts.some(({ policy }) => byQueue.has(policy.queue))))
      return { access, commit: (transaction) => access.commit(transaction) };
    return withMaxPending(store, access, (row) => ownLimit ?? byQueue.get(row.policy.queue), this.#maxPendingMutex);
  }
}

function momentOf({ at }: { at?: When }): Moment {
  return at === undefined ? NOW : parseWhen('at', at);
}

function recordOf(row: Row, draft: Draft): OperationRecord {
  return toRecord(row, row.payload === draft.payload ? draft.value : undefined);
}
