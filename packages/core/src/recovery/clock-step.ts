import { lastPass } from '../leases/last-pass.ts';
import { LEASE } from '../leases/lease.ts';
import { type Ledger, LIMIT } from '../limits/ledger.ts';
import { rewindSchedules } from '../recurring/rewind.ts';
import type { Host } from '../running/context.ts';
import type { Entry } from '../store/contract.ts';
import { putEntry } from '../store/writes.ts';
import { CHORE } from '../ties/chores.ts';
import { CLOCK_STEP_MS } from '../time/clock.ts';
import { formatDuration } from '../time/duration.ts';
import { JOB, type JobData } from '../transport/jobs.ts';

/**
 * A last pass in the future shows that the store's clock was ahead, and has been put right. Schedules, recovery and
 * limits would then stand still until the clock has caught up, so their times are brought back to the present.
 * Operations keep the times that they were stored with.
 */
export async function recoverFromClockStep({ client, runtime }: Host): Promise<void> {
  const pass = await lastPass(client);
  const now = client.clock.now();
  if (!pass || pass.at <= now + CLOCK_STEP_MS) return;
  runtime.logger.warn(
    {},
    `The store's clock has gone back by ${formatDuration(pass.at - now)}. Schedules go on from the present.`,
  );

  const soon = now + runtime.settings.lease;
  const rewind = async <Data>(kind: string, latest: number, change = (data: Data): Data => data): Promise<void> => {
    for await (const page of client.scan<Data>(kind)) {
      const ahead = page.filter(({ at }) => at > latest);
      const moved = (entry: Entry<Data>): Entry<Data> => ({ ...entry, at: latest, data: change(entry.data) });
      await Promise.all(ahead.map((entry) => client.commit([putEntry(moved(entry), entry)])));
    }
  };
  await rewind(LEASE, soon);
  await rewind(CHORE, now);
  await rewind<JobData>(JOB, now, (job) => ({ ...job, deadline: soon }));
  await rewind<Ledger>(LIMIT, now, (ledger) => ({
    ...ledger,
    checkAt: now,
    starts: ledger.starts.map(([first, last, count]) => [Math.min(first, now), Math.min(last, now), count]),
  }));
  await rewindSchedules(client, false);
}
