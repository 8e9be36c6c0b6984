import { execFileSync } from 'node:child_process';
import { availableParallelism, machine } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { attention } from './attention.ts';
import { writeChart } from './chart.ts';
import { dashboard } from './dashboard.ts';
import { data } from './data.ts';
import { flowControl } from './flow-control.ts';
import { compare } from './lineup.ts';
import { backlogMemory, unevenWork } from './processes.ts';
import { reads } from './reads.ts';
import { scale } from './scale.ts';
import { steadyLoad } from './steady.ts';
import {
  callTargets,
  everydayTargets,
  flowControlTargets,
  groupTargets,
  statsTargets,
  throughputTargets,
  workflowTargets,
} from './targets.ts';
import { workflows } from './workflows.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    count: { type: 'string', default: '200000' },
    chart: { type: 'string' },
    minutes: { type: 'string', default: '10' },
    runs: { type: 'string', default: '3' },
  },
});
const [count, runs] = [Number(values.count), Number(values.runs)];
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

const SCENARIOS: Record<string, () => Promise<void>> = {
  throughput: async () => {
    const rates = await compare(throughputTargets(count), runs);
    if (values.chart) writeChart(resolve(process.env.INIT_CWD ?? '', values.chart), rates, count);
  },
  everyday: async () => void (await compare(everydayTargets(count), runs)),
  calls: async () => void (await compare(callTargets(count), runs)),
  workflows: async () => {
    await compare(workflowTargets(count), runs);
    await workflows(count);
  },
  groups: async () => void (await compare(groupTargets(count / 2), runs)),
  'flow-control': async () => {
    await compare(flowControlTargets(count / 2), runs);
    await flowControl(count / 2);
  },
  uneven: () => unevenWork(runs),
  memory: backlogMemory,
  reads,
  attention,
  data,
  dashboard,
  stats: async () => void (await compare(statsTargets(count), runs * 3)),
  scale,
  steady: () => steadyLoad(Number(values.minutes)),
};

const redis = /v=(\S+)/.exec(String(execFileSync('redis-server', ['--version'])))?.[1];
console.log(`Node ${process.versions.node}, Redis ${redis}, ${availableParallelism()} cores (${machine()}).`);
for (const name of positionals.length > 0 ? positionals : Object.keys(SCENARIOS)) {
  const scenario = SCENARIOS[name];
  if (!scenario) throw new Error(`The scenarios are ${Object.keys(SCENARIOS).join(', ')}.`);
  await scenario();
}
