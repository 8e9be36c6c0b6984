/** Rule 2, new work begins only when the replay has met the whole journal: this keeps track of what it has not met. */

import { show } from '../../../base/errors.ts';
import type { JournalEntry } from '../journal/entry.ts';
import type { Request } from './request.ts';
import { titleOf } from './request.ts';

const ENTRIES_SHOWN = 3;

/** How the code differs from a journal. */
export interface Divergence {
  /** The stored step or wait that the code does not match. */
  readonly entry: Pick<Request, 'type' | 'name'>;
  /** One or more sentences. */
  readonly problem: string;
}

export class Unmet {
  /** The entries that the code must still ask for, oldest first. */
  readonly required: Set<JournalEntry>;
  /** A stored error whose class is not among its step's `errors`, if that is the latest answer of the replay. */
  lostClass: { readonly name: string; readonly request: Request } | undefined;
  /** Those of format 2, which the code need not ask for. */
  readonly #optional: Set<JournalEntry>;
  readonly #hasRedone: boolean;
  #newestMet = -1;

  constructor(entries: readonly JournalEntry[]) {
    const isOptional = ({ isOlder, isWaived, isInEffect }: JournalEntry): boolean => isOlder && isInEffect && !isWaived;
    this.required = new Set(entries.filter(({ isRequired }) => isRequired));
    this.#hasRedone = entries.some(({ isUnplaced, isRequired }) => isUnplaced && isRequired);
    this.#optional = new Set(entries.filter(isOptional));
  }

  meet(entry: JournalEntry): void {
    if (this.required.delete(entry) || this.#optional.delete(entry))
      this.#newestMet = Math.max(this.#newestMet, entry.index);
  }

  /** Whether an earlier attempt got further than the replay has come. */
  get isBehind(): boolean {
    return this.required.size > 0 || [...this.#optional].some(({ index }) => index > this.#newestMet);
  }

  /** `instead` says what `run()` did, as in "returned". Gives undefined if nothing is missing. */
  divergence(instead: string): Divergence | undefined {
    const missing = [...this.required];
    const [entry] = missing;
    if (!entry) return undefined;
    const more = missing.length > ENTRIES_SHOWN ? ` and ${missing.length - ENTRIES_SHOWN} more` : '';
    const stored = missing.slice(0, ENTRIES_SHOWN).map(titleOf).join(', ') + more;
    return { entry, problem: `run() ${instead} before it came to what is stored: ${stored}.${this.advice}` };
  }

  /** A further sentence, if the likely cause of a divergence is known. */
  get advice(): string {
    const { name, request } = this.lostClass ?? {};
    return request
      ? ` The stored error of ${show(request.name)} is no longer a ${name}: list that class, with { errors: [${name}] }.`
      : this.#hasRedone
        ? ' A step that its retry did again may have had another outcome.'
        : '';
  }
}
