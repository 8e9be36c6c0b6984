import { expect, it } from 'vitest';
import { SharedReads } from './shared-reads.ts';

function pendingRead() {
  const read = {};
  read.load = (progress) => {
    progress(() => 'some');
    return new Promise((resolve, reject) => Object.assign(read, { resolve, reject }));
  };
  return read;
}
const nextTurn = () => new Promise(setImmediate);

it('gives what a long read has so far, marked as partial, and then the whole', async () => {
  const [reads, read] = [new SharedReads(), pendingRead()];
  expect(await reads.get('key', read.load, 60_000, 0)).toMatchObject({ value: 'some', isWhole: false });
  read.resolve('all');
  await nextTurn();
  expect(await reads.get('key', read.load, 60_000, 0)).toMatchObject({ value: 'all', isWhole: true });
});

it('tells the next request of a failure that nobody was waiting for', async () => {
  const [reads, read] = [new SharedReads(), pendingRead()];
  await reads.get('key', read.load, 0, 0);
  read.reject(new Error('down'));
  await nextTurn();
  await expect(reads.get('key', read.load, 0, 0)).rejects.toThrow('down');
});
