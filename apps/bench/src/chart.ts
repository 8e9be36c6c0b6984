import { writeFileSync } from 'node:fs';
import type { Entry } from './lineup.ts';
import { whole } from './rig.ts';

const [WIDTH, LABELS, BARS, ROW, TOP] = [760, 250, 440, 26, 44];

/** A bar for each system and concurrency, fastest first. */
export function writeChart(path: string, rates: ReadonlyMap<Entry, number>, count: number): void {
  const bars = [...rates].filter(([entry]) => entry.count === count && !entry.feature).sort((a, b) => b[1] - a[1]);
  const most = Math.max(...bars.map(([, rate]) => rate));
  const rows = bars.map(([{ label, system }, rate], index) => {
    const [y, length] = [TOP + index * ROW, Math.round((rate / most) * BARS)];
    return `<text x="${LABELS - 8}" y="${y + 14}" text-anchor="end">${label}</text>
<rect x="${LABELS}" y="${y}" width="${length}" height="18" fill="${system === 'operant' ? '#2563eb' : '#9ca3af'}"/>
<text x="${LABELS + length + 6}" y="${y + 14}">${whole(rate)}</text>`;
  });
  const title = `Empty operations a second, over ${whole(count)}. On Redis unless named; graphile-worker and pg-boss on PostgreSQL.`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${TOP + bars.length * ROW + 8}" font-family="sans-serif" font-size="13" fill="#111827">
<title>${title}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24">${title}</text>
${rows.join('\n')}
</svg>
`;
  writeFileSync(path, svg);
}
