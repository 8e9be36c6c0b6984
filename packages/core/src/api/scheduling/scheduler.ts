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
import { Conformer } from '../../features/contracts/index.ts';
import { StrictOrder } from '../../limits/strict-order.ts';
import { newId } from '../../model/ids.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import type { Row } from '../../model/row.ts';
import { awaitsPermit } from '../../model/row.ts';
import { awaitPermitIfDue, create, type Draft } from '../../model/transitions.ts';
import type { Insertion } from '../../ports/feature.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { Transaction, Write } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { insertRow } from '../../ports/writes.ts';
import type { Settings } from '../settings.ts';
import { CallOrder } from './call-order.ts';
import { insertRows, type Target } from './insert.ts';
import { checkWholeList, compactor, isStoredInParts, PART_SIZE } from './long-lists.ts';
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

interface Storing<Result> {
  /** For the trace. */
  readonly isList?: boolean;
  readonly commit?: Commit;
  /** Makes what the call gives of a stored row. The row is then let go. */
  convert(row: Row, index: number): Result;
}

/** Checks new operations and stores them. Each call names its connections, which have a fence if a run makes the call. */
export class Scheduler {
  readonly #callKeys: readonly string[];
  readonly #itemKeys: readonly string[];
  readonly #maxPendingMutex = new KeyedMutex();
  readonly #callOrder = new CallOrder();
  readonly #strictOrder = new StrictOrder();
  readonly #conformer: Conformer;

  constructor(
    private readonly settings: Pick<Settings, 'replication' | 'maxPending' | 'logger'>,
    private readonly features: FeatureSet,
    private readonly events: Events,
  ) {
    this.#conformer = new Conformer(settings.logger);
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
    return andThen(this.#callOrder.inTurn(definition, prepared), (draft) =>
      definition.isContract
        ? this.#conformer
            .for(connections, draft)
            .then((conform) => this.#storeOne(connections, conform(draft), options))
        : this.#storeOne(connections, draft, options),
    );
  }

  #storeOne(connections: Connections, draft: Draft, options: WriteOptions): Promise<OperationRecord> {
    const store = connections.readyStore;
    if (store && this.#isPlain(draft, options)) return this.#storePlain(store, draft);
    const convert = (row: Row): OperationRecord => recordOf(row, draft);
    return this.storeDrafts(connections, [draft], options, { convert }).then(([record]) => defined(record));
  }

  /** Checks all the items before it stores any. Resolves to their records, in order. */
  async scheduleMany(
    connections: Connections,
    definition: Definition,
    items: Iterable<ScheduleItem<unknown>>,
    options: WriteOptions,
  ): Promise<OperationRecord[]> {
    const drafts = await this.#callOrder.inTurn(definition, this.prepareMany(definition, items));
    if (definition.isContract && drafts[0]) {
      const conform = await this.#conformer.for(connections, drafts[0]);
      for (const [index, draft] of drafts.entries()) drafts[index] = conform(draft);
    }
    const compact = drafts.length > PART_SIZE ? compactor() : undefined;
    const convert = (row: Row, index: number): OperationRecord => {
      const record = recordOf(row, defined(drafts[index]));
      // The draft is let go, so that a long list is not in memory twice.
      drafts[index] = defined(drafts[0]);
      return compact?.(record) ?? record;
    };
    return this.storeDrafts(connections, drafts, options, { isList: true, convert });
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
        reject: (error) => fail(withIdsIfUnavailable([row.id], error)),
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
    const own = draft.features?.provisional ? (await this.#conformer.for(connections, draft))(draft) : draft;
    const lost = new Error('Another write got there first.');
    // The writes were decided on earlier reads, so committing them again could only lose again.
    const commit: Commit = async (target, transaction) =>
      (await target.commit([...transaction, ...writes])) || Promise.reject(lost);
    try {
      return (await this.storeDrafts(connections, [own], { tx }, { commit, convert: (row) => row }))[0];
    } catch (error) {
      if (error === lost) return undefined;
      throw error;
    }
  }

  /** Resolves to what `convert` makes of the stored row for each. */
  storeDrafts<Result>(
    connections: Connections,
    drafts: readonly Draft[],
    options: WriteOptions,
    storing: Storing<Result>,
  ): Promise<Result[]> {
    if (drafts.length === 0 || !isTracing()) return this.#store(connections, drafts, options, null, storing);
    return traceSchedule(drafts, !!storing.isList, (trace, onStored) => {
      const convert = (row: Row, index: number): Result => {
        onStored(row);
        return storing.convert(row, index);
      };
      return this.#store(connections, drafts, options, trace, { ...storing, convert });
    });
  }

  async #store<Result>(
    connections: Connections,
    drafts: readonly Draft[],
    options: WriteOptions,
    trace: string | null,
    { commit, convert }: Storing<Result>,
  ): Promise<Result[]> {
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
    // In a user's transaction an operation is not scheduled until the user commits, which Operant does not see.
    const announce = (row: Row): void => {
      if (isInUserTransaction) return;
      if (row.state !== 'waiting' || awaitsPermit(row)) events.emit('scheduled', row);
      if (row.state === 'waiting') events.emit('waiting', row);
    };
    const [ids, results]: [string[], Result[]] = [[], []];
    const size = isStoredInParts(drafts, !!target.checkRoom) ? PART_SIZE : drafts.length;
    if (size < drafts.length) await checkWholeList(access, drafts);
    const storePart = (part: readonly Draft[]): Promise<Row[]> => {
      const insertion: Insertion = {
        rows: part.map((draft) => awaitPermitIfDue(features.onCreate(create(draft, now, trace)))),
        drafts: part,
        access,
        isInUserTransaction,
        callerId: connections.fence?.operationId,
        writesFor: (rows) => rows.map(insertRow),
        inserterOf: () => undefined,
      };
      return features
        .insert(insertion, (complete) =>
          this.#strictOrder.insert(store.driver, complete, (inTurn) => insertRows(inTurn, target, announce)),
        )
        .catch((error: unknown) => {
          const later = drafts.slice(ids.length + part.length).map(({ id }) => id ?? newId(now));
          throw withIdsIfUnavailable([...ids, ...insertion.rows.map(({ id }) => id), ...later], error);
        });
    };
    while (results.length < drafts.length) {
      const rows = (await storePart(drafts.slice(results.length, results.length + size))).reverse();
      for (let row = rows.pop(); row; row = rows.pop()) {
        ids.push(row.id);
        results.push(convert(row, results.length));
      }
    }
    if (ids.length > 0) await confirmReplication?.(ids);
    return results;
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
