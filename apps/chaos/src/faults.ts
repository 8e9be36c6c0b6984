import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend, Fault } from './backends.ts';
import type { Member } from './member.ts';

export const LEASE_MS = 2000;

export interface Stage {
  readonly backend: Backend;
  readonly operators: Member[];
  readonly workers: Member[];
  /** From 0 to 1, seeded. */
  chance(): number;
}

/** The faults that apply to a back end, to be dealt in turn. */
export function faultsOf({ backend, operators, workers, chance }: Stage): Fault[] {
  const pick = <T>(items: T[]): T => items[Math.floor(chance() * items.length)] as T;
  const kill = (members: Member[]) => async (): Promise<void> => {
    const member = pick(members);
    member.signal('SIGCONT');
    await member.started;
    await member.kill();
  };
  // Up to three leases, so that some are taken for dead and then write late.
  const freeze =
    (members: Member[]): Fault['inflict'] =>
    async (later) => {
      const member = pick(members);
      member.signal('SIGSTOP');
      later(sleep(chance() * 3 * LEASE_MS).then(() => member.signal('SIGCONT')));
    };
  const restart = async (): Promise<void> => {
    const server = pick(backend.servers);
    await server.kill();
    await sleep(chance() * 1500);
    await server.start();
  };
  const killWorker = { name: 'SIGKILL of a worker', interruptsRuns: true, inflict: kill(workers) };
  const onProcesses = [
    killWorker,
    { name: 'SIGKILL of an Operator', inflict: kill(operators) },
    { name: 'flushed transport', inflict: () => backend.flushTransport() },
    { name: 'SIGSTOP of a worker', interruptsRuns: true, inflict: freeze(workers) },
    killWorker,
    { name: 'SIGSTOP of an Operator', inflict: freeze(operators) },
  ];
  const own = backend.faults?.(chance) ?? [];
  if (backend.servers.length === 0) return [...onProcesses, ...own];
  const cut = { name: 'cut connections', inflict: async (): Promise<void> => pick(backend.relays).cut() };
  return [...onProcesses, cut, { name: 'server restart', inflict: restart }, ...own];
}
