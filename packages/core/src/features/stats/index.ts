import { rewindEntries } from '../../commit/timer-entries.ts';
import type { FeatureService } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { REPORT, TIERS } from './entries.ts';
import { ReportFolder } from './fold.ts';
import { PACE } from './pace.ts';
import { Recorder } from './recorder.ts';

export { type ClassStats, type Figures, queryStats, type StatsOptions, type StatsPoint } from './query.ts';
export type { Percentiles } from './sketch.ts';
export { slowClasses } from './slow-classes.ts';

/**
 * Statistics: counts and times for each class, which outlive the operations. Each process adds up what it sees, and stores
 * that as a _report_ every two seconds. An Operator folds the reports into _tallies_, one for each class, queue and period.
 * So no operation pays for a write, and workers never race for an entry. A read adds the reports that are not folded yet.
 */
export const stats: Feature = {
  exported: Object.fromEntries([REPORT, PACE, ...TIERS.map(({ kind }) => kind)].map((kind) => [kind, {}])),

  createService(context): FeatureService {
    const { connections, isTestKit } = context;
    const [recorder, folder] = [new Recorder(context), new ReportFolder()];
    return {
      afterAttempt: (claimed, ending, runMs) => recorder.addAttempt(claimed, ending, runMs),
      flush: () => recorder.flush(),
      // The test kit asks after every job, and has no process that could exit.
      idle: async () => (isTestKit ? undefined : recorder.flush()),
      close: () => recorder.close(),
      timers: { [REPORT]: async (reports) => folder.fold(await connections.store(), reports) },
      onClockSetBack: async (now) => rewindEntries(await connections.store(), REPORT, now),
    };
  },
};
