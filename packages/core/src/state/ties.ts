import type { List } from '../store/lists.ts';
import type { Moment } from '../time/when.ts';

/**
 * What ties an operation to a key, a schedule, a deadline, a limit, other operations or its steps. Plain JSON.
 * Most operations have none, and then none of those features costs them anything.
 */
export interface Ties {
  readonly key?: string;
  /** How long the key stays held after the end. */
  readonly uniqueFor?: number;

  /** The schedule that made it, by its entry's key, and the tick that it stands for. */
  readonly schedule?: string;
  readonly tick?: number;
  /** Two operations of one group that have this, and the same schedule, never hold places at once. */
  readonly solo?: true;

  /** A delay counts from the time for which it was scheduled. */
  readonly expires?: Moment;
  /** Both go when it starts. */
  readonly deadline?: number;

  /** What `by` of its limit gave. */
  readonly group?: string;
  /** The line in which its group waits for places. */
  readonly line?: string;

  /** Its dependencies, as `referenceTo` gives them. */
  readonly after?: List<string>;
  /** How many of those, from the first, are known to have ended. */
  readonly met?: number;
  readonly afterFailure?: 'run';
  /** Whether pruning has spared a dependency for its sake. */
  readonly spares?: true;
  /** The operations that await it, in the same form. */
  readonly dependants?: List<string>;
  /** Whether a dependant may be waiting for just this one. If none is, finishing tells nobody. */
  readonly watched?: true;
  /** Kept past its time, for a dependant. */
  readonly spared?: true;

  readonly steps?: List<readonly [name: string, result: string]>;
}

const TEXT = Symbol('text');

/** Ties seldom change, and their row is written many times. So they remember their text, which a copy does not get. */
function remember(ties: Ties, text: string): Ties & { readonly [TEXT]?: string } {
  return Object.defineProperty(ties, TEXT, { value: text });
}

export function encodeTies(ties: ReturnType<typeof remember>): string {
  return ties[TEXT] ?? (remember(ties, JSON.stringify(ties))[TEXT] as string);
}

export function decodeTies(text: string): Ties | null {
  return text ? remember(JSON.parse(text), text) : null;
}

export const IN_LINE = 'line';

export function awaitsOthers(ties: Ties | null): boolean {
  return ties?.after !== undefined && (ties.met ?? 0) < ties.after.length;
}
