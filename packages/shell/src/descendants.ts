import { execFileSync, spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { sleep } from '@operant/core';

/** Set in a command's environment, by which a child that left its group and its parent is still found. */
export const MARK_VARIABLE = 'OPERANT_RUN';

interface Process {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly marked: boolean;
}

/** Live processes. Only Linux shows their environments. */
function processes(mark: string | undefined): Process[] {
  if (process.platform !== 'linux') {
    const lines = String(execFileSync('ps', ['-A', '-o', 'pid=,ppid=,pgid=,stat=']))
      .trim()
      .split('\n');
    const rows = lines.map((line) => line.trim().split(/\s+/)).filter(([, , , state]) => !state?.startsWith('Z'));
    return rows.map(([pid, parent, group]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      marked: false,
    }));
  }
  // A process can end between the listing and the read, and those of other users cannot be read.
  const read = (pid: string, file: string): string => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'latin1');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc').flatMap((pid) => {
    const [state, parent, group] = (/^\d+$/.test(pid) ? read(pid, 'stat') : '').replace(/^.*\) /s, '').split(' ');
    if (!state || state === 'Z') return [];
    const marked = mark !== undefined && read(pid, 'environ').includes(`${MARK_VARIABLE}=${mark}\0`);
    return { pid: Number(pid), parent: Number(parent), group: Number(group), marked };
  });
}

/** The command's process group, whatever carries its mark, those known before, and the children of all of these. */
function descendants(leader: number, mark: string | undefined, known: ReadonlySet<number> = new Set()): Set<number> {
  const all = processes(mark);
  const found = new Set(
    all.filter(({ pid, group, marked }) => group === leader || marked || known.has(pid)).map(({ pid }) => pid),
  );
  for (const ancestor of found) for (const { pid, parent } of all) if (parent === ancestor) found.add(pid);
  return found;
}

export function isAlive(leader: number, mark: string): boolean {
  return descendants(leader, mark).size > 0;
}

/** Asks them all to end, and kills those that have not within the grace. */
export async function killDescendants(leader: number, mark: string, grace: number): Promise<void> {
  let left = descendants(leader, mark);
  const send = (signal: NodeJS.Signals): void => {
    for (const pid of left) {
      try {
        process.kill(pid, signal);
      } catch {
        // It has ended, or has become another user's.
      }
    }
  };
  send('SIGTERM');
  const deadline = performance.now() + grace;
  // One may fork while the others are killed, so this goes on for some rounds.
  for (let kills = 0; left.size > 0 && kills < 20; left = descendants(leader, mark, left)) {
    if (performance.now() >= deadline && ++kills) send('SIGKILL');
    await sleep(25);
  }
}

/** Reads the group's leader, and then waits for a word. `$0` is the mark, as environments hold it. */
const GUARD = `
read -r leader && read -r _ && exit
[ -n "$leader" ] && kill -s KILL -- "-$leader"
for file in $(grep -ls -e "$0" /proc/[0-9]*/environ); do
  folder=\${file%/*}
  kill -s KILL "\${folder#/proc/}"
done`;

export interface Guard {
  watch(leader: number): void;
  dismiss(): void;
}

/**
 * If this process is killed, nothing here can clean up. So a small shell waits on a pipe from it. If that closes without
 * a word, it kills the command's group and whatever carries its mark. Start it before the command, which is then never unguarded.
 */
export function startGuard(mark: string): Guard {
  const guard = spawn('/bin/sh', ['-c', GUARD, `${MARK_VARIABLE}=${mark}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  guard.on('error', () => {}).unref();
  guard.stdin.on('error', () => {});
  return { watch: (leader) => guard.stdin.write(`${leader}\n`), dismiss: () => guard.stdin.end('\n\n') };
}
