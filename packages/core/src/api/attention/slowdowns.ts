/** What makes work slow: a class's own runs, and a transaction that keeps the server from cleaning up. */

import { sumBy } from 'es-toolkit';
import { formatDuration } from '../../base/time/duration.ts';
import { slowClasses } from '../../features/stats/index.ts';
import { PENDING } from '../../model/row.ts';
import { lengthOf } from '../inspection/list.ts';
import { command, type Found, type Survey } from './item.ts';

const UNFINISHED = ['running', ...PENDING] as const;

export async function slowdowns({ store, status, now }: Survey): Promise<Found[]> {
  const [slow, transaction] = await Promise.all([slowClasses(store), store.driver.reader.oldTransaction?.()]);
  const found = [...slow].map(
    ([name, { since, of, before, now: present }]): Found => ({
      kind: 'slow-class',
      subject: name,
      message: `${name} has got slow. The ${of === 'p50' ? 'median' : of} of its runs is ${formatDuration(present)}, up from ${formatDuration(before)}.`,
      remedy: `Look at what it calls. ${command('stats', '--name', name)} has its times.`,
      count: sumBy(status.classes, (own) => (own.name === name ? lengthOf(own.counts) + own.counts.running : 0)),
      since,
      filter: { name, state: UNFINISHED },
    }),
  );
  if (!transaction) return found;
  const { title, since, remedy } = transaction;
  const age = since === undefined ? 'is old' : `has been open for ${formatDuration(now - since)}`;
  const message = `${title} ${age}. It keeps vacuum from removing what operations leave behind, so finding due work gets slower with each.`;
  return [
    ...found,
    { kind: 'old-transaction', message, remedy, count: status.counts.scheduled, since, filter: { state: 'scheduled' } },
  ];
}
