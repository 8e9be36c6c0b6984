import type { Row } from '../state/row.ts';
import { hasEndedAs, isSameRun } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Group } from '../store/contract.ts';
import type { Persistence } from '../store/persistence.ts';

/**
 * Writes the ending of the run that `claimed` began. Resolves to the row that the ending made, or to undefined if the
 * claim was lost: a stale writer never wins.
 */
export function recordEnding(
  client: StoreClient,
  claimed: Row,
  decide: (row: Row) => Row | Group,
  persistence: Persistence,
  onEnded: (ended: Row) => void,
): Promise<Row | undefined> {
  let appliedEarlier: Row | undefined;
  const decideIfHeld = (row: Row, tried?: Row): Row | Group | undefined => {
    if (isSameRun(row, claimed)) return decide(row);
    if (tried && hasEndedAs(row, tried)) appliedEarlier = tried;
    return undefined;
  };
  return client.amend(claimed, decideIfHeld, persistence).then((written) => {
    const ended = written ?? appliedEarlier;
    if (ended) onEnded(ended);
    return ended;
  });
}
