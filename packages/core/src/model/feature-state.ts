import type { Moment } from '../base/time/when.ts';
import { cacheByText } from '../base/values/cache-by-text.ts';

/**
 * A list that only grows. The newest items are in the row, and each full page before them is an entry. So a short list
 * costs no write of its own, and a long one is never rewritten. `commit/paged-list.ts` reads and writes it.
 */
export interface PagedList<Item> {
  readonly length: number;
  readonly tail: readonly Item[];
  /** Set once the list has pages. The key of a page is this name and its number. */
  readonly pages?: readonly [name: string, size: number];
}

/**
 * What features store on an operation: one flat JSON object, whose keys are part of the stored formats. Most operations
 * have none, and then the features cost them nothing.
 *
 * This type has only the keys that the state machine, the indexes or the public record read. A feature declares its
 * other keys in its own folder, as optional members of an interface that extends this one.
 */
export interface FeatureState {
  /** What the schema's defaults gave when the operation was scheduled, encoded. */
  readonly defaults?: string;
  /** Set on what a contract has stored, until an Operator has applied the rules of the class itself. */
  readonly provisional?: Provisional;
  /** If that showed that its key was held, the id of the operation that does the work in its place. */
  readonly duplicateOf?: string;
  /** The latest start. A delay counts from the time for which the operation was scheduled. */
  readonly expires?: Moment;
  /** `expires` as a time. The first claim clears both, because only the first attempt has a deadline. */
  readonly deadline?: number;
  /** The name of its group's lane. */
  readonly lane?: string;
  /** Set if the operation is in that lane so that it does not overlap with others from the same source. */
  readonly solo?: true;
  /** The key of the schedule that made it. */
  readonly schedule?: string;
  /** For each of the `shared` limits of its policy, the group that it belongs to. */
  readonly groups?: readonly (string | null)[];
  /** Only operations with the same text here are in a batch together. */
  readonly batch?: string;
  /** Under strict order, it is sorted as if its position began with this. See `orderTimeOf`. */
  readonly turn?: string;
  /** The operations that must end before this one may start, as `referenceTo` gives them. */
  readonly after?: PagedList<string>;
  /** How many of `after`, from the first, are known to have ended. */
  readonly met?: number;
  /** Set while an ended operation must be kept past its time, which takes it out of the lanes that are pruned. */
  readonly spared?: true;
  /** Operations are indexed by these two, as they are by their tags. */
  readonly key?: string;
  /** The id of the operation that this one was made for. */
  readonly parent?: string;

  /** What the operation waits for while it is suspended. It is left behind when the operation goes on. */
  readonly wait?: Wait;
  /** The messages that were sent to it. */
  readonly inbox?: PagedList<unknown>;
  /** What the runs before its last `continueWith` have received of that inbox. */
  readonly inboxCursor?: InboxCursor;
  /** How many of its messages have not been received, and how many of those were sent with `start`. */
  readonly unread?: number;
  readonly toHandOver?: number;
  /** Its journal: the steps, waits and children of its runs. */
  readonly steps?: PagedList<unknown>;
  /** How many times a person has set it going again since its journal began. */
  readonly round?: number;
  /** Set by a retry by hand, and by `app.proceed`, until an attempt has noted that in the journal. */
  readonly isRetried?: true;
  readonly isWaived?: true;
  /** Set while the code does not match its journal. */
  readonly diverged?: Diverged;
  /** How often it has started afresh by `continueWith`, and how often its key has given it new work after a start. */
  readonly continued?: number;
  readonly replaced?: number;
  /** On a child: `continued` of its parent when it was made. */
  readonly parentContinued?: number;
  /** Set between the attempts of a workflow that no other of its ordered group, or of its schedule, may run within. */
  readonly hasBegun?: true;
  /** How many of its steps and calls have an undo and are not undone. It stays, at 0, once it has had one. */
  readonly undos?: number;
  /** Set on a running operation that has been canceled, until its attempt has stored the steps that were under way. */
  readonly isCanceling?: true;
  readonly cancelReason?: string;
  readonly cleanup?: Cleanup;
  /** On an operation that has ended with tasks of its cleanup given up: its reason, without the words on those. */
  readonly ownReason?: string;
  // Only the public record reads these.
  readonly group?: string;
  readonly tick?: number;
  /** How many steps are done. Without it, the journal has nothing but steps. */
  readonly stepsDone?: number;
  /** How many children its runs have asked for. */
  readonly children?: number;
}

export interface Provisional {
  /** The options that the call itself gave, and that therefore go before the class's. */
  readonly own: readonly string[];
  /** The contract's rules. It is not stored with an operation. */
  readonly rules?: Readonly<Record<string, string>>;
}

export interface InboxCursor {
  /** The messages before this index have all been received. */
  readonly from: number;
  /** By name, how many of the others have. */
  readonly received: readonly (readonly [name: string, count: number])[];
}

export interface Diverged {
  readonly since: number;
  readonly problem: string;
}

/** A suspended operation goes on as soon as any one of these is over. */
export interface Wait {
  /** When it was suspended. */
  readonly since: number;
  readonly until?: number;
  /** `seen` is how many messages the inbox had when the run last looked. */
  readonly messages?: { readonly names: readonly string[]; readonly seen: number };
  readonly children?: readonly ChildWait[];
  /** Set if it waits for the next try of a step: what the last try threw, and when the first began. */
  readonly error?: { readonly name: string; readonly message: string; readonly code?: string; readonly at: number };
}

/** A wait for all the children of one call. They are looked at from the last to the first. */
export interface ChildWait {
  /** The name of the call. It is empty for an operation that is awaited outside any call. */
  readonly name: string;
  /** How many, from the first, have not been seen to end. */
  readonly left: number;
  /** The reference of the last of those. */
  readonly last: string;
}

/** Set on an operation that has failed or was canceled, until its undos and its `onFailure` are done. See `cleanup.ts`. */
export interface Cleanup {
  /** The state in which it then ends. */
  readonly outcome: 'failed' | 'canceled';
  /** The reason with which it then ends. */
  readonly reason?: string;
  /** Why the last try of the present task failed. */
  readonly error?: string;
  /** A sentence for each task that was given up. */
  readonly givenUp?: string;
  readonly skipsOnFailure?: true;
  /** Set if the run crashed or timed out. A replay then goes no further than it must, so that it does not do the same. */
  readonly stopsAtLastUndo?: true;
  /** Set for a rewind, which undoes only the journal's entries from this index on, and then runs again. It ends as `outcome` only if an undo is given up. */
  readonly rewindTo?: number;
  /** Set for a retry that must first do the undos that are owed. It is a rewind that takes nothing out of the journal. */
  readonly keepsJournal?: true;
  /** Set if a person has done the undos, so that they are only noted. */
  readonly isByHand?: true;
  /** Set if it was canceled during a rewind. */
  readonly cancelsAfter?: true;
}

/** Stands for the feature state of a row that has none. */
export const NO_FEATURE_STATE: FeatureState = Object.freeze({});

/** Whether an operation must still wait for others to end. */
export function isBlocked(features: FeatureState | null): boolean {
  return features?.after !== undefined && (features.met ?? 0) < features.after.length && !features.cleanup;
}

/** Makes `new` give back its argument, so that a subclass adds its private fields to an existing object. */
class Extension {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is the purpose of this class.
    return target;
  }
}

/**
 * Feature state seldom changes while its row is written many times, so it caches its JSON. A private field is not copied
 * when the state is spread into a changed one, and is several times quicker to add than a hidden property.
 */
class TextCache extends Extension {
  readonly #text: string;

  constructor(features: FeatureState, text: string) {
    super(features);
    this.#text = text;
  }

  static textOf(features: FeatureState): string {
    return (#text in features ? features : new TextCache(features, JSON.stringify(features))).#text;
  }
}

export function encodeFeatureState(features: FeatureState): string {
  return TextCache.textOf(features);
}

/** Rows that are read together often have the same state, as the children of one call do, and can then share one object. */
let lastDecoded: { readonly text: string; readonly features: FeatureState | null } = { text: '', features: null };

export function decodeFeatureState(text: string): FeatureState | null {
  if (!text) return null;
  if (text === lastDecoded.text) return lastDecoded.features;
  const features = text.startsWith(OF_A_GROUP) ? parseShared(text) : parse(text);
  lastDecoded = { text, features };
  return features;
}

function parse(text: string): FeatureState {
  const features: FeatureState = JSON.parse(text);
  new TextCache(features, text);
  return features;
}

/** How the state begins that most operations of a group have, and nothing else. Slots read those of many groups in turn. */
const OF_A_GROUP = '{"group":';
const parseShared = cacheByText(parse);
