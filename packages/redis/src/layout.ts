/**
 * What is kept where. Every key begins with the namespace's prefix, and only `flow` and `taker` expire.
 *
 *   format                  the version of this layout
 *   bodies, heads           hashes: id → the two parts of a row
 *   values                  hash: key → a long part of a row
 *   totals                  hash: state, queue and class → how many
 *   flow:<period>           hash: queue and direction → how many were stored or ended in those ten seconds
 *   index:<state>:<lane>    sorted set of the references in one lane, by time
 *   due-lanes               sorted set of the lanes that takes look at, by a time no later than their first member's
 *   terms                   sorted set, by text
 *   running:<lease>         set of the ids running under a lease
 *   runners                 set of the leases that may have such a set
 *   entry:<kind>            hash: key → token, time and JSON
 *   entry-times:<kind>      sorted set of those keys, by time
 *   taker:<id>              the number of the last take of one connection
 */

import type { Entry, State } from '@operant/core';
import { Fields } from '@operant/core';

export function laneKey(state: State, lane: string): string {
  return `index:${state}:${lane}`;
}

export function totalField(state: State, queue: string, name: string): string {
  return `${state}\t${queue}\t${name}`;
}

export function encodeEntry({ token, at, data }: Entry): string {
  return `${token}\t${at}\t${JSON.stringify(data)}`;
}

export function decodeEntry(kind: string, key: string, text: string): Entry {
  const fields = new Fields(text);
  return { kind, key, token: fields.text(), at: fields.number(), data: JSON.parse(fields.rest()) };
}
