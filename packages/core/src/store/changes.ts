import { defined } from '../base/errors.ts';
import { isInLane, laneOf, shareLane } from '../model/lanes.ts';
import type { Row } from '../model/row.ts';
import { listedAt, referenceTo, STATES } from '../model/row.ts';
import { keepsTerms, mayHaveTerms, termsOf } from '../model/terms.ts';
import type { Changes, ClaimChange, CountChange, LaneChange } from '../ports/storage.ts';
import type { EntryWrite, RowWrite, Transaction } from '../ports/store.ts';
import { FLOW_PERIOD_MS, HINTED_WITHIN_MS } from '../ports/store.ts';
import { hasHistory, historyWrites } from './history.ts';
import type { LongParts } from './row-text.ts';
import {
  contentsOf,
  detailsOf,
  encodeBody,
  encodeHead,
  IN_HEAD,
  isLongContents,
  isLongDetails,
  needsNoHead,
  valueKey,
} from './row-text.ts';

/** The latest groups are searched for one that a row fits, because a batch has few and alike rows come together. */
const GROUPS_SEARCHED = 8;

interface LaneGroup extends LaneChange {
  readonly sample: Row;
}

/** Turns transactions into what a storage applies. Rows that move alike share one change of a lane, a lease or a count. */
export class ChangeSet implements Changes {
  readonly inserted: Changes['inserted'] = { ids: [], heads: [], bodies: [] };
  readonly updated: Changes['updated'] = { ids: [], tokens: [], heads: [] };
  readonly deleted: Changes['deleted'] = { ids: [], tokens: [] };
  readonly replaced: Changes['replaced'] = { ids: [], bodies: [] };
  readonly lanesLeft: LaneGroup[] = [];
  readonly lanesEntered: LaneGroup[] = [];
  readonly claimsMade: ClaimChange[] = [];
  readonly claimsEnded: ClaimChange[] = [];
  readonly termsRemoved: string[] = [];
  readonly termsAdded: string[] = [];
  readonly valuesRemoved: string[] = [];
  readonly valuesAdded: Changes['valuesAdded'] = { keys: [], texts: [] };
  readonly entries: EntryWrite[] = [];
  readonly counts: CountChange[] = [];
  hint = Infinity;
  /** The latest time at which a row was stored or ended. */
  #flowAt = 0;

  constructor(transactions: readonly Transaction[]) {
    for (const transaction of transactions) {
      for (const write of transaction) {
        if (write.kind === undefined) this.#addRow(write);
        else this.#addEntry(write);
      }
    }
  }

  get period(): number {
    return Math.floor(this.#flowAt / FLOW_PERIOD_MS);
  }

  #addEntry(write: EntryWrite): void {
    this.entries.push(write);
    if (write.isTimer && write.after) this.hint = Math.min(this.hint, write.after.at);
  }

  #addRow(write: RowWrite): void {
    const { before, after } = write;
    if (!after) this.#delete(defined(before));
    else if (before) this.#update(before, after);
    else this.#insert(after);
    this.#moveInLanes(before, after);
    this.#moveClaim(before, after);
    this.#count(write);
    if ((before && mayHaveTerms(before)) || (after && mayHaveTerms(after))) this.#changeTerms(before, after);
    if (hasHistory(after ?? before)) this.entries.push(...historyWrites(write));
    if (after?.state === 'scheduled' && (before || after.shouldRunAt < after.createdAt + HINTED_WITHIN_MS))
      this.hint = Math.min(this.hint, after.shouldRunAt);
  }

  #insert(row: Row): void {
    const contents = contentsOf(row);
    const details = detailsOf(row);
    this.inserted.ids.push(row.id);
    const head = needsNoHead(row, details) ? '' : encodeHead(row, details);
    this.inserted.heads.push(head);
    this.inserted.bodies.push(encodeBody(row, contents, head ? IN_HEAD : row.token));
    if (isLongContents(contents)) this.#addValue(row, 'contents', contents);
    if (isLongDetails(details)) this.#addValue(row, 'details', details);
  }

  #update(before: Row, after: Row): void {
    const details = detailsOf(after);
    this.updated.ids.push(after.id);
    this.updated.tokens.push(before.token);
    this.updated.heads.push(encodeHead(after, details));
    const oldDetails = detailsOf(before);
    if ((isLongDetails(details) || isLongDetails(oldDetails)) && details !== oldDetails) {
      if (isLongDetails(details)) this.#addValue(after, 'details', details);
      else this.valuesRemoved.push(valueKey(before.id, 'details'));
    }
    if (
      before.payload === after.payload &&
      before.policy === after.policy &&
      before.tags === after.tags &&
      before.trace === after.trace
    )
      return;

    const contents = contentsOf(after);
    this.replaced.ids.push(after.id);
    this.replaced.bodies.push(encodeBody(after, contents, IN_HEAD));
    if (isLongContents(contents)) this.#addValue(after, 'contents', contents);
    else if (isLongContents(contentsOf(before))) this.valuesRemoved.push(valueKey(before.id, 'contents'));
  }

  #delete(row: Row): void {
    this.deleted.ids.push(row.id);
    this.deleted.tokens.push(row.token);
    if (isLongContents(contentsOf(row))) this.valuesRemoved.push(valueKey(row.id, 'contents'));
    if (isLongDetails(detailsOf(row))) this.valuesRemoved.push(valueKey(row.id, 'details'));
  }

  #addValue({ id }: Row, part: keyof LongParts, text: string): void {
    this.valuesAdded.keys.push(valueKey(id, part));
    this.valuesAdded.texts.push(text);
  }

  #moveInLanes(before: Row | undefined, after: Row | undefined): void {
    if (before && after && shareLane(before, after) && listedAt(before) === listedAt(after)) return;
    if (before && isInLane(before.state)) joinLaneGroup(this.lanesLeft, before);
    if (after && isInLane(after.state)) joinLaneGroup(this.lanesEntered, after);
  }

  #moveClaim(before: Row | undefined, after: Row | undefined): void {
    if (before && after && before.lease === after.lease && before.startedAt === after.startedAt) return;
    if (before?.state === 'running') joinClaimGroup(this.claimsEnded, before);
    if (after?.state === 'running') joinClaimGroup(this.claimsMade, after);
  }

  #changeTerms(before: Row | undefined, after: Row | undefined): void {
    if (before && after && keepsTerms(before, after)) return;
    const [old, next] = [before ? termsOf(before) : [], after ? termsOf(after) : []];
    for (const term of old) if (!next.includes(term)) this.termsRemoved.push(term);
    for (const term of next) if (!old.includes(term)) this.termsAdded.push(term);
  }

  #count({ before, after, isCopy }: RowWrite): void {
    if (before) (this.#countOf(before).byState[STATES.indexOf(before.state)] as number)--;
    if (!after) return;
    const count = this.#countOf(after);
    (count.byState[STATES.indexOf(after.state)] as number)++;
    if (!before && !isCopy) {
      count.stored++;
      this.#flowAt = Math.max(this.#flowAt, after.createdAt);
    } else if (before?.finishedAt === null && after.finishedAt !== null) {
      count.ended++;
      this.#flowAt = Math.max(this.#flowAt, after.finishedAt);
    }
  }

  #countOf({ policy: { queue, name } }: Row): CountChange {
    const { counts } = this;
    for (let i = counts.length - 1; i >= 0; i--) {
      const count = counts[i] as CountChange;
      if (count.name === name && count.queue === queue) return count;
    }
    const count = { queue, name, byState: STATES.map(() => 0), stored: 0, ended: 0 };
    counts.push(count);
    return count;
  }
}

function joinLaneGroup(groups: LaneGroup[], row: Row): void {
  let group: LaneGroup | undefined;
  for (let i = groups.length - 1; !group && i >= 0 && i >= groups.length - GROUPS_SEARCHED; i--)
    if (shareLane((groups[i] as LaneGroup).sample, row)) group = groups[i];
  if (!group) {
    // Rows with different options can still have the same lane.
    const lane = laneOf(row);
    const { queue, name } = row.policy;
    group = groups.find(
      (other) => other.lane === lane && other.state === row.state && other.name === name && other.queue === queue,
    );
    if (!group) {
      group = { sample: row, state: row.state, lane, queue, name, references: [], times: [] };
      groups.push(group);
    }
  }
  group.references.push(referenceTo(row));
  group.times.push(listedAt(row));
}

function joinClaimGroup(groups: ClaimChange[], { id, lease, startedAt }: Row): void {
  for (let i = groups.length - 1; i >= 0 && i >= groups.length - GROUPS_SEARCHED; i--) {
    const group = groups[i] as ClaimChange;
    if (group.startedAt === startedAt && group.lease === lease) return void group.ids.push(id);
  }
  groups.push({ lease: lease as string, startedAt: startedAt as number, ids: [id] });
}
