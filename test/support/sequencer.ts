import { BaseSequencer } from 'vitest/node';

/** The tests in these folders start processes and wait out leases. Begun last, they would leave the cores idle at the end. */
const SLOW_FIRST = ['package', 'faults', 'stores', 'cli', 'dashboard', 'model', 'formats'];

export class SlowFirst extends BaseSequencer {
  async sort(files) {
    const rankOf = ({ moduleId }) => [...SLOW_FIRST, ''].findIndex((folder) => moduleId.includes(`/test/${folder}`));
    return (await super.sort(files)).toSorted((a, b) => rankOf(a) - rankOf(b));
  }
}
