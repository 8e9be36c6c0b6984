import { App } from '@operant/core';

/** The injection token of the app, and its type. */
export abstract class Operant extends App {}

/** The app again, under a token that the ESM and CommonJS builds share. */
export const APP: unique symbol = Symbol.for('operant.nestjs.app');
export const OPTIONS: unique symbol = Symbol('the options of OperantModule');
/** Null, unless a test has put the test kit in the place of the app. */
export const TEST_KIT: unique symbol = Symbol('the options of the test kit');
/** The classes of one `forFeature`. */
export const FEATURE: unique symbol = Symbol('the operations of a module');
