import type { StoreGateway } from '../../commit/gateway.ts';
import type { Filter } from '../inspection/filter.ts';
import type { Status } from '../inspection/status.ts';

/** Programs may branch on these. Work does not run, or money may be owed, for as long as a critical one lasts. */
export const ATTENTION_LEVELS = {
  'no-operator': 'critical',
  'no-worker': 'critical',
  'unknown-class': 'critical',
  diverged: 'critical',
  'owed-undo': 'critical',
  'blocked-group': 'critical',
  'paused-queue': 'warning',
  late: 'warning',
  retrying: 'warning',
  failed: 'warning',
  'slow-class': 'warning',
  'old-transaction': 'warning',
  'failing-schedule': 'warning',
  'paused-schedule': 'warning',
  held: 'warning',
} as const;

export type AttentionKind = keyof typeof ATTENTION_LEVELS;

/** Something that needs a person. */
export interface Attention {
  readonly kind: AttentionKind;
  /** Tells the items of one kind apart, and stays the same for as long as the trouble lasts. It is empty where there is only one. */
  readonly subject: string;
  readonly level: 'critical' | 'warning';
  readonly message: string;
  /** What to do. Commands stand between backticks. */
  readonly remedy: string;
  /** How many operations it is about, which can be none. For the two kinds about schedules, how many of those. */
  readonly count: number;
  /** Set if counting was cut short, so that there are at least that many. */
  readonly isLowerBound: boolean;
  /** The earliest time for which the store shows the trouble. */
  readonly since: Date;
  /** Selects those operations, for `list`, `counts` and the bulk actions. */
  readonly filter: Filter;
}

/** What a check gives. `since` is the present if the store does not show it. */
export interface Found extends Pick<Attention, 'kind' | 'message' | 'remedy' | 'count' | 'filter'> {
  readonly subject?: string;
  readonly since: number | undefined;
  readonly isLowerBound?: boolean;
}

/** What every check is given. */
export interface Survey {
  readonly store: StoreGateway;
  readonly status: Status;
  readonly now: number;
}

/** Such as "2 operations have". `one` and `many` are what follows the number. */
export function amount(count: number, one: string, many: string, isLowerBound = false): string {
  return `${isLowerBound ? 'At least ' : ''}${count.toLocaleString('en')} ${count === 1 ? one : many}`;
}

/** A command to copy. A name from users' data stays one word of it. */
export function command(...words: readonly string[]): string {
  const quoted = words.map((word) => (/^[\w./=@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return `\`operant ${quoted.join(' ')}\``;
}
