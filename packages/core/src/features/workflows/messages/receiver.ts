import type { Eventual } from '../../../base/async/eventual.ts';
import { withRetries } from '../../../commit/retries.ts';
import type { Replay } from '../replay/replay.ts';
import type { Request } from '../replay/request.ts';
import { AbandonedReceives } from './abandoned.ts';
import type { Message } from './inbox.ts';
import { cursorOf, InboxReader } from './inbox.ts';

/** A call of `receive` that is open. */
export interface OpenReceive {
  readonly request: Request;
  readonly turn: number;
  readonly until: number;
}

/** What the calls of `receive` in one call of `run()` share: the unread messages, and who gets each. */
export class Receiver {
  readonly abandoned = new AbandonedReceives();
  /** A time before which every message that was sent is in the row as this run has seen it. */
  seenUpTo = -Infinity;
  /** By name, how many calls the run has made. */
  readonly #counts = new Map<string, number>();
  /** By name, with the next to get a message first. */
  readonly #open = new Map<string, OpenReceive[]>();
  readonly #unread = new Map<string, Message[]>();
  #latestAt = 0;
  #reader: InboxReader | undefined;
  #reading: Promise<void> | undefined;

  constructor(private readonly replay: Replay) {}

  nextNumber(name: string): number {
    const number = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, number);
    return number;
  }

  /** Calls that are made together get their messages in order. A later one comes before those, which may have lost a race of format 2. */
  open(call: OpenReceive): void {
    const calls = this.#open.get(call.request.name) ?? [];
    calls.splice(calls.findLastIndex(({ turn }) => turn >= call.turn) + 1, 0, call);
    this.#open.set(call.request.name, calls);
  }

  close(call: OpenReceive): void {
    const calls = this.#open.get(call.request.name) ?? [];
    calls.splice(calls.indexOf(call), 1);
  }

  /** The oldest unread message of the call's name, if it came in time for this call and no other has a better claim. */
  messageFor(call: OpenReceive): Eventual<Message | undefined> {
    const { name } = call.request;
    const message = this.#unread.get(name)?.[0];
    if (!message) return this.#readMore()?.then(() => this.messageFor(call));
    const taker = this.#open.get(name)?.find(({ request, until }) => request.isWanted && message.details.at <= until);
    return taker === call ? message : undefined;
  }

  take({ name }: Message): void {
    this.#unread.get(name)?.shift();
  }

  /** Gives undefined if all of the inbox has been read. All open calls share a read. */
  #readMore(): Promise<void> | undefined {
    const { run, journal } = this.replay;
    const inbox = run.row.features?.inbox;
    if (!inbox) return undefined;
    this.#reader ??= new InboxReader(run.store, cursorOf(run.row, journal.history.taken));
    const reader = this.#reader;
    const read = async (): Promise<void> => {
      for (const message of await withRetries(run.retries, () => reader.readPart(inbox))) {
        // The clocks of two senders can differ by a little, and the inbox has the true order.
        this.#latestAt = Math.max(this.#latestAt, message.details.at);
        const own = { ...message, details: { ...message.details, at: this.#latestAt } };
        if (!own.isRead) this.#unread.get(own.name)?.push(own) ?? this.#unread.set(own.name, [own]);
      }
      this.#reading = undefined;
    };
    if (reader.hasMoreIn(inbox)) this.#reading ??= read();
    return this.#reading;
  }
}
