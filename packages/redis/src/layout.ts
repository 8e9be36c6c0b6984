/**
 * What is kept where. Every key begins with the namespace's prefix, and none expires.
 *
 *   format                  the version of this layout
 *   body                    hash: id → what an operation was created with
 *   state                   hash: id → its token and all that changes
 *   counts                  hash: state, queue and class → how many
 *   lane:<state>:<lane>     sorted set of the scheduled or ended operations of one lane, by time
 *   lanes:<state>           sorted set of that state's lanes, by a time no later than their first member's
 *   claims:<lease>          set of the ids running under a lease
 *   claimants               set of the leases that may have claims
 *   entries:<kind>          hash: key → entry
 *   order:<kind>            sorted set of those keys, by time
 *
 * Queued operations have no index of their own, because a write for each operation to each index is what
 * costs. The entries of their jobs list them.
 */
import {
  decodePolicy,
  type Entry,
  encodePolicy,
  hasEnded,
  laneOf,
  NONE,
  type Policy,
  type Row,
  type State,
} from '@operant/core';

export const FORMAT = 1;

/** Fields are joined by tabs and records by line ends. Ids and encoded values hold neither. */
const TAB = '\t';

export function encodeBody(row: Row): string {
  const position = row.position === row.id ? '' : row.position;
  const tags = row.tags.length === 0 ? '' : JSON.stringify(row.tags);
  return `${encodePolicy(row.policy)}\t${row.createdAt}\t${position}\t${tags}\t${row.payload}`;
}

/** The token comes first, where the commit script compares it. */
export function encodeState(row: Row): string {
  const { progress, errors, reason } = row;
  const notes =
    progress === null && reason === null && errors.length === 0 ? '' : JSON.stringify({ progress, errors, reason });
  const times = `${row.shouldRunAt}\t${row.queuedAt ?? ''}\t${row.startedAt ?? ''}\t${row.finishedAt ?? ''}`;
  const tallies = `${row.attempts}\t${row.failures}\t${row.crashes}`;
  return `${row.token}\t${row.state}\t${times}\t${tallies}\t${row.job ?? row.lease ?? ''}\t${notes}\t${row.result ?? ''}`;
}

type Fields = readonly [string, string, string, string, string, string, string, string, string, string, string, string];

const STATE_NAMES: Record<string, State> = {};
let lastPolicy: { text: string; policy: Policy } | undefined;

export function decodeRow(id: string, stateText: string, bodyText: string): Row {
  const [
    token,
    name,
    shouldRunAt,
    queuedAt,
    startedAt,
    finishedAt,
    attempts,
    failures,
    crashes,
    holder,
    notesText,
    result,
  ] = stateText.split(TAB) as unknown as Fields;
  const [policyText, createdAt, position, tags, payload] = bodyText.split(TAB) as unknown as Fields;
  if (lastPolicy?.text !== policyText) lastPolicy = { text: policyText, policy: decodePolicy(policyText) };
  // Looked up to get the interned text, which compares by identity.
  STATE_NAMES[name] ??= name as State;
  const state = STATE_NAMES[name];
  const notes = notesText ? (JSON.parse(notesText) as Pick<Row, 'progress' | 'errors' | 'reason'>) : undefined;
  return {
    id,
    token,
    policy: lastPolicy.policy,
    position: position || id,
    payload,
    tags: tags ? JSON.parse(tags) : NONE,
    createdAt: Number(createdAt),
    state,
    shouldRunAt: Number(shouldRunAt),
    queuedAt: queuedAt ? Number(queuedAt) : null,
    startedAt: startedAt ? Number(startedAt) : null,
    finishedAt: finishedAt ? Number(finishedAt) : null,
    attempts: Number(attempts),
    failures: Number(failures),
    crashes: Number(crashes),
    job: state === 'queued' ? holder : null,
    lease: state === 'running' ? holder : null,
    result: result || null,
    progress: notes?.progress ?? null,
    errors: notes?.errors ?? NONE,
    reason: notes?.reason ?? null,
  };
}

/** Takes what the Lua function `readRows` gives: ids, states and bodies, each joined by line ends. */
export function decodeRows([ids, states, bodies]: readonly [string, string, string]): (Row | undefined)[] {
  if (ids === '') return [];
  const [stateTexts, bodyTexts] = [states.split('\n'), bodies.split('\n')];
  return ids.split('\n').map((id, index) => {
    const state = stateTexts[index];
    return state ? decodeRow(id, state, bodyTexts[index] as string) : undefined;
  });
}

export function encodeEntry({ token, at, data }: Entry): string {
  return `${token}\t${at}\t${JSON.stringify(data)}`;
}

export function decodeEntry(kind: string, key: string, text: string): Entry {
  const [token, at, data] = text.split(TAB) as unknown as Fields;
  return { kind, key, token, at: Number(at), data: JSON.parse(data) };
}

/** Members that tie on time sort by this, so it begins with the position. */
export function memberOf(row: Row): string {
  return row.position === row.id ? row.id : row.position + row.id;
}

/** Ended operations that are kept equally long share a lane, so each lane expires from its front. */
export function laneIn(row: Row): string {
  if (!hasEnded(row.state)) return laneOf(row);
  const keep = row.policy.keep[row.state];
  return keep === undefined ? 'default' : String(keep ?? 'forever');
}
