/** Node's own timers and clock, taken when this module loads, so that a test's fake ones neither stop nor drive Operant. */
import { performance as nodePerformance } from 'node:perf_hooks';
import timers from 'node:timers';

export const { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate } = timers;
export const performance: Pick<typeof nodePerformance, 'now' | 'eventLoopUtilization'> = nodePerformance;
