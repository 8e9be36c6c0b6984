import type { Claim, ClaimOptions } from './claims/claim.ts';
import { Claimer } from './claims/claimer.ts';
import { Client } from './client.ts';
import type { OperationClass, PayloadOf, ResultOf } from './definition/operation.ts';
import { checkKeys } from './input/checks.ts';
import { diagnose } from './inspection/doctor.ts';
import { type Status, status } from './inspection/status.ts';
import { limiterOf } from './limits/limiter.ts';
import { type Operator, type OperatorOptions, OperatorService } from './operator/operator.ts';
import { Queues } from './queues/queues.ts';
import { Foreground } from './running/dispatch-now.ts';
import { perApp, runtimeOf, type Settings } from './runtime.ts';
import { prepare } from './scheduling/draft.ts';
import type { PayloadArguments, ScheduleOptions } from './scheduling/options.ts';
import type { Finding } from './store/contract.ts';
import { NOW } from './time/when.ts';
import type { WorkerOptions } from './worker/options.ts';
import { requestStop } from './worker/stop-request.ts';
import { type Worker, WorkerService } from './worker/worker.ts';

type NowOptions = Pick<ScheduleOptions, 'queue' | 'tags' | 'timeout'>;

const foregroundOf = perApp((runtime) => new Foreground(runtime));
const claimerOf = perApp((runtime) => new Claimer(runtime));
const queuesOf = perApp((runtime) => new Queues(runtime));

/** What `createOperant` returns: a client that can also run operations. It only delegates. */
export class App extends Client {
  constructor(settings: Settings) {
    super(settings);
    const runtime = runtimeOf(this);
    const limiter = limiterOf(runtime);
    runtime.onTied = (group): void => limiter.notice(group);
    runtime.services.add(foregroundOf(runtime)).add(claimerOf(runtime)).add(limiter);
  }

  /** Lists, inspects, pauses and clears queues. */
  get queues(): Queues {
    const runtime = runtimeOf(this);
    return runtime.fence ? new Queues(runtime) : queuesOf(runtime);
  }

  /** Stores the operation, calls its hook and runs it in this process, with one try. Resolves to its result. */
  dispatchNow<C extends OperationClass>(
    Class: C,
    ...rest: PayloadArguments<PayloadOf<C>, NowOptions>
  ): Promise<ResultOf<C>>;
  dispatchNow(name: string, payload?: unknown, options?: NowOptions): Promise<unknown>;
  async dispatchNow(Class: OperationClass | string, payload?: unknown, options: NowOptions = {}): Promise<unknown> {
    checkKeys('dispatchNow()', options, ['queue', 'tags', 'timeout']);
    const runtime = runtimeOf(this);
    const definition = (await runtime.registry.discover()).require(Class);
    return foregroundOf(runtime).runNew(runtime, definition, await prepare(definition, NOW, payload, options));
  }

  /** Runs a stored operation in this process, whenever it is due. Resolves to its result. */
  runNow(id: string): Promise<unknown> {
    return foregroundOf(runtimeOf(this)).runStored(runtimeOf(this), id);
  }

  /** Takes the next queued operations, for a consumer that is not a worker. */
  claim(options: ClaimOptions = {}): Promise<Claim[]> {
    const runtime = runtimeOf(this);
    return runtime.call(async () => {
      await runtime.fence?.check();
      return claimerOf(runtime).claim(options);
    });
  }

  /** Counts by queue, the live Operators and workers, and when an Operator last passed. */
  status(): Promise<Status> {
    return runtimeOf(this).call(() => status(runtimeOf(this)));
  }

  /** Asks the workers that are live now, on any machine, to finish what they have and stop. Resolves to how many. */
  stopWorkers(): Promise<number> {
    return runtimeOf(this).withStore(requestStop);
  }

  operator(options: OperatorOptions = {}): Operator {
    return new OperatorService(runtimeOf(this).root, options);
  }

  worker(options: WorkerOptions = {}): Worker {
    return new WorkerService(runtimeOf(this).root, options);
  }

  /** Creates or upgrades the schemas now. Otherwise that happens on first use. */
  migrate(): Promise<void> {
    return runtimeOf(this).call(async () => {
      await runtimeOf(this).client();
      await runtimeOf(this).transport();
    });
  }

  /** Checks the back ends and the processes. Each finding comes with its fix. */
  doctor(): Promise<Finding[]> {
    return runtimeOf(this).call(() => diagnose(runtimeOf(this)));
  }
}
