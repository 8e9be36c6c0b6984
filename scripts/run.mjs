// Behind `npm start`, `npm run dev`, `npm test`, `npm run test:long`, `npm run bench` and `npm run chaos`. Each works on a bare clone.
import { installMissingPrograms } from './programs.mjs';
import { installAndBuild, run } from './shell.mjs';

const [task, ...args] = process.argv.slice(2);

if (!['example', 'dev'].includes(task)) installMissingPrograms();
installAndBuild();
if (task === 'test') {
  run('npx', ['turbo', 'run', 'lint', 'layers', 'typecheck', 'test', '--output-logs=errors-only', '--concurrency=2']);
  run('npx', ['vitest', 'run', ...args]);
} else if (task === 'long') {
  run('npx', ['vitest', 'run', '--mode', 'long', ...args]);
} else if (task === 'dev') {
  run('npm', ['run', '--silent', '--workspace', 'apps/example', 'dev']);
} else {
  run('npm', ['run', '--silent', '--workspace', `apps/${task}`, 'start', '--', ...args]);
}
