import { checkKeys, checkNoOptions } from '../../base/input/checks.ts';
import { NOW } from '../../base/time/when.ts';
import { prepareDraft } from '../../definition/draft.ts';
import type { OperationClass, PayloadOf, ResultOf } from '../../definition/operation-class.ts';
import { declareClasses } from '../../features/contracts/index.ts';
import { type Operator, type OperatorOptions, OperatorService } from '../../operator/operator.ts';
import type { DoctorOptions } from '../../ports/feature.ts';
import type { Finding } from '../../ports/store.ts';
import type { WorkerOptions } from '../../worker/options.ts';
import { requestStop } from '../../worker/stop-request.ts';
import { type Worker, WorkerService } from '../../worker/worker.ts';
import { type Attention, attention } from '../attention/attention.ts';
import { diagnose } from '../attention/doctor.ts';
import { Queues } from '../control/queues.ts';
import { Inspector } from '../dashboard/inspector.ts';
import { type EraseOptions, type EraseReport, erase } from '../erasure/erase.ts';
import type { Filter } from '../inspection/filter.ts';
import { type Status, status } from '../inspection/status.ts';
import type { AppParts } from '../parts/app-parts.ts';
import { buildRunningParts, type RunningParts } from '../parts/running-parts.ts';
import type { Claim, ClaimOptions } from '../running/claim.ts';
import { checkReplays } from '../running/replay-check.ts';
import type { PayloadArguments, ScheduleOptions } from '../scheduling/options.ts';
import { type ExportReport, exportTo } from '../transfer/export.ts';
import { type ImportReport, importFrom } from '../transfer/import.ts';
import type { TransferOptions } from '../transfer/options.ts';
import { Client } from './client.ts';

type NowOptions = Pick<ScheduleOptions, 'queue' | 'tags' | 'timeout'>;

/** What `createOperant` returns: a client that can also run operations. It only delegates. */
export class App extends Client {
  declare protected readonly running: RunningParts;

  constructor(parts: AppParts) {
    super(parts);
    const running = buildRunningParts(parts, (fence, isCanceled) => this.seenFrom(fence, isCanceled));
    Object.defineProperty(this, 'running', { value: running });
  }

  /** Lists, inspects, pauses and clears queues. */
  get queues(): Queues {
    return this.parts.connections.fence ? new Queues(this.parts) : this.running.queues;
  }

  /** Stores the operation, calls its hook and runs it in this process, with one try. Resolves to its result. */
  dispatchNow<C extends OperationClass>(
    Class: C,
    ...rest: PayloadArguments<PayloadOf<C>, NowOptions>
  ): Promise<ResultOf<C>>;
  dispatchNow(name: string, payload?: unknown, options?: NowOptions): Promise<unknown>;
  async dispatchNow(Class: OperationClass | string, payload?: unknown, options: NowOptions = {}): Promise<unknown> {
    checkKeys('dispatchNow()', options, ['queue', 'tags', 'timeout']);
    const { registry, features, connections } = this.parts;
    const definition = (await registry.discover()).require(Class);
    const draft = await prepareDraft(features, definition, NOW, payload, options);
    return this.running.inline.runNew(connections, definition, draft);
  }

  /** Runs a stored operation in this process, whenever it is due. Resolves to its result. */
  async runNow(id: string, ...rest: []): Promise<unknown> {
    checkNoOptions('runNow()', rest);
    return this.running.inline.runStored(this.parts.connections, id);
  }

  /** Takes the next queued operations, for a consumer that is not a worker. */
  claim(options: ClaimOptions = {}): Promise<Claim[]> {
    return this.call(async () => {
      await this.parts.connections.fence?.check();
      return this.running.claimer.claim(options);
    });
  }

  /** Counts by queue, the live Operators and workers, and when an Operator last passed. */
  status(...rest: []): Promise<Status> {
    const { connections, settings } = this.parts;
    return this.callWithoutOptions('status', rest, async () => status(await connections.store(), settings.kind));
  }

  /** All that needs a person now, the critical items first. The dashboard, `doctor`, `operant status` and the metrics show this list. */
  attention(...rest: []): Promise<Attention[]> {
    return this.callWithoutOptions('attention', rest, () => attention(this.parts));
  }

  /** Asks the workers that are live now, on any machine, to finish what they have and stop. Resolves to how many. */
  stopWorkers(...rest: []): Promise<number> {
    return this.callWithoutOptions('stopWorkers', rest, async () => requestStop(await this.parts.connections.store()));
  }

  operator(options: OperatorOptions = {}): Operator {
    return new OperatorService(this.running.dependencies, options);
  }

  worker(options: WorkerOptions = {}): Worker {
    return new WorkerService(this.running.dependencies, options);
  }

  /** Creates or upgrades the schemas now, and tells clients the options of its classes. Otherwise that happens on first use, and when an Operator starts. */
  migrate(...rest: []): Promise<void> {
    return this.callWithoutOptions('migrate', rest, async () => {
      await declareClasses(this.parts);
      await this.parts.connections.transport();
    });
  }

  /** Writes the whole namespace to a file that only its owner can read. It rejects if any operation changes meanwhile. */
  export(file: string, options: TransferOptions = {}): Promise<ExportReport> {
    return this.withStore((store) => exportTo(store, this.parts.features, file, options));
  }

  /** Adds what a file of `export` holds, and overwrites nothing. No Operator or worker may be running. */
  import(file: string, options: TransferOptions = {}): Promise<ImportReport> {
    return this.withStore((store) => importFrom(store, this.parts.features, file, options));
  }

  /** Removes the matching operations in any state, with their children and all that is stored of them, and the matching schedules. */
  erase(filter: Filter, options: EraseOptions = {}): Promise<EraseReport> {
    const { connections, features, limiter, registry, settings } = this.parts;
    return this.call(() =>
      erase(
        { connections, features, limiter, registry, leaseMs: settings.lease, logger: settings.logger },
        filter,
        options,
      ),
    );
  }

  /** Checks the back ends and the processes. Each finding comes with its fix. */
  doctor(options: DoctorOptions = {}): Promise<Finding[]> {
    const replay = (): Promise<Finding[]> => checkReplays(this.parts, this.running.dependencies);
    return this.call(() => diagnose(this.parts, options, replay));
  }
}

/** For the dashboard and the monitor. It is no part of the public API. */
export function inspectorOf(app: App): Inspector {
  // biome-ignore lint/complexity/useLiteralKeys: the member is protected, so that users do not see it.
  return new Inspector(app['parts']);
}
