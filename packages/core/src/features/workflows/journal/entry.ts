import type { JournalEvent, TaskType } from './events.ts';
import { isKind } from './events.ts';

export function keyOf(type: TaskType, name: string, number: number | undefined): string {
  return `${type}\t${number ?? ''}\t${name}`;
}

/** Above the index of any event. */
const UNPLACED = 1e9;

/** What the journal knows of one step, wait, call or patch. `apply` is all that an event means for it. */
export class JournalEntry {
  /** The event that began a wait or a call. */
  opening: JournalEvent<'sleep' | 'receive' | 'call'> | undefined;
  /** The errors that `run()` has acted on. A step's name can be used again after each. */
  errors: JournalEvent<'threw'>[] = [];
  /** What a replay is given. The outcomes of a call can take several events. */
  answer: readonly JournalEvent[] | undefined;
  /** An answer that was undone or taken out. */
  formerAnswer: readonly JournalEvent[] | undefined;
  /** An answer that was undone, for as long as the replay that finds undos may have to get past it. */
  undoneAnswer: readonly JournalEvent[] | undefined;
  /** The order of the last answer that `run()` had when it asked for this. */
  follows: number;

  /** Set while it has an undo that has not been done: the index by which undos are put in order. */
  owedAt: number | undefined;
  /** The round in which its undo was given up. */
  givenUpIn: number | undefined;
  /** Set while the work of a step may or may not have taken effect: when that work was first begun. */
  unknownSince: number | undefined;
  /** The failed tries of a step since its last answer, stored error or retry by hand. */
  failures: JournalEvent<'failed'>[] = [];
  /** Whether the step has thrown since it got its present idempotency key. */
  hasThrown = false;
  /** How many times it has been given a new idempotency key. */
  renewals = 0;

  /** The parts of the list of a call's children, once that is whole. */
  children: readonly JournalEvent[] | undefined;
  /** The class and the digest of the payloads that the call must be asked for with. */
  request: { readonly class: string; readonly digest?: string } | undefined;
  /** Whether the failed and canceled children of a call are to be retried before it is waited for. */
  isRetryDue = false;
  isClosed = false;

  /** For a step within others, the name of the outermost. */
  within: string | undefined;
  /** Set once a person has freed the code from asking for it. */
  isWaived = false;
  #parts: JournalEvent[] = [];

  constructor(
    readonly type: TaskType,
    readonly name: string,
    /** Its place in the order of `run()`: the index of its first event, or of its first since `unplace`. */
    public index: number,
    /** Set if it began in format 1 or 2. */
    readonly isOlder: boolean,
    /** How many rewinds there had been when it began. */
    readonly rewinds: number,
  ) {
    this.follows = index;
  }

  /** Whether `run()` has got an answer from it, or has work going on in it. */
  get isInEffect(): boolean {
    const isUnderWay = this.owedAt !== undefined || this.failures.at(-1)?.details.retryAt !== undefined;
    return !!(this.answer || this.opening) || this.errors.length > 0 || isUnderWay;
  }

  get isUnplaced(): boolean {
    return this.index >= UNPLACED;
  }

  get isNested(): boolean {
    return this.within !== undefined;
  }

  /** Whether code that does not ask for it has diverged. */
  get isRequired(): boolean {
    return this.isInEffect && !this.isOlder && !this.isNested && !this.isWaived && this.type !== 'patch';
  }

  /** Whether it is work that has, or may have, changed something outside the operation, and that was not undone. */
  get hasEffects(): boolean {
    if (this.type === 'step') return !!this.answer || this.unknownSince !== undefined;
    if (!this.opening || !isKind(this.opening, 'call') || this.isClosed) return false;
    return this.answer ? this.failedChildren !== this.opening.details.count : this.errors.length === 0;
  }

  /** Undefined where the outcomes are not known without reading them, as in format 2. */
  get failedChildren(): number | undefined {
    const last = this.answer?.at(-1);
    return last && isKind(last, 'outcomes') ? last.details.failures : 0;
  }

  apply(event: JournalEvent): void {
    const { index, details } = event;
    if (this.isUnplaced) this.index = index;
    this.within ??= details.within;
    switch (details.kind) {
      case 'begun':
        this.follows = details.follows ?? index;
        this.owedAt = index;
        this.unknownSince = details.at;
        return;
      case undefined:
      case 'step':
        if (this.owedAt === undefined) this.follows = details.follows ?? index;
        this.answer = [event];
        this.owedAt = details.hasUndo || this.owedAt !== undefined ? index : undefined;
        [this.unknownSince, this.failures, this.hasThrown] = [undefined, [], false];
        return;
      case 'failed':
        this.failures.push(event as JournalEvent<'failed'>);
        this.hasThrown = true;
        this.unknownSince = details.isUnknown ? (this.unknownSince ?? details.startedAt) : undefined;
        if (!details.isUnknown) this.owedAt = undefined;
        return;
      case 'threw':
        this.errors.push(event as JournalEvent<'threw'>);
        [this.failures, this.hasThrown] = [[], true];
        return;
      case 'undone':
        return void this.markUndone();
      case 'undo given up':
        this.givenUpIn = details.round;
        return;
      case 'call':
        this.takeOutAnswer();
        [this.opening, this.request, this.children] = [event as JournalEvent<'call'>, details, undefined];
        [this.follows, this.owedAt] = [details.follows ?? index, details.hasUndo && index];
        [this.isRetryDue, this.isClosed] = [false, false];
        return;
      case 'sleep':
      case 'receive':
        this.opening = event as JournalEvent<'sleep' | 'receive'>;
        return;
      case 'children':
      case 'outcomes':
        return void this.#addPart(event as JournalEvent<'outcomes'>);
      case 'retried':
        this.takeOutAnswer();
        [this.isRetryDue, this.isClosed] = [false, false];
        if ((this.opening as JournalEvent<'call'>).details.hasUndo) this.owedAt = index;
        return;
      case 'closed':
        [this.owedAt, this.isClosed, this.isRetryDue] = [undefined, true, true];
        return;
      case 'matched':
        this.isWaived = false;
        if (details.class !== undefined) this.request = { class: details.class, digest: details.digest };
        return;
      case 'woke':
      case 'received':
      case 'timed out':
      case 'patch':
        this.answer = [event];
    }
  }

  /** For when `run()` may take another way than before. Until it is asked for again, it comes after all that has been. */
  unplace(): void {
    this.index += UNPLACED;
  }

  markUndone(): void {
    this.undoneAnswer = this.answer;
    this.takeOutAnswer();
    [this.owedAt, this.unknownSince, this.opening, this.children] = [undefined, undefined, undefined, undefined];
    [this.failures, this.hasThrown] = [[], false];
    this.renewals++;
  }

  takeOutAnswer(): void {
    [this.formerAnswer, this.answer] = [this.answer ?? this.formerAnswer, undefined];
  }

  /** A crash can leave the first parts of a list behind, so a list counts only once it is whole. */
  #addPart(event: JournalEvent<'children' | 'outcomes'>): void {
    const { kind, from, count, failures } = event.details;
    if (from === 0) this.#parts = [];
    this.#parts.push(event);
    if (from + count !== (this.opening as JournalEvent<'call'>).details.count) return;
    if (kind === 'children') this.children = this.#parts;
    else {
      this.answer = this.#parts;
      if (this.owedAt !== undefined) this.owedAt = failures ? undefined : event.index;
    }
  }
}
