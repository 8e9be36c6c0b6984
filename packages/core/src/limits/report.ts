import type { Row } from '../model/row.ts';

/** What this process has learned about one group since its last decision on it. With nothing set, the group is only looked at. */
export class Report {
  /** Set while all that is known is that new work is due. */
  isOnlyArrival = false;
  /** The jobs whose slots have started the last operation of the group's permit, or ended all of them. */
  readonly started: string[] = [];
  readonly ended: string[] = [];
  /** The jobs whose permits are to be compared with the rows. */
  toCheck: string[] | 'all' = [];
  /** Whether the time of its first scheduled operation may have changed. */
  hasScheduled = false;
  /** For an Operator's report: the time of its pass, or Infinity if it makes no passes. */
  until: number | undefined;
  pauseUntil = 0;
  /** One of the group's operations, for a group that has no entry and none in its lane. */
  sample: Row | undefined;
  /** Queued operations that this process will run itself, if they get a permit at once. */
  inline: Row[] = [];
  /** Raised while whole permits are turned away before they run, so that the rest of such work goes faster. */
  leastPermitSize = 1;
  /** Set by an earlier try that had to pass over operations at the front of the lane. */
  needsLookahead = false;
  /** Set by an earlier try that found the front of the lane locked. */
  isFrontLocked = false;

  constructor(readonly lane: string) {}

  /** With no job, all permits are checked. */
  check(job?: string): void {
    if (job === undefined) this.toCheck = 'all';
    else if (this.toCheck !== 'all') this.toCheck.push(job);
  }
}

/** The reports of one round. */
export class Reports {
  readonly groups = new Map<string, Report>();
  /** The keys of shared limits that may have room. */
  readonly limits = new Set<string>();

  /** `until` is given by an Operator. */
  of(lane: string, until?: number): Report {
    const report = this.groups.get(lane) ?? new Report(lane);
    this.groups.set(lane, report);
    report.isOnlyArrival = false;
    if (until !== undefined) report.until = Math.max(report.until ?? 0, until);
    return report;
  }

  noteArrival(lane: string, until: number | undefined): void {
    const isOnly = this.groups.get(lane)?.isOnlyArrival ?? true;
    this.of(lane, until).isOnlyArrival = isOnly;
  }
}
