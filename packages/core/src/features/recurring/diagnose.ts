import { checkCron } from '../../base/time/check-cron.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { finding } from '../../ports/finding.ts';
import type { Entry, Finding } from '../../ports/store.ts';
import { SCHEDULE, type ScheduleData, titleOf } from './entries.ts';
import { correctedTime } from './rewind.ts';

const LISTED = 10;

/** Finds the stored schedules that would not tick when their owners expect. */
export async function diagnoseSchedules(store: StoreGateway): Promise<Finding[]> {
  const findings: Finding[] = [];
  const checked = new Set<string>();
  const problemOf = async (entry: Entry<ScheduleData>): Promise<[problem: string, fix: string] | undefined> => {
    const { cron, timezone } = entry.data;
    try {
      if (!checked.has(`${timezone} ${cron}`)) checkCron(cron, timezone);
      checked.add(`${timezone} ${cron}`);
    } catch (error) {
      return [describeThrown(error).message, 'Store it again with repeat(), or remove it.'];
    }
    if ((await correctedTime(store, entry)) === entry.at) return undefined;
    return [
      `It is silent until ${new Date(entry.at).toISOString()}, because the store's clock was ahead.`,
      'Start an Operator, or store the schedule again.',
    ];
  };
  for await (const page of store.scan<ScheduleData>(SCHEDULE)) {
    for (const entry of page) {
      const [problem, fix] = (await problemOf(entry)) ?? [];
      if (!problem) continue;
      findings.push(finding('schedules', `Of ${entry.data.name}, ${titleOf(entry.data)}: ${problem}`, fix, 'problem'));
      if (findings.length === LISTED) return findings;
    }
  }
  return findings;
}
