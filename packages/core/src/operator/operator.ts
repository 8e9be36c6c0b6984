import { invalid } from '../errors.ts';
import { checkKeys } from '../input/checks.ts';
import { Lifecycle, type Startable } from '../lifecycle.ts';
import type { Runtime } from '../runtime.ts';
import { parseCron } from '../time/cron.ts';
import { Lazy } from '../time/waiting.ts';
import { Duty } from './duty.ts';
import { openStation, type PassResult, passOnce } from './pass.ts';

export interface OperatorOptions {
  /** Queue only at these ticks. Without it, a started Operator wakes whenever work is due. */
  cron?: string;
  /** The IANA zone of `cron`. Default UTC. */
  timezone?: string;
}

/** Finds due operations, calls their hooks and sends them as jobs. Also recovers and prunes. */
export interface Operator extends Startable {
  /** Makes one pass over what was due when it began. */
  queue(): Promise<PassResult>;
  stop(): Promise<void>;
}

export function createOperator(runtime: Runtime, options: OperatorOptions): Operator {
  checkKeys('operator()', options, ['cron', 'timezone']);
  if (options.cron === undefined && options.timezone !== undefined) {
    throw invalid('timezone', options.timezone, 'it applies only to a cron expression, and there is none.');
  }
  const cron = options.cron === undefined ? undefined : parseCron(options.cron, options.timezone);
  const station = new Lazy(() => openStation(runtime));
  const operator: Operator = {
    queue: () => runtime.call(async () => passOnce(await station.get())),
    start: () => lifecycle.start(),
    stop: () => lifecycle.stop((duty) => duty.stop()),
    get isRunning(): boolean {
      return lifecycle.isRunning;
    },
    get ready(): Promise<boolean> {
      return lifecycle.ready;
    },
    get done(): Promise<void> {
      return lifecycle.done;
    },
  };
  const lifecycle = new Lifecycle<Duty>(runtime, operator, async () =>
    Duty.start(await station.get(), options.cron, cron),
  );
  return operator;
}
