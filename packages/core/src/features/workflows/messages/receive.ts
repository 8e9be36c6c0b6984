import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Eventual } from '../../../base/async/eventual.ts';
import { andThen } from '../../../base/async/eventual.ts';
import { defined, OperantError, show } from '../../../base/errors.ts';
import { checkKeys } from '../../../base/input/checks.ts';
import type { Duration } from '../../../base/time/duration.ts';
import type { Moment, When } from '../../../base/time/when.ts';
import { parseDurationOrWhen, timeOf } from '../../../base/time/when.ts';
import { decode } from '../../../base/values/codec.ts';
import { describeThrown } from '../../../base/values/thrown.ts';
import { withRetries } from '../../../commit/retries.ts';
import { readValues } from '../../../commit/value-list.ts';
import type { Payload } from '../../../definition/schema.ts';
import { checkSchema, validateWith } from '../../../definition/schema.ts';
import { withFeatureState } from '../../../model/transitions.ts';
import type { JournalEvent } from '../journal/events.ts';
import { isKind } from '../journal/events.ts';
import type { RowChange } from '../journal/journal.ts';
import type { WorkflowState } from '../journal/state.ts';
import type { Replay } from '../replay/replay.ts';
import { Task } from '../replay/task.ts';
import type { Ready } from '../replay/waits.ts';
import type { ReceiveUse } from './abandoned.ts';
import { unreadAfter } from './append.ts';
import type { Message, MessageDetails } from './inbox.ts';
import { valueIn } from './inbox.ts';
import type { OpenReceive, Receiver } from './receiver.ts';
import { schemaOfMessage } from './schemas.ts';

export interface ReceiveOptions<Value = unknown> {
  /** How long to wait, or until when. The result is then undefined. Default: for ever. */
  timeout?: Duration | When;
  /** Any Standard Schema. A message that it refuses is taken, and `receive` throws. Default: that of the class's `messages`. */
  schema?: StandardSchemaV1<unknown, Value>;
}

/** `this.receive()`. */
export class ReceiveTask extends Task {
  readonly isWork = false;
  readonly #use: ReceiveUse = { request: this, turn: this.replay.turn };
  readonly #timeout: Moment | undefined;
  readonly #ownSchema: StandardSchemaV1 | undefined;
  readonly #classSchema: StandardSchemaV1 | undefined;

  constructor(
    replay: Replay,
    private readonly receiver: Receiver,
    name: string,
    options: ReceiveOptions,
  ) {
    super(replay, 'receive', name, receiver.nextNumber(name));
    checkKeys('receive()', options, ['timeout', 'schema']);
    const { timeout, schema } = options;
    checkSchema(`schema of receive(${show(name)})`, schema);
    if (replay.purpose === 'onFailure') {
      const message = 'onFailure() cannot call this.receive(), because an operation that has failed takes no messages.';
      throw new OperantError('INVALID_CLASS', message);
    }
    this.#timeout =
      timeout === undefined ? undefined : parseDurationOrWhen(`timeout of receive(${show(name)})`, timeout);
    this.#ownSchema = schema;
    this.#classSchema = schemaOfMessage(this.run.definition, name);
    receiver.abandoned.add(name, this.#use);
  }

  /** It takes a message only while something awaits it. */
  override get isWanted(): boolean {
    return this.promise.isAwaited && !this.promise.hasLost;
  }

  override match(): Eventual<void> {
    const refusal = this.receiver.abandoned.check(this.name, this.#use);
    return refusal && !this.entry && !this.replay.isInert ? this.replay.fail(refusal) : super.match();
  }

  begin(): void {
    const { replay, run, receiver, name } = this;
    const opening = this.entry?.opening as JournalEvent<'receive'> | undefined;
    const until = opening ? opening.details.until : this.#timeout && timeOf(this.#timeout, run.store.clock.now());
    if (!opening) void replay.track(this.note({ kind: 'receive', until }).stored);
    const call: OpenReceive = { request: this, turn: this.#use.turn, until: until ?? Infinity };
    const readyFor = (message: Message | undefined, now: number): Ready | undefined => {
      if (message)
        return { at: message.details.at, index: message.index, isAlone: true, end: () => this.#take(call, message) };
      // The half millisecond puts a timeout after a message that was sent at that very time.
      return now >= call.until
        ? { at: call.until + 0.5, isAlone: true, end: () => this.#timeOut(call, now) }
        : undefined;
    };
    const subject = `the message ${show(name)}${until === undefined ? '' : `, until ${new Date(until).toISOString()}`}`;
    receiver.open(call);
    replay.waits.add({
      request: this,
      check: (now) => andThen(receiver.messageFor(call), (message) => readyFor(message, now)),
      describe: () => ({ subject, until, message: name }),
    });
  }

  protected override async resultOf([first]: readonly JournalEvent[]): Promise<unknown> {
    const event = defined(first);
    if (!isKind(event, 'received')) return undefined;
    const { message: kind, isEmpty } = event.details;
    try {
      return this.#given(await this.#parse(await this.journal.read(event), { kind, isEmpty }));
    } catch (error) {
      // Format 2 stored a message before it was checked, and `run()` may have caught this error then.
      const problem = `The message ${show(this.name)} that it has received no longer fits. ${describeThrown(error).message}`;
      if (kind !== undefined && !this.entry?.isWaived) this.replay.diverge({ entry: this, problem });
      throw error;
    }
  }

  #given({ value }: Payload): unknown {
    this.receiver.abandoned.onMessage(this.#use, this.replay.answers);
    return value;
  }

  /** A message with no value is checked as undefined by its class's schema, and is given as `true`. */
  async #parse(text: string, { kind, isEmpty }: Pick<MessageDetails, 'kind' | 'isEmpty'>): Promise<Payload> {
    const input = decode(text);
    const validate = async (schema: StandardSchemaV1, value: unknown): Promise<Payload> =>
      validateWith(schema, value, 'value', `the message ${show(this.name)}`);
    if (this.#ownSchema) return validate(this.#ownSchema, input);
    const schema = this.#classSchema;
    if (!schema) return { value: input };
    // Format 2 did not tell `true` from no value.
    const mayBeEmpty = kind === undefined && input === true;
    const { value } = await validate(schema, isEmpty ? undefined : input).catch((error: unknown) =>
      mayBeEmpty ? validate(schema, undefined) : Promise.reject(error),
    );
    return { value: value === undefined ? true : value };
  }

  async #take(call: OpenReceive, message: Message): Promise<boolean> {
    const { run, replay, receiver } = this;
    const { kind, isEmpty } = message.details;
    const text = valueIn(
      message.details,
      defined((await withRetries(run.retries, () => readValues(run.store, [message])))[0]),
    );
    const parsed = await this.#parse(text, message.details).catch((error: unknown) => ({ error }));
    // An answer that has come meanwhile may close this call.
    if (!replay.isCaughtUp || !this.isWanted) return false;
    receiver.take(message);
    const details = { message: kind, isEmpty };
    const count: RowChange = (row) => {
      const state: WorkflowState = unreadAfter(row.features, [kind], -1);
      return withFeatureState(row, kind === 'inherited' ? { ...state, passesOnInherited: true } : state);
    };
    if ('error' in parsed)
      this.answerWithError(
        parsed.error,
        run.store.clock.now(),
        this.note({ kind: 'refused', ...details }, '', count).stored,
      );
    else {
      const { event, stored } = this.note({ kind: 'received', ...details }, text, count);
      this.answerWith(event, () => stored.then(() => this.#given(parsed)));
    }
    receiver.close(call);
    return true;
  }

  /** The row is read first, because a message may have come in time and not have been seen. */
  async #timeOut(call: OpenReceive, now: number): Promise<boolean> {
    const { receiver, replay } = this;
    if (receiver.seenUpTo < call.until) {
      await this.run.refresh();
      receiver.seenUpTo = now;
      return false;
    }
    if (!replay.isCaughtUp) return false;
    const { event, stored } = this.note({ kind: 'timed out' });
    this.answerWith(event, () => stored);
    receiver.close(call);
    return true;
  }
}
