import { defined } from '../base/errors.ts';
import { newToken, UNSENT } from '../model/ids.ts';
import { isInLane, laneOf, shareLane } from '../model/lanes.ts';
import type { NextRow } from '../model/next-row.ts';
import type { Policy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { hasEnded, listedAt, NONE, referenceTo, STATES } from '../model/row.ts';
import { keepsTerms, mayHaveTerms, termsOf } from '../model/terms.ts';
import { WakeUps } from '../model/wake-ups.ts';
import type { Changes, ClaimChange, CountChange, LaneChange, Move } from '../ports/storage.ts';
import type { EntryWrite, RowWrite, Transaction, Write } from '../ports/store.ts';
import { FLOW_PERIOD_MS, HINTED_WITHIN_MS, URGENT_HINT } from '../ports/store.ts';
import { setTimer } from '../ports/writes.ts';
import { hasHistory, historyWrites } from './history.ts';
import { changeJsonCopies } from './json-copies.ts';
import type { LongParts } from './row-text.ts';
import {
  changesOnlyFront,
  contentsOf,
  detailsOf,
  encodeBody,
  encodeFront,
  encodeHead,
  IN_HEAD,
  isLongContents,
  isLongDetails,
  keepsBody,
  needsNoHead,
  sameFront,
  valueKey,
} from './row-text.ts';

/** The latest groups are searched for one that a row fits, because a batch has few and alike rows come together. */
const GROUPS_SEARCHED = 8;

/** Writes that do the same to the indexes and the counts, so that the first can stand for all. */
interface WriteGroup {
  readonly before: Row | undefined;
  readonly after: Row | undefined;
  readonly isMove: boolean;
  readonly isCopy: boolean;
  readonly ids: string[];
  /** For a move, the token that each row must have. */
  readonly tokens: string[];
  /** Only a group that leaves or enters a lane has its references, and the times for that lane. */
  readonly references: string[];
  readonly timesLeft: number[];
  readonly timesEntered: number[];
}

/** Turns transactions into what a storage applies. Rows that change alike are written as a set. */
export class ChangeSet implements Changes {
  readonly inserted: Changes['inserted'] = { ids: [], heads: [], bodies: [] };
  readonly updated: Changes['updated'] = { ids: [], tokens: [], heads: [] };
  readonly moves: Move[] = [];
  readonly deleted: Changes['deleted'] = { ids: [], tokens: [] };
  readonly replaced: Changes['replaced'] = { ids: [], bodies: [] };
  readonly lanesLeft: LaneChange[] = [];
  readonly lanesEntered: LaneChange[] = [];
  readonly claimsMade: ClaimChange[] = [];
  readonly claimsEnded: ClaimChange[] = [];
  readonly termsRemoved: string[] = [];
  readonly termsAdded: string[] = [];
  readonly valuesRemoved: string[] = [];
  readonly valuesAdded: Changes['valuesAdded'] = { keys: [], texts: [] };
  readonly entries: EntryWrite[] = [];
  readonly counts: CountChange[] = [];
  period = 0;
  hint = Infinity;
  readonly #groups: WriteGroup[] = [];
  readonly #token = newToken();
  #hasTimer = false;
  #wakeUps: WakeUps | undefined;

  constructor(
    transactions: readonly Transaction[],
    private readonly keepsJsonCopies = false,
  ) {
    for (const transaction of transactions) {
      for (let i = 0; i < transaction.length; i++) {
        const write = transaction[i] as Write;
        if (write.kind === undefined) this.#addRow(write);
        else this.#addEntry(write);
      }
    }
    for (const group of this.#groups) this.#addGroup(group);
    for (const timer of this.#wakeUps?.timers ?? []) this.#addEntry(setTimer({ ...timer, key: newToken() }, 'any'));
    if (this.#hasTimer) this.hint = -this.hint;
  }

  #addEntry(write: EntryWrite): void {
    this.entries.push(write);
    const { terms } = write;
    if (terms && terms.before !== terms.after) {
      if (terms.before !== undefined) this.termsRemoved.push(terms.before);
      if (terms.after !== undefined) this.termsAdded.push(terms.after);
    }
    if (!write.isTimer || !write.after) return;
    this.hint = Math.min(this.hint, write.after.at);
    this.#hasTimer = true;
  }

  #addRow(write: RowWrite): void {
    const { key, before, after, isCopy = false } = write;
    if (after?.token === UNSENT) (after as NextRow).token = this.#token;
    const isMove = !!before && !!after && before.state !== after.state && changesOnlyFront(before, after);
    if (!after) this.#delete(defined(before));
    else if (!before) this.#insert(after);
    else if (!isMove) this.#update(before, after);
    if ((before && mayHaveTerms(before)) || (after && mayHaveTerms(after))) this.#changeTerms(before, after);
    if (!isMove && this.keepsJsonCopies) changeJsonCopies(this, key, before, after);
    if (!isMove && hasHistory(after ?? before)) this.entries.push(...historyWrites(write));
    if (before?.features?.lane !== undefined || after?.features?.lane !== undefined) {
      this.#wakeUps ??= new WakeUps();
      this.#wakeUps.note(before, after);
    }
    if (after?.state === 'scheduled' && (before || after.shouldRunAt < after.createdAt + HINTED_WITHIN_MS))
      this.hint = Math.min(this.hint, after.reasonCode === 'resumed' ? URGENT_HINT : after.shouldRunAt);
    if (before && after && staysInPlace(before, after)) return;

    const group = this.#groupFor(before, after, isMove, isCopy);
    group.ids.push(key);
    if (isMove) group.tokens.push(defined(before).token);
    const leaves = !!before && isInLane(before.state);
    const enters = !!after && isInLane(after.state);
    if (leaves) group.timesLeft.push(listedAt(before));
    if (enters) group.timesEntered.push(listedAt(after));
    if (leaves || enters) group.references.push(referenceTo(defined(after ?? before)));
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
    if (keepsBody(before, after)) return;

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

  #changeTerms(before: Row | undefined, after: Row | undefined): void {
    if (before && after && keepsTerms(before, after)) return;
    const old: readonly string[] = before ? termsOf(before) : NONE;
    const next: readonly string[] = after ? termsOf(after) : NONE;
    for (const term of old) if (!next.includes(term)) this.termsRemoved.push(term);
    for (const term of next) if (!old.includes(term)) this.termsAdded.push(term);
  }

  #groupFor(before: Row | undefined, after: Row | undefined, isMove: boolean, isCopy: boolean): WriteGroup {
    const groups = this.#groups;
    for (let i = groups.length - 1; i >= 0 && i >= groups.length - GROUPS_SEARCHED; i--) {
      const group = groups[i] as WriteGroup;
      const isAlike =
        group.isMove === isMove &&
        group.isCopy === isCopy &&
        samePlace(group.before, before) &&
        samePlace(group.after, after);
      if (isAlike && (!isMove || sameFront(group.after as Row, after as Row))) return group;
    }
    const group = {
      before,
      after,
      isMove,
      isCopy,
      ids: [],
      tokens: [],
      references: [],
      timesLeft: [],
      timesEntered: [],
    };
    groups.push(group);
    return group;
  }

  #addGroup(group: WriteGroup): void {
    const { before, after, isMove, isCopy, ids, tokens, timesLeft, timesEntered } = group;
    if (isMove) this.moves.push({ front: encodeFront(defined(after)), ids, tokens });
    // A storage can see that two lists are the same, and send them once.
    const references = group.references.every((reference, index) => reference === ids[index]) ? ids : group.references;
    const add = (row: Row, sign: number, lanes: LaneChange[], times: number[], claims: ClaimChange[]): CountChange => {
      const { state, policy, lease, startedAt } = row;
      if (isInLane(state))
        lanes.push({ state, lane: laneOf(row), queue: policy.queue, name: policy.name, references, times });
      if (lease !== null) claims.push({ lease, startedAt: defined(startedAt), ids, isCopy });
      const count = this.#countOf(policy);
      (count.byState[STATES.indexOf(state)] as number) += sign * ids.length;
      return count;
    };
    if (before) add(before, -1, this.lanesLeft, timesLeft, this.claimsEnded);
    if (!after) return;
    const count = add(after, 1, this.lanesEntered, timesEntered, this.claimsMade);
    const flow = isCopy ? undefined : flowOf(before, after);
    if (!flow) return;
    count[flow] += ids.length;
    this.period = Math.max(this.period, Math.floor((after.finishedAt ?? after.createdAt) / FLOW_PERIOD_MS));
  }

  #countOf({ queue, name }: Policy): CountChange {
    const known = this.counts.findLast((count) => count.name === name && count.queue === queue);
    const count = known ?? { queue, name, byState: STATES.map(() => 0), stored: 0, ended: 0 };
    if (!known) this.counts.push(count);
    return count;
  }
}

function flowOf(before: Row | undefined, after: Row): 'stored' | 'ended' | undefined {
  if (!before) return 'stored';
  return !hasEnded(before.state) && hasEnded(after.state) ? 'ended' : undefined;
}

/** True only if two rows are in the same lane or under the same claim, and count alike. */
function samePlace(a: Row | undefined, b: Row | undefined): boolean {
  if (!a || !b) return a === b;
  return shareLane(a, b) && a.lease === b.lease && (a.lease === null || a.startedAt === b.startedAt);
}

function staysInPlace(before: Row, after: Row): boolean {
  return samePlace(before, after) && listedAt(before) === listedAt(after);
}
