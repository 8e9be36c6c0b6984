/** `doctor --replay`: replays the unfinished workflows against the present code, with runs that can write nothing. */

import { chunk } from 'es-toolkit';
import { inFreshContext } from '../../base/async/fresh-context.ts';
import { within } from '../../base/async/waiting.ts';
import { OperantError, show } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { Fence } from '../../commit/fence.ts';
import { briefRetries } from '../../commit/retries.ts';
import type { Decide } from '../../commit/row-update.ts';
import { ActiveRuns } from '../../execution/active-runs.ts';
import type { ExecutionContext, ServiceDependencies } from '../../execution/context.ts';
import { withUserCode } from '../../execution/perform.ts';
import { Run } from '../../execution/run.ts';
import type { ReplayReport } from '../../features/workflows/index.ts';
import { checkReplay, Workflow } from '../../features/workflows/index.ts';
import { pagesOf } from '../../jobs/row-pages.ts';
import { INTERRUPTED } from '../../model/endings.ts';
import type { Row } from '../../model/row.ts';
import { PENDING } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import { finding } from '../../ports/finding.ts';
import type { Finding } from '../../ports/store.ts';
import type { ChildParts } from './child-requests.ts';
import { ChildRequests } from './child-requests.ts';

const AT_ONCE = 100;
const TIMEOUT_MS = 10_000;
const EXAMPLES = 3;
/** Names with an index in them would otherwise make a finding of each operation. */
const MOST_FINDINGS = 100;
/** Code outside steps is given this long to go on, before a replay is taken to be stuck. */
const STUCK_MS = 250;

const quiet = (): void => {};
const SILENT: Logger = { debug: quiet, info: quiet, warn: quiet, error: quiet };

/** The operations of one class that have the same trouble with the same step. */
interface Trouble {
  /** Goes on from "3 operations of order". */
  readonly outcome: string;
  readonly name: string;
  readonly detail: string;
  readonly ids: string[];
  count: number;
}

/** A run that holds no claim. Its own writes go nowhere, and those of `this.app` reject. */
class DryRun extends Run {
  override phase: Run['phase'] = 'running';

  override get fence(): Fence {
    const refuse = (): Promise<never> =>
      Promise.reject(
        new OperantError('WRONG_STATE', 'doctor --replay writes nothing. Put calls of this.app into a step.'),
      );
    return { operationId: this.row.id, commit: refuse, check: refuse };
  }

  override async update(_decide: Decide): Promise<Row> {
    return this.row;
  }

  override async progress(): Promise<void> {}

  override keepLog(): void {}
}

export async function checkReplays(parts: ChildParts, { openContext }: ServiceDependencies): Promise<Finding[]> {
  const context: ExecutionContext = {
    ...(await openContext(() => false)),
    logger: SILENT,
    threads: undefined,
    workflowFor: (run) => new Workflow(run, () => new ChildRequests(parts, run), 'check'),
  };
  const troubles = new Map<string, Trouble>();
  const note = ({ id, policy: { name } }: Row, outcome: string, detail = ''): void => {
    const isListed = troubles.size < MOST_FINDINGS || troubles.has(`${name}\t${outcome}`);
    const own = isListed
      ? { outcome, detail }
      : { outcome: 'would diverge or lose an undo at other steps', detail: '' };
    const trouble = troubles.get(`${name}\t${own.outcome}`) ?? { ...own, name, ids: [], count: 0 };
    troubles.set(`${name}\t${own.outcome}`, trouble);
    if (++trouble.count <= EXAMPLES) trouble.ids.push(id);
  };
  const check = async (row: Row): Promise<void> => {
    try {
      const { divergence, lostUndos } = await replayOne(context, row);
      if (divergence)
        note(row, `would diverge at the ${divergence.entry.type} ${show(divergence.entry.name)}`, divergence.problem);
      for (const { name } of lostUndos) note(row, `would lose the undo of ${show(name)}`);
    } catch (error) {
      note(row, 'could not be replayed', describeThrown(error).message);
    }
  };

  let count = 0;
  for await (const { items } of pagesOf(context.store.driver, { states: ['running', ...PENDING] })) {
    // The check of payloads names the operations that no class here can run.
    const rows = items
      .map(({ row }) => row)
      .filter(({ features, policy }) => features?.steps && context.registry.classFor(policy));
    for (const some of chunk(rows, AT_ONCE)) await Promise.all(some.map(check));
    count += rows.length;
  }
  if (troubles.size === 0)
    return [finding('replay', `All ${count} unfinished workflows replay with the present code.`)];
  return [...troubles.values()].map(findingOf);
}

async function replayOne(context: ExecutionContext, row: Row): Promise<ReplayReport> {
  const owner = { context, leaseId: '', retries: briefRetries(), runs: new ActiveRuns<Run>() };
  const patient = withFeatureState(row, { suspendDelay: STUCK_MS, ...row.features });
  const run = new DryRun(owner, context.registry.require(row.policy.name), patient);
  let report: ReplayReport | undefined;
  const replaying = inFreshContext(() =>
    withUserCode(run, (inMiddleware) =>
      inMiddleware(async (code) => {
        report = await checkReplay(run, code);
      }),
    ),
  );
  try {
    if (!(await within(TIMEOUT_MS, replaying)))
      throw new Error(`Its code outside steps took more than ${TIMEOUT_MS / 1000} s.`);
    await replaying;
    if (!report) throw new Error('Middleware did not call next().');
    return report;
  } finally {
    run.abort(new OperantError('INTERRUPTED', 'The replay is over.'), INTERRUPTED);
    await run.dispose();
  }
}

function findingOf({ name, outcome, detail, ids, count }: Trouble): Finding {
  const subject = `${count} operation${count === 1 ? '' : 's'} of ${name}`;
  const fix = 'Keep the old names and payloads, or guard the change with this.patched(). Then run this check again.';
  return finding('replay', `${subject} ${outcome}, such as ${ids.join(', ')}. ${detail}`.trim(), fix, 'problem');
}
