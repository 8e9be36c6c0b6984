import { execFileSync } from 'node:child_process';
import { availableParallelism, machine } from 'node:os';
import { parseArgs } from 'node:util';
import { backlogMemory, unevenWork } from './processes.ts';
import { reads } from './reads.ts';
import { ON_REDIS, ON_SQL, throughput } from './throughput.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { count: { type: 'string', default: '100000' }, runs: { type: 'string', default: '3' } },
});
const [count, runs] = [Number(values.count), Number(values.runs)];
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

const SCENARIOS: Record<string, () => Promise<void>> = {
  throughput: () => throughput([...ON_REDIS, ...ON_SQL], count, runs),
  uneven: () => unevenWork(runs),
  memory: backlogMemory,
  reads,
};

const redis = /v=(\S+)/.exec(String(execFileSync('redis-server', ['--version'])))?.[1];
console.log(`Node ${process.versions.node}, Redis ${redis}, ${availableParallelism()} cores (${machine()}).`);
for (const name of positionals.length > 0 ? positionals : Object.keys(SCENARIOS)) {
  const scenario = SCENARIOS[name];
  if (!scenario) throw new Error(`The scenarios are ${Object.keys(SCENARIOS).join(', ')}.`);
  await scenario();
}
