import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Eventual } from '../../base/async/eventual.ts';
import { andThen } from '../../base/async/eventual.ts';
import { defined, OperantError, show } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { Moment, When } from '../../base/time/when.ts';
import { parseDurationOrWhen, timeOf } from '../../base/time/when.ts';
import { withRetries } from '../../commit/retries.ts';
import { readValues } from '../../commit/value-list.ts';
import { checkSchema, validateWith } from '../../definition/schema.ts';
import type { Answer, JournalEvent, Purpose } from '../steps/index.ts';
import { isKind } from '../steps/index.ts';
import type { Ready, Waiter, Waits } from '../waits/index.ts';
import type { Message } from './inbox.ts';
import { readInbox } from './inbox.ts';

export interface ReceiveOptions<Value = unknown> {
  /** How long to wait, or until when. The result is then undefined. Default: for ever. */
  timeout?: Duration | When;
  /** Any Standard Schema. A message that it refuses is taken, and `receive` throws. */
  schema?: StandardSchemaV1<unknown, Value>;
}

/** A call of `receive` that has no answer yet. */
interface Call {
  readonly name: string;
  readonly number: number;
  /** How many answers the run had been given when it made the call. */
  readonly turn: number;
  readonly until: number | undefined;
  readonly schema: StandardSchemaV1 | undefined;
}

/** `this.receive()`, for one call of `run()`. */
export class Receiver {
  /** By name, how many calls the run has made. */
  readonly #calls = new Map<string, number>();
  /** By name, the calls that wait, with the next to get a message first. */
  readonly #waiting = new Map<string, (Call & { readonly waiter: Waiter })[]>();
  /** By name, the messages that were read from the inbox. */
  readonly #messages = new Map<string, Message[]>();
  /** By name, how many of those the journal has. */
  #received: Map<string, number> | undefined;
  #read = 0;
  #reading: Promise<void> | undefined;
  /** A time before which every message that was sent is in the row as this run has seen it. */
  #seenUpTo = -Infinity;

  constructor(private readonly waits: Waits) {}

  receive(name: string, options: ReceiveOptions): Promise<unknown> {
    const { replay } = this.waits;
    const { journal, run } = replay;
    return this.waits.wait('receive', async () => {
      const timeout = checkReceive(name, options, replay.purpose);
      const number = (this.#calls.get(name) ?? 0) + 1;
      replay.useName('receive', name, `${number} ${name}`);
      this.#calls.set(name, number);
      const [turn, { schema }] = [replay.answers, options];
      await journal.load();
      const answered = journal.last('received', name, number) ?? journal.last('timed out', name, number);
      if (answered) return this.#answerFrom(answered, schema);
      const stored = journal.last('receive', name, number);
      if (replay.purpose === 'undo') {
        const forgotten =
          journal.lastForgotten('received', name, number) ?? journal.lastForgotten('timed out', name, number);
        return forgotten ? this.#answerFrom(forgotten, schema) : stored ? undefined : replay.passOverIfNew();
      }
      replay.checkNotOver(name);
      const until = stored ? stored.details.until : timeout && timeOf(timeout, run.store.clock.now());
      if (!stored) await journal.add({ name, details: { kind: 'receive', number, until } });
      return this.#waiterFor({ name, number, turn, until, schema });
    });
  }

  /**
   * A call that lost a race is not always known to have. So the calls of a later turn come first, and those of one turn in order.
   */
  #waiterFor(call: Call): Waiter {
    const { name, until } = call;
    const subject = `the message ${show(name)}${until === undefined ? '' : `, until ${new Date(until).toISOString()}`}`;
    const waiter: Waiter = {
      check: (now, isOpen) => andThen(this.#readInbox(), () => this.#check(call, now, isOpen)),
      describe: () => ({ subject, until, message: name }),
    };
    const calls = this.#waiting.get(name) ?? [];
    const place = calls.findIndex(
      ({ turn, number }) => turn < call.turn || (turn === call.turn && number > call.number),
    );
    calls.splice(place < 0 ? calls.length : place, 0, Object.assign(call, { waiter }));
    this.#waiting.set(name, calls);
    return waiter;
  }

  #check(call: Call, now: number, isOpen: (waiter: Waiter) => boolean): Ready | undefined {
    const { name, until = Infinity } = call;
    const message = this.#messages.get(name)?.[this.#countReceived(name)];
    const taker =
      message &&
      this.#waiting.get(name)?.find((other) => isOpen(other.waiter) && message.details.at <= (other.until ?? Infinity));
    if (message && taker === call)
      return { at: message.details.at, isAlone: true, end: () => this.#take(call, message) };
    // The half millisecond puts a timeout after a message that was sent at that very time.
    return now >= until ? { at: until + 0.5, isAlone: true, end: () => this.#timeOut(call, now) } : undefined;
  }

  async #take(call: Call, message: Message): Promise<Answer> {
    const { journal, run } = this.waits.replay;
    const { name, number } = call;
    const [value] = await withRetries(run.retries, () => readValues(run.store, [message]));
    const count = this.#countReceived(name);
    const event = await journal.add({ name, value, details: { kind: 'received', number } });
    this.#received?.set(name, count + 1);
    return this.#end(call, event);
  }

  /** The row is read first, because a message may have come in time and not have been seen. */
  async #timeOut(call: Call, now: number): Promise<Answer | undefined> {
    const { journal, run } = this.waits.replay;
    if (this.#seenUpTo >= defined(call.until))
      return this.#end(
        call,
        await journal.add({ name: call.name, details: { kind: 'timed out', number: call.number } }),
      );
    await run.refresh();
    this.#seenUpTo = now;
    return undefined;
  }

  #end(call: Call, event: JournalEvent): Answer {
    this.#waiting.set(
      call.name,
      defined(this.#waiting.get(call.name)).filter((other) => other !== call),
    );
    return this.#answerFrom(event, call.schema);
  }

  #answerFrom(event: JournalEvent, schema: StandardSchemaV1 | undefined): Answer {
    const { replay } = this.waits;
    const answer = replay.answerOf(event);
    if (isKind(event, 'timed out')) {
      const events = [event, ...replay.journal.all('receive', event.name, event.details.number)];
      return { index: event.index, result: () => replay.setbacks.note({ kind: 'timeout', events }) };
    }
    if (!schema) return answer;
    const result = async (): Promise<unknown> => {
      const input = await answer.result();
      try {
        return (await validateWith(schema, input, 'value', `the message ${show(event.name)}`)).value;
      } catch (error) {
        replay.setbacks.note({ kind: 'bad message', error, events: [event] });
        throw error;
      }
    };
    return { index: event.index, result };
  }

  #countReceived(name: string): number {
    const { events } = this.waits.replay.journal;
    if (!this.#received) {
      this.#received = new Map();
      for (const event of events)
        if (isKind(event, 'received')) this.#received.set(event.name, this.#countReceived(event.name) + 1);
    }
    return this.#received.get(name) ?? 0;
  }

  /** Reads the messages that the row has gained. All waiting calls share that read. */
  #readInbox(): Eventual<void> {
    const { row, store, retries } = this.waits.replay.run;
    if (this.#read >= (row.features?.inbox?.length ?? 0)) return;
    const read = async (): Promise<void> => {
      for (const message of await withRetries(retries, () => readInbox(store, row, this.#read))) {
        this.#messages.get(message.name)?.push(message) ?? this.#messages.set(message.name, [message]);
        this.#read++;
      }
      this.#reading = undefined;
    };
    this.#reading ??= read();
    return this.#reading;
  }
}

/** Gives the timeout. */
function checkReceive(name: string, options: ReceiveOptions, purpose: Purpose): Moment | undefined {
  checkKeys('receive()', options, ['timeout', 'schema']);
  checkSchema(`schema of receive(${show(name)})`, options.schema);
  if (purpose === 'onFailure')
    throw new OperantError(
      'INVALID_CLASS',
      'onFailure() cannot call this.receive(), because an operation that has failed takes no messages.',
    );
  return options.timeout === undefined
    ? undefined
    : parseDurationOrWhen(`timeout of receive(${show(name)})`, options.timeout);
}
