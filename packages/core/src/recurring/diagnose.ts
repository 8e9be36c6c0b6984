import { finding } from '../inspection/finding.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry, Finding } from '../store/contract.ts';
import { checkCron } from '../time/check-cron.ts';
import { describeThrown } from '../values/thrown.ts';
import { SCHEDULE, type ScheduleData, titleOf } from './entries.ts';
import { rightfulTime } from './rewind.ts';

const LISTED = 10;

/** Finds the stored schedules that would not tick when their owners expect. */
export async function diagnoseSchedules(client: StoreClient): Promise<Finding[]> {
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
    if ((await rightfulTime(client, entry)) === entry.at) return undefined;
    return [
      `It is silent until ${new Date(entry.at).toISOString()}, because the store's clock was ahead.`,
      'Start an Operator, or store the schedule again.',
    ];
  };
  for await (const page of client.scan<ScheduleData>(SCHEDULE)) {
    for (const entry of page) {
      const [problem, fix] = (await problemOf(entry)) ?? [];
      if (!problem) continue;
      findings.push(finding('schedules', `Of ${entry.data.name}, ${titleOf(entry.data)}: ${problem}`, fix, 'problem'));
      if (findings.length === LISTED) return findings;
    }
  }
  return findings;
}
