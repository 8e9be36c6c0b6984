import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { defined, invalid } from '../../base/errors.ts';
import { endingAs, handsOver, hasEnded, type Row, referenceTo } from '../../model/row.ts';
import { type Draft, touch } from '../../model/transitions.ts';
import type { Insertion, RowInserter } from '../../ports/feature.ts';
import { updateRow } from '../../ports/writes.ts';
import { awaiting } from '../dependencies/index.ts';
import { holderAmong, holdsKeyAt, type KeyHolders, keyStateOf, readKey } from './holders.ts';
import { replace } from './replace.ts';

interface KeyRequest {
  readonly key: string;
  /** The names of the class, the present one first. */
  readonly names: readonly string[];
  readonly replaces: boolean;
}

export interface KeyedDraft extends Draft {
  readonly keyRequest?: KeyRequest;
  /** The holders on which the caller has decided to store it. The commit loses if another has taken the key since. */
  readonly keyHolders?: KeyHolders;
}

/** Has each row with a key stored by itself. The calls of one app for one key wait for each other, so that they do not race. */
export function withKeys(insertion: Insertion, appMutex: KeyedMutex, kept: readonly string[]): Insertion {
  const drafts: readonly KeyedDraft[] = insertion.drafts;
  const keyed = new Map<string, KeyedDraft>();
  for (const [index, row] of insertion.rows.entries()) {
    const draft = drafts[index];
    if (draft?.keyRequest && !keyed.has(row.id)) keyed.set(row.id, draft);
  }
  if (keyed.size === 0) return insertion;
  // A user's transaction can lock a key for long, and must not queue behind a call that is waiting for that lock.
  const mutex = insertion.isInUserTransaction ? new KeyedMutex() : appMutex;
  const insert: RowInserter = (row, writesFor, commit) => {
    const { keyRequest, keyHolders } = defined(keyed.get(row.id));
    const request = defined(keyRequest);
    return mutex.runExclusive(`${request.names[0]}\t${request.key}`, async () => {
      for (let known = keyHolders; ; known = undefined) {
        const holders = known ?? (await readKey(insertion.access, request.names, request.key));
        const { next, replaced } = decideOnKey(row, holders.rows, request.replaces, insertion.callerId, kept);
        if (holders.rows.includes(next)) {
          if (!mustAwaitCommit(next, insertion) || (await commit([updateRow(next, touch(next))])))
            return { row: next, written: false };
          continue;
        }
        // One that still has messages to hand over stays listed, so that later messages can wait for those.
        const others = holders.rows.filter(
          (other) => other.id !== next.id && (!hasEnded(other.state) || handsOver(other)),
        );
        const writes = replaced ? [updateRow(replaced, next)] : writesFor([next]);
        if (await commit([...writes, ...holders.giveTo([...others, next])])) return { row: next, written: true };
      }
    });
  };
  return { ...insertion, inserterOf: (row) => (keyed.has(row.id) ? insert : insertion.inserterOf(row)) };
}

/**
 * The holder stands for work on what the transaction has written, so it must not start before the commit. Writing its row
 * locks it until then. At REPEATABLE READ, the write also fails if the holder has moved on since the snapshot.
 */
function mustAwaitCommit(holder: Row, { isInUserTransaction, callerId }: Insertion): boolean {
  return isInUserTransaction && !hasEnded(holder.state) && holder.id !== callerId;
}

/**
 * Gives the operation that a call with a key results in: the new row, the holder as it is, the holder with the new work
 * (which is then also given as `replaced`), or a successor to a holder that is under way. `kept` is `keptOnReplace` of all features.
 */
export function decideOnKey(
  row: Row,
  candidates: readonly Row[],
  replaces: boolean,
  callerId: string | undefined,
  kept: readonly string[] = [],
): { next: Row; replaced?: Row } {
  const holder = holderAmong(candidates.filter((candidate) => holdsKeyAt(candidate, row.createdAt)));
  if (!holder) return { next: row };
  const isFreeAfter = !keyStateOf(holder).uniqueFor;
  // The holder has failed or was canceled, and only its cleanup is left. Keeping it would lose the new work.
  if (endingAs(holder) && isFreeAfter && !replaces)
    return { next: row.features?.after ? row : awaiting(row, [referenceTo(holder)], 'run').row };
  // A run that schedules its own key asks for the next run, unless the key is meant to stay held after this one.
  const followsCaller = holder.state === 'running' && holder.id === callerId && isFreeAfter;
  if (!(replaces || followsCaller) || hasEnded(holder.state)) return { next: holder };
  if (!isUnderWay(holder)) return { next: replace(holder, row, kept), replaced: holder };
  if (followsCaller && row.features?.after) {
    const rule = 'this run holds it, and its successor cannot also take after. Use another key.';
    throw invalid('key', row.features.key, rule);
  }
  // The successor awaits the holder, so that two operations with one key never run at once.
  return { next: awaiting(row, [referenceTo(holder)], 'run').row };
}

/** Replacing a workflow in its middle would drop the undos that it owes and the children that it awaits, and forget which messages it has taken. */
function isUnderWay({ state, features }: Row): boolean {
  return (
    state === 'running' ||
    !!(
      features?.wait ||
      features?.undos ||
      features?.children ||
      features?.cleanup ||
      features?.continued ||
      (features?.inbox && features.steps)
    )
  );
}
