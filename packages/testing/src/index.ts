import 'reflect-metadata';

export type { Expectation } from './assertions.ts';
export { createTestApp, type TestApp, type TestAppOptions } from './test-app.ts';
