import { defined } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Row } from '../model/row.ts';
import { waitlistOf } from '../model/row.ts';
import { idInTerm, markOfTerm, scheduledForWaitlistsAfter, subjectInTerm } from '../model/terms.ts';

/** A page is crowded if it has few waitlists, or they have many rows each. */
const FEW_WAITLISTS = 16;
const MANY_ROWS = 16;
const TERMS_IN_A_READ = 64;
const MOST_READS = 16;

/**
 * Due operations are found oldest first, so one tenant's burst would hold up every tenant that comes after it. While a
 * few waitlists crowd the pages, this goes round the others by name, and finds the first due operations of each.
 */
export class WaitlistRotation {
  /** The waitlist that was looked at last. */
  #last = '';

  constructor(private readonly store: StoreGateway) {}

  /** Resolves to rows of waitlists that the page has none of. They may have changed since they were found. */
  async dueOfOthers(page: readonly Row[], upTo: number): Promise<(Row | undefined)[]> {
    const inPage = new Set(page.map(waitlistOf));
    // A page can also be short because its payloads are large.
    if (inPage.size > FEW_WAITLISTS && page.length <= inPage.size * MANY_ROWS) return [];
    const ids: string[] = [];
    for (let reads = 0; reads < MOST_READS; reads++) {
      const [terms = []] = await this.store.driver.terms([scheduledForWaitlistsAfter(this.#last, TERMS_IN_A_READ)]);
      ids.push(
        ...terms.filter((term) => markOfTerm(term).at <= upTo && !inPage.has(subjectInTerm(term))).map(idInTerm),
      );
      this.#last = terms.length < TERMS_IN_A_READ ? '' : subjectInTerm(defined(terms.at(-1)));
      if (this.#last === '') break;
    }
    return ids.length > 0 ? this.store.readToRun(ids) : [];
  }
}
