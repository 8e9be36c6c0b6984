/**
 * SQL cannot read a payload or a result that is not stored as JSON. So where a storage shows its rows to people's own
 * queries, such a value has a copy as JSON among the long values, under its row's id and its name.
 */

import { decode, isRich } from '../base/values/codec.ts';
import { toJson } from '../base/values/json.ts';
import type { Row } from '../model/row.ts';
import type { Changes } from '../ports/storage.ts';

const COPIED = ['payload', 'result'] as const;

export function changeJsonCopies(
  { valuesAdded, valuesRemoved }: Pick<Changes, 'valuesAdded' | 'valuesRemoved'>,
  id: string,
  before: Row | undefined,
  after: Row | undefined,
): void {
  for (const name of COPIED) {
    const [old, next] = [before?.[name], after?.[name]];
    if (old === next) continue;
    if (isRich(next)) {
      valuesAdded.keys.push(`${id}\t${name}`);
      valuesAdded.texts.push(toJson(decode(next)));
    } else if (isRich(old)) valuesRemoved.push(`${id}\t${name}`);
  }
}
