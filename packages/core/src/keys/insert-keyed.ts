import { awaiting } from '../dependencies/link.ts';
import { invalid } from '../errors.ts';
import { hasEnded, type Row, referenceTo } from '../state/row.ts';
import { reschedule } from '../state/transitions.ts';
import type { Access } from '../store/access.ts';
import type { Group } from '../store/contract.ts';
import { updateRow } from '../store/writes.ts';
import { holderAmong, holdsAt, readKey, unfinished } from './holders.ts';

export interface KeyedInsertion {
  readonly row: Row;
  readonly replaces: boolean;
  /** The operation whose run makes this call, if one does. */
  readonly callerId: string | undefined;
  /** Of its class, the present one first. */
  readonly names: readonly string[];
  /** The writes that store new rows. */
  insertion(rows: readonly Row[]): Group;
  commit(group: Group): Promise<boolean>;
}

/** Stores a row under its key, unless that is held. Resolves to the key's operation, and whether this call wrote it. */
export async function insertKeyed(
  access: Access,
  { row, replaces, callerId, names, insertion, commit }: KeyedInsertion,
): Promise<{ row: Row; written: boolean }> {
  for (;;) {
    const state = await readKey(access, names, row.ties?.key as string);
    const holder = holderAmong(state.rows.filter((candidate) => holdsAt(candidate, row.createdAt)));
    // A run that schedules its own key asks for the next run, unless the key is meant to stay held after this one.
    const followsCaller = holder?.state === 'running' && holder.id === callerId && !holder.ties?.uniqueFor;
    if (holder && (!(replaces || followsCaller) || hasEnded(holder.state))) return { row: holder, written: false };
    if (followsCaller && row.ties?.after)
      throw invalid(
        'key',
        row.ties.key,
        'this run holds it, and its successor cannot also take after. Use another key.',
      );

    const inPlace = holder && holder.state !== 'running';
    // A successor awaits the running holder, so that two operations with one key never run at once.
    const next = !holder ? row : inPlace ? replace(holder, row) : awaiting(row, [referenceTo(holder)], 'run').row;
    const others = unfinished(state.rows).filter((other) => other.id !== next.id);
    const writes = inPlace ? [updateRow(holder, next)] : insertion([next]);
    if (await commit([...writes, ...state.take([...others, next])])) return { row: next, written: true };
  }
}

/** It is new work under the old id: it has all its tries and no steps, and stays tied to the same operations. */
function replace(holder: Row, { policy, payload, tags, trace, shouldRunAt, ties }: Row): Row {
  const { after, met, afterFailure, spares, dependants, watched } = holder.ties ?? {};
  const moved = reschedule(holder, shouldRunAt) as Row;
  return {
    ...moved,
    policy,
    payload,
    tags,
    trace,
    failures: 0,
    crashes: 0,
    ties: { ...ties, after, met, afterFailure, spares, dependants, watched },
  };
}
