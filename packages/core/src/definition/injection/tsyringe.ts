/** A module of its own, so that it can be loaded late without a dynamic import of a package, which Jest refuses. */
import 'reflect-metadata';

export { container, injectable } from 'tsyringe';
